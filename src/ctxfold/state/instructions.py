"""Finds the sentences in which a person lays down a rule, or lifts one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ctxfold.state.cues import CHINESE, ENGLISH, Sense
from ctxfold.text.pasted import outside, pasted_spans
from ctxfold.text.patterns import lazy
from ctxfold.text.sentences import sentences

NO_RULE, PLAIN, LASTING = 0, 1, 2  # a sentence's force

_READ = 6000  # characters at each end of a long message; what lies between was pasted
_LONGEST = 400  # characters of a sentence
_LONGEST_LIST = 1200
_INLINE = 40  # characters of a quotation that is only a word of its sentence
_LOOK_BACK = 40

_EXCEPTION = lazy(r"(?:unless|except|but|only if|use|instead)\b|除非|除了|但|不过", re.IGNORECASE)
_ITEM = lazy(r" {0,4}(?:[-*•]|\d{1,2}[.)、])")
_QUESTION = lazy(r"(?<!, ok)(?<!okay)(?<!好吗)(?<!好不好)[?？]$|(?<!好)[吗呢][。！]?$")


class Instruction(NamedTuple):
    text: str
    senses: frozenset[Sense]

    @property
    def force(self) -> int:
        return LASTING if "lasting" in self.senses else PLAIN if self.senses & {"plain", "request"} else NO_RULE


def instructions_in(words: str) -> list[Instruction]:
    """Each rule, and each sentence that might lift one, word for word."""
    words = "\n".join(outside(words, [span for span in pasted_spans(words) if span[1] - span[0] > _INLINE]))
    if len(words) > 2 * _READ:
        words = f"{words[:_READ]}\n{'```' * (words.count('```', _READ, -_READ) % 2)}\n{words[-_READ:]}"
    if not _has_cue(words):
        return []
    lines = list(_own_lines(words))
    found: list[Instruction] = []
    while lines:
        line = lines.pop(0)
        in_line = list(_in_line(line))
        if in_line and line.endswith((":", "：")) and line.endswith(in_line[-1].text):
            # The items mean nothing, or the opposite, without the sentence that introduces them.
            text, senses = in_line.pop()
            while lines and _ITEM.match(lines[0]) and len(text + lines[0]) < _LONGEST_LIST:
                text += f"\n{lines.pop(0)}"
            in_line.append(Instruction(text, senses))
        found += in_line
    return found


def _own_lines(words: str) -> Iterator[str]:
    """The lines that are not code, or quoted from elsewhere."""
    fenced = False
    for line in words.splitlines():
        if line.count("```") % 2:
            fenced = not fenced
        elif not fenced and line.strip() and not line.startswith((">", "\t", "     ", "//", "+ ")):
            yield line.rstrip()


def _in_line(line: str) -> Iterator[Instruction]:
    end = 0
    for sentence, following in pairwise([*sentences(line), ""]):
        start = line.index(sentence, end)
        end = start + len(sentence)
        if senses := _senses(_plain(sentence)):
            stop = line.index(following, end) + len(following) if _EXCEPTION.match(following) else end
            if stop - start > _LONGEST:
                start += max(0, min(senses.values()) - _LONGEST // 4)
            yield Instruction(line[start : min(stop, start + _LONGEST)], frozenset(senses))


def _senses(sentence: str) -> dict[Sense, int]:
    """What a sentence does, each with where its cue stands."""
    senses: dict[Sense, int] = {}
    for language in _languages(sentence):
        for at in (hit.start() for hit in language.any_cue.finditer(sentence)):
            for sense, words, before in language.cues:
                if words.match(sentence, at) and _compiled(before).search(sentence, max(0, at - _LOOK_BACK), at):
                    senses.setdefault(sense, at)
    if senses and _QUESTION.search(sentence[-8:]):
        return {sense: at for sense, at in senses.items() if sense == "request"}
    return senses


def _has_cue(text: str) -> bool:
    plain = _plain(text)
    return any(language.any_cue.search(plain) for language in _languages(plain))


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


class _Language(NamedTuple):
    any_cue: re.Pattern[str]
    cues: list[tuple[Sense, re.Pattern[str], str]]


def _languages(text: str) -> list[_Language]:
    return [_language(chinese=False)] if text.isascii() else [_language(chinese=False), _language(chinese=True)]


@cache
def _language(*, chinese: bool) -> _Language:
    cues, edge = (CHINESE, "") if chinese else (ENGLISH, r"\b")
    return _Language(
        re.compile(f"{edge}(?:{'|'.join(cue.words for cue in cues)}){edge}"),
        [(cue.sense, re.compile(f"(?:{cue.words}){edge}(?:{cue.after})"), rf"(?:{cue.before})\Z") for cue in cues],
    )


_compiled = cache(re.compile)
