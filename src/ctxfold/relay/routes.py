"""Which API a request's path belongs to."""

from __future__ import annotations

import re
from typing import NamedTuple

from ctxfold.formats import FORMATS
from ctxfold.formats.replies import Purpose, Replies

APIS = {name: replies for name, format in FORMATS.items() if (replies := format.replies())}
_PATTERNS = [
    (re.compile(rf"[^?]*{path}/?(\?|$)"), api, purpose) for api in APIS.values() for path, purpose in api.paths.items()
]


class Route(NamedTuple):
    api: Replies
    purpose: Purpose
    model: str  # where the path names it


def route_of(method: str, target: bytes) -> Route | None:
    """What a request is for, from its path and query. None if it is no business of ours."""
    for pattern, api, purpose in _PATTERNS if method == "POST" else ():
        if match := pattern.match(target.decode("latin-1")):
            return Route(api, purpose, match.groupdict().get("model", ""))
    return None


def api_for(path: str) -> Replies:
    """The API in whose shape an error at this path is written."""
    route = route_of("POST", path.encode(errors="replace"))
    return route.api if route else APIS["chat"]
