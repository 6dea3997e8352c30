"""JSON or a quoted string inside a few words of other text, such as a status line or an object's `repr`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ctxfold.shrink.job import Job

WRAPPER = 1_000  # characters on each side of the payload, at most
PAYLOAD_SHARE = 0.7
LEAST_SHARE = 0.5


_JSON = re.compile(r"""\{\s*"|\[\s*[{\["]""")
_QUOTE = re.compile(r"""(?<=[=:(\[ ])["']""")
# A string may lack its closing quote, since tools cut their output short.
_QUOTED = re.compile(r"""(?:"((?:[^"\\\n]++|\\.?)*+)(?:"|$)|'((?:[^'\\\n]++|\\.?)*+)(?:'|$))""")
_ESCAPES = {"\\n": "\n", "\\r": "\r", "\\t": "\t", '\\"': '"', "\\'": "'"}


def shrink_wrapped(text: str, job: Job) -> str | None:
    for start, end, payload in _payloads(text):
        if end - start >= PAYLOAD_SHARE * len(text) and len(text) - end <= WRAPPER and len(payload) < len(text):
            before, after = (job.shrink(side, job.budget // 5) for side in (text[:start], text[end:]))
            room = job.budget - job.count(before) - job.count(after) - 2
            short = before + job.shrink(payload, room) + after
            return short if room > 0 and job.fits(short) else None
    return None


def unwrapped(text: str) -> str:
    """The payload, where that is most of the text. Otherwise the text."""
    for start, end, payload in _payloads(text):
        if end - start >= LEAST_SHARE * len(text) and len(text) - end <= WRAPPER and len(payload) < len(text):
            return payload
    return text


def _payloads(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each candidate starts and ends, and its text, free of one layer of escapes."""
    if opening := _JSON.search(text, 0, WRAPPER):
        with suppress(ValueError, RecursionError):
            _, end = json.JSONDecoder().raw_decode(text, opening.start())
            yield opening.start(), end, text[opening.start() : end]
    position = 0
    while opening := _QUOTE.search(text, position, WRAPPER):
        quoted = _QUOTED.match(text, opening.start())
        position = quoted.end() if quoted else text.find("\n", opening.end()) + 1
        if quoted and ('\\"' in (inner := quoted[1] or quoted[2] or "") or "\\n" in inner):
            yield quoted.start() + 1, quoted.start() + 1 + len(inner), _unescaped(inner)


def _unescaped(text: str) -> str:
    parts = text.split("\\\\")
    for escape, character in _ESCAPES.items():
        parts = [part.replace(escape, character) for part in parts]
    return "\\".join(parts)
