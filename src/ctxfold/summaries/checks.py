"""What a reply must pass before it enters a view. A doubtful line gives way; `Rejected` is for a useless reply."""

from __future__ import annotations

import re

from ctxfold.summaries.evidence import Evidence
from ctxfold.summaries.prompts import section
from ctxfold.summaries.report import Rejected
from ctxfold.summaries.summary import QUOTED, Summary, is_prose, parse
from ctxfold.text.patterns import lazy
from ctxfold.text.sentences import sentences
from ctxfold.text.terms import is_character, terms
from ctxfold.tokens import Count

LEAST_SHARED_TERMS, LEAST_SHARED_SHARE = 3, 1 / 3  # between prose and its source

_REFUSAL = "It is a refusal or an error message."
_EXCUSE = lazy(
    r"(?:i(?:'m|’m| am) (?:sorry|unable|not able)|i (?:can(?:no|'|’)t|won['’]t|apologi[sz]e)|sorry\b|as an ai\b"
    r"|please provide|(?:api |http )?error\b[^\n]{0,20}\b[45]\d\d\b|rate limit|很?抱歉|对不起|我无法|我不能)",
    re.IGNORECASE,
)
_CJK = lazy("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


class _Sieve:
    """Lets through the sound part of each line, and notes why the rest gave way."""

    def __init__(self, request: str, source: str) -> None:
        self._source, self._evidence = source, Evidence(f"{request}\n{source}")
        self._has_begun = False
        self.doubts: list[str] = []

    def sift(self, lines: list[str]) -> list[str]:
        return [sound for line in lines if (sound := self._sound_part(line)) or not line]

    def _sound_part(self, line: str) -> str:
        is_first, self._has_begun = not self._has_begun, True
        if (excuse := _EXCUSE.match(line)) and excuse[0].lower() not in self._source.lower():
            if is_first:
                raise Rejected(_REFUSAL)  # what follows is its explanation
            self.doubts.append(_REFUSAL)
            return ""
        if (sound := self._evidence.sound_part(line)) != line:
            self.doubts.append(f"These do not occur in the source: {', '.join(self._evidence.lacking(line)[:8])}.")
        return sound


def read_summary(reply: str, prompt: str, count: Count) -> tuple[Summary, int]:
    """Also returns how many lines were dropped or marked."""
    task, source = section("task", prompt), f"{section('earlier_summary', prompt)}\n{section('steps', prompt)}"
    _check_size(reply, source, count)
    written, sieve = _from_prose(reply, source) if is_prose(reply) else parse(reply), _Sieve(task, source)
    sifted = {label: items if label in QUOTED else sieve.sift(items) for label, items in written.items()}
    summary = {label: items for label, items in sifted.items() if items}
    if not summary.keys() - {"Goal", "Refs"}:
        raise Rejected(" ".join(sieve.doubts[:3]) or "It is not a summary: it tells nothing of the steps.")
    if _is_cjk(task) and not any(_CJK.search("".join(summary[label])) for label in summary.keys() - QUOTED):
        raise Rejected("It is not in the language of the conversation.")
    return summary, len(sieve.doubts)


def read_result(reply: str, prompt: str, max_tokens: int, count: Count) -> tuple[str, int]:
    """Also returns how many lines were dropped or marked."""
    source = section("output", prompt)
    _check_size(reply, source, count)
    label = re.match(r"[#* ]*(?:result|结果)\**[:：](?:\*\*)?", reply, re.IGNORECASE)
    if not label or not (written := reply[label.end() :].strip()):
        raise Rejected('It is not a shortened output: it must follow "Result:".')
    sieve = _Sieve(section("request", prompt), source)
    if not (result := "\n".join(sieve.sift(written.splitlines())).strip()):
        raise Rejected(" ".join(sieve.doubts[:3]))
    if (tokens := count(result)) > max_tokens:
        raise Rejected(f"It has {tokens} tokens, and there is room for {max_tokens}.")
    return result, len(sieve.doubts)


def _from_prose(reply: str, source: str) -> Summary:
    """With no labels to go by, only its words tell a summary from a greeting or a server's complaint."""
    own = {term for term in terms(reply) if not is_character(term)}
    is_about_source = len(own.intersection(terms(source))) >= max(LEAST_SHARED_TERMS, LEAST_SHARED_SHARE * len(own))
    return parse("\n".join(["Context:", *sentences(reply)])) if is_about_source else {}


def _check_size(reply: str, source: str, count: Count) -> None:
    if not reply:
        raise Rejected("It is empty.")
    if count(reply) >= count(source):
        raise Rejected("It is no shorter than its source.")


def _is_cjk(text: str) -> bool:
    return len(_CJK.findall(text)) * 3 > len(text)
