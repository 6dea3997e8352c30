"""What an agent took from its history: the names that its next action repeats, and the lines that its edits quote."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import ahocorasick  # type: ignore[import-not-found]

from ctxfold.clients import EDIT_KEYS
from ctxfold.formats.values import keyed_leaves, parsed
from ctxfold.messages import Message, Part

SHORTEST_NAME = 6
_KEY_LENGTH = 80  # the automaton holds only so much of a fact, which bounds its size

_PUNCTUATION = "./@#-"
_RUN = re.compile(rf"[\w{_PUNCTUATION}]{{{SHORTEST_NAME},}}", re.ASCII)
_UNLIKE_PROSE = re.compile(r"[\d/_]|\w\.\w|[a-z][A-Z]")
_CODE_BLOCK = re.compile(r"(?s)```\w*+\n(.*?)```")
_NUMBERING = re.compile(r"(?m)^ *\d+[\t→]")
_PATCH = "*** Begin Patch"

# Arguments whose values come from the tool's schema, and not from the history.
_CHOICES = frozenset({"output_mode", "status", "subagent_type", "timeout"})
_OLD_TEXT = frozenset(old for old, _ in EDIT_KEYS)


def flattened(text: str) -> str:
    return " ".join(text.split())


def shown_by(message: Message) -> str:
    """What a model can read in a message, whatever its white space."""
    return "\n".join(map(flattened, [message.text, *(call.readable for call in message.only("call"))]))


def quotable_in(message: Message) -> str:
    """What an edit could copy from a message: its text with the indentation, but without a listing's line numbers."""
    return "\n".join([_NUMBERING.sub("", message.text), *(call.readable for call in message.only("call"))])


def names_in(reply: Sequence[Message]) -> list[str]:
    """The names in a reply's action: its calls, or else its code blocks, or else all its words."""
    if any(message.only("call") for message in reply):
        action = "\n".join(value for key, value in _arguments(reply) if key not in _CHOICES)
    else:
        said = "\n".join(message.text for message in reply)
        action = "\n".join(_CODE_BLOCK.findall(said)) or said
    words = dict.fromkeys(run.strip(_PUNCTUATION) for run in _RUN.findall(action))
    return [word for word in words if len(word) >= SHORTEST_NAME and _UNLIKE_PROSE.search(word)]


def lines_edited_by(reply: Sequence[Message]) -> list[str]:
    """The lines that a reply's edits work only by quoting exactly."""
    lines = []
    for key, value in _arguments(reply):
        if key in _OLD_TEXT:
            lines += value.splitlines()
        elif _PATCH in value:
            patch = value.partition(_PATCH)[2].partition("*** End Patch")[0]
            lines += [line[1:] for line in patch.splitlines() if line.startswith((" ", "-"))]
    return [line for line in dict.fromkeys(lines) if line.strip()]


def _arguments(reply: Sequence[Message]) -> Iterator[tuple[str, str]]:
    return (pair for message in reply for call in message.only("call") for pair in _values_in(call))


def _values_in(call: Part) -> Iterator[tuple[str, str]]:
    """Each plain value, however deep, with its key."""
    arguments = parsed(call.text)
    for key, value in keyed_leaves(arguments if isinstance(arguments, dict | list) else call.text):
        yield key, str(value)


def first_seen(facts: Iterable[str], texts: Iterable[str]) -> dict[str, int]:
    """For each fact, the index of the first text that has it, found in one pass."""
    unseen: defaultdict[str, set[str]] = defaultdict(set)
    for fact in facts:
        unseen[fact[:_KEY_LENGTH]].add(fact)
    if not unseen:
        return {}
    automaton = ahocorasick.Automaton()
    for key in unseen:
        automaton.add_word(key, key)
    automaton.make_automaton()
    places = {}
    for index, text in enumerate(texts):
        for key in {key for _, key in automaton.iter(text)}:
            for fact in [fact for fact in unseen[key] if fact == key or fact in text]:
                places[fact] = index
                unseen[key].remove(fact)
    return places
