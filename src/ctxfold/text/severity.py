"""How bad the news in a line is."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate

from ctxfold.text.patterns import lazy

WARNING, MENTION, ERROR, GRAVE, FATAL = range(1, 6)

# A level, or a word in the place of one, says more than the same word in a sentence.
_SIGNS = (
    (FATAL, r"\b(?:FATAL|PANIC|EMERG)\b|(?i:(?:level|severity)\W{1,4}(?:fatal|panic)|\[fatal\])"),
    (
        GRAVE,
        r"\bCRITICAL\b|致命"
        r"|(?i:(?<![\w-])(?:fatal(?: error)?|panic):"
        r"|level\W{1,4}critical|segmentation fault|out of memory|panicked at)",
    ),
    (
        ERROR,
        r"\b(?:ERROR|ERR|SEVERE|FAIL(?:ED|URE)?)\b|\w(?:Error|Exception)(?::|$)|^E {2}|^not ok\b|^Traceback|[✗✕✘]"
        r"|(?i:\berror(?:\[\w+\]| \w+\d)?:|(?:level|severity|status)\W{1,4}(?:error|fail)|\[error\])|错误|失败|异常",
    ),
    (
        MENTION,
        r"(?i:(?<!\b0 )(?<!\bno )\b(?:errors?|fail(?:ed|ures?|ing)?|fatal|exception|denied|refused|timed out)\b)",
    ),
    (WARNING, r"(?i:\bwarn(?:ing)?\b)|Warning:|警告"),
)
_PATTERNS = [(severity, lazy(pattern)) for severity, pattern in _SIGNS]
# Every sign holds one of these. Looking for them is far quicker than trying the patterns on each line.
_HINTS = (
    *("err", "fail", "fatal", "panic", "critical", "emerg", "severe", "exception", "warn", "denied", "refused"),
    *("timed out", "segmentation", "out of memory", "traceback", "\ne  ", "\nnot ok"),
    *("✗", "✕", "✘", "致命", "错误", "失败", "异常", "警告"),
)
_NO_ERROR = lazy(r"(?i)\W*(?:errors?|failures?|warnings?)\W{1,4}(?:none|null|nil|false|0)\W*")  # an empty field
_READ = 400  # characters of a line


def severities(lines: Sequence[str]) -> dict[int, int]:
    """The severity of each line that tells of trouble, by its number, in order."""
    lowered = list(map(str.lower, lines))
    text, starts = "\n" + "\n".join(lowered), list(accumulate(len(line) + 1 for line in lowered))
    suspects = set()
    for hint in _HINTS:
        found = text.find(hint)
        while found >= 0:
            suspects.add(number := bisect_right(starts, found))
            found = text.find(hint, starts[number])
    return {number: level for number in sorted(suspects) if (level := _severity(lines[number][:_READ]))}


def worst_first(severity: Mapping[int, int], least: int) -> list[int]:
    return sorted((number for number in severity if severity[number] >= least), key=lambda number: -severity[number])


def _severity(line: str) -> int:
    if _NO_ERROR.fullmatch(line):
        return 0
    for severity, pattern in _PATTERNS:
        if pattern.search(line):
            return severity
    return 0
