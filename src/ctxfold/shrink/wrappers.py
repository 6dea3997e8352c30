"""JSON or a quoted string inside a few words of other text, such as a status line or an object's `repr`."""

from __future__ import annotations

import json
import re

from ctxfold.shrink.job import Job

WRAPPER = 1_000  # characters on each side of the payload, at most
ATTEMPTS = 6
PAYLOAD_SHARE = 0.7

_OPENING = re.compile(r"""\{\s*"|\[\s*[{\["]|(?<=[=:(\[ ])['"]""")
_QUOTED = {quote: re.compile(rf"{quote}((?:[^{quote}\\\n]++|\\.)*+){quote}") for quote in "'\""}
_ESCAPE = re.compile(r"""\\([\\'"nrt])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def shrink_wrapped(text: str, job: Job) -> str | None:
    position = 0
    for _ in range(ATTEMPTS):
        if not (opening := _OPENING.search(text, position, WRAPPER)):
            break
        start = opening.start()
        payload, position = _read(text, start)
        before, after = text[:start], text[position:]
        if payload and position - start >= PAYLOAD_SHARE * len(text) and len(after) <= WRAPPER and (before or after):
            before, after = job.shrink(before, job.budget // 5), job.shrink(after, job.budget // 5)
            room = job.budget - job.count(before) - job.count(after) - 2
            short = before + job.shrink(payload, room) + after
            return short if room > 0 and job.fits(short) else None
    return None


def _read(text: str, start: int) -> tuple[str, int]:
    """What starts here, free of one layer of escapes, and where it ends."""
    if text[start] in _QUOTED:
        quoted = _QUOTED[text[start]].match(text, start)
        if not quoted or "\\" not in quoted[1]:
            return "", quoted.end() if quoted else start + 1
        return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), quoted[1]), quoted.end()
    try:
        _, end = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return "", WRAPPER  # what lies inside broken JSON is no payload
    return text[start:end], end
