"""What a reply must pass before it enters a view. Each check raises `Rejected` with its reason."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxfold.summaries.prompts import section
from ctxfold.summaries.report import Rejected
from ctxfold.summaries.summary import QUOTED, Summary, parse
from ctxfold.text.names import scanner
from ctxfold.text.patterns import lazy
from ctxfold.tokens import Count

_EXCUSE = lazy(
    r"(?:i(?:'m|’m| am) (?:sorry|unable|not able)|i (?:can(?:no|'|’)t|won['’]t|apologi[sz]e)|sorry\b|as an ai\b"
    r"|please provide|(?:api |http )?error\b[^\n]{0,20}\b[45]\d\d\b|rate limit|很?抱歉|对不起|我无法|我不能)",
    re.IGNORECASE,
)
_WORD = scanner("./\\@-", prefix="#")
_THOUSANDS = lazy(r"(?<=\d),(?=\d{3}(?!\d))")
_EXACT = lazy(r"\d|_|@|[a-z]\w\.[a-z]|^\.*/.|/.*/|\\", re.IGNORECASE)
_FILE = lazy(r"[/\\@]|\.[a-z]{1,4}$")
_AMOUNT = lazy(r"(\d+(?:\.\d+)?)[a-zA-Z]{0,3}")
_CJK = lazy("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def read_summary(reply: str, prompt: str, count: Count) -> Summary:
    task, source = section("task", prompt), f"{section('earlier_summary', prompt)}\n{section('steps', prompt)}"
    _check_size(reply, source, count)
    summary = parse(reply)
    if "Goal" not in summary or not summary.keys() - {"Goal", "Refs"}:
        raise Rejected('It is not a summary: it needs "Goal:" and at least one more label.')
    told = [item for label, items in summary.items() if label not in QUOTED for item in items]
    for item in told:
        _check_not_an_excuse(item, source)
    if _is_cjk(task) and not _CJK.search("".join(told)):
        raise Rejected("It is not in the language of the conversation.")
    _check_values("\n".join(told), f"{task}\n{source}")
    return summary


def read_result(reply: str, prompt: str, max_tokens: int, count: Count) -> str:
    query, source = section("request", prompt), section("output", prompt)
    _check_size(reply, source, count)
    label = re.match(r"[#* ]*(?:result|结果)\**[:：](?:\*\*)?", reply, re.IGNORECASE)
    if not label or not (result := reply[label.end() :].strip()):
        raise Rejected('It is not a shortened output: it must follow "Result:".')
    if (tokens := count(result)) > max_tokens:
        raise Rejected(f"It has {tokens} tokens, and there is room for {max_tokens}.")
    _check_not_an_excuse(result, source)
    _check_values(result, f"{query}\n{source}")
    return result


def values(text: str) -> Iterator[str]:
    """The numbers, paths and ids in a text."""
    for word in _WORD.findall(_THOUSANDS.sub("", text)):
        if _EXACT.search(word := word.rstrip(".-/\\").lstrip("-")[:200]) and word.strip("_./\\@"):
            yield word


def _check_size(reply: str, source: str, count: Count) -> None:
    if not reply:
        raise Rejected("It is empty.")
    if count(reply) >= count(source):
        raise Rejected("It is no shorter than its source.")


def _check_not_an_excuse(text: str, source: str) -> None:
    if (excuse := _EXCUSE.match(text)) and excuse[0].lower() not in source.lower():
        raise Rejected("It is a refusal or an error message.")


def _check_values(text: str, source: str) -> None:
    source = f"{source}\n{_THOUSANDS.sub('', source)}".lower()
    if invented := [value for value in dict.fromkeys(values(text)) if not _is_backed(value.lower(), source)]:
        raise Rejected(f"These do not occur in the source: {', '.join(invented[:8])}.")


def _is_backed(value: str, source: str) -> bool:
    if _occurs(value, source):
        return True
    if amount := _AMOUNT.fullmatch(value):  # 250ms for "250 ms", and 12.50 for 12.5
        number = amount[1].rstrip("0").rstrip(".") if "." in amount[1] else amount[1]
        return _occurs(amount[1], source) or _occurs(number, source)
    if re.fullmatch(r"#\d+-\d+", value):
        return all(_occurs(f"#{ref}", source) for ref in value[1:].split("-"))
    # A model may join what stands apart in the source: lines 10-20, a 3-day trip, Index.clone.
    joint = r"[-/]" if re.fullmatch(r"[\d./-]+|\d+-[a-z-]+", value) else None if _FILE.search(value) else r"\."
    pieces = re.split(joint, value) if joint else [value]
    return len(pieces) > 1 and all((piece.isalpha() and joint != r"\.") or _occurs(piece, source) for piece in pieces)


def _occurs(value: str, source: str) -> bool:
    """Whether the source holds the whole value: A12 is not in A123, nor 5 in 3.5."""
    literal = re.escape(value)
    # With the literal first, the search skips ahead instead of testing the boundary at every character.
    before = rf"(?<![0-9]{literal})(?<![0-9]\.{literal})" if value[:1].isdigit() else rf"(?<![a-z0-9_]{literal})"
    after = r"(?![0-9]|\.0*[1-9])" if _AMOUNT.fullmatch(value) else r"(?![a-z0-9_])"
    return bool(re.search(f"{literal}{before if value[:1].isalnum() else ''}{after}", source))


def _is_cjk(text: str) -> bool:
    return len(_CJK.findall(text)) * 3 > len(text)
