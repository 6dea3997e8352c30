"""The facts that an agent took from its history: the names and whole lines that its next action repeats."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import ahocorasick  # type: ignore[import-not-found]

from ctxfold.messages import Message

SHORTEST_NAME = 6
SHORTEST_LINE = 25
_KEY_LENGTH = 80  # the automaton holds only so much of a fact, which bounds its size

_PUNCTUATION = "./@#-"
_RUN = re.compile(rf"[\w{_PUNCTUATION}]{{{SHORTEST_NAME},}}", re.ASCII)
_UNLIKE_PROSE = re.compile(r"[\d/_]|\w\.\w|[a-z][A-Z]")
_CODE_BLOCK = re.compile(r"(?s)```\w*+\n(.*?)```")


def flattened(text: str) -> str:
    return " ".join(text.split())


def shown_by(message: Message) -> str:
    """What a model can read in a message, whatever its white space."""
    return "\n".join(map(flattened, [message.text, *(call.readable for call in message.only("call"))]))


def used_by(reply: Sequence[Message]) -> list[str]:
    """The names and lines in a reply's action: its calls, or else its code blocks, or else all its words."""
    said = "\n".join(message.text for message in reply)
    calls = [call.readable for message in reply for call in message.only("call")]
    action = "\n".join(calls) if calls else "\n".join(_CODE_BLOCK.findall(said)) or said
    words = dict.fromkeys(run.strip(_PUNCTUATION) for run in _RUN.findall(action))
    lines = dict.fromkeys(map(flattened, action.splitlines()))
    return [
        *(word for word in words if len(word) >= SHORTEST_NAME and _UNLIKE_PROSE.search(word)),
        *(line for line in lines if len(line) >= SHORTEST_LINE),
    ]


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
