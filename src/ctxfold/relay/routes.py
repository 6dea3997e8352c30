"""Which API a request's path belongs to."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote

import httpx2

from ctxfold.formats import FORMATS
from ctxfold.formats.replies import Purpose, Replies

APIS = {name: replies for name, format in FORMATS.items() if (replies := format.replies())}
_PATTERNS = [
    (re.compile(rf"[^?]*{path}/?(\?|$)"), api, purpose) for api in APIS.values() for path, purpose in api.paths.items()
]
_CONVERSATION = re.compile(rb'"(?:messages|contents)"\s*:\s*\[')
_NO_MODEL_CALL = re.compile(r"(?i)count|token|batch|cachedContents|/(?:threads|conversations|evals|traces)\b")
_SIGNED = "The request is signed, so no byte of it may change. Use `wrap`, which folds before the client signs."


class Route(NamedTuple):
    api: Replies
    purpose: Purpose
    model: str  # where the path names it
    obstacle: str = ""  # why a foreign one cannot be folded, if not for its path


def route_of(method: str, target: bytes) -> Route | None:
    """What a request is for, from its path and query. None if it is no business of ours."""
    for pattern, api, purpose in _PATTERNS if method == "POST" else ():
        if match := pattern.match(target.decode("latin-1")):
            return Route(api, purpose, unquote(match.groupdict().get("model", "")))
    return None


def route_at_a_proxy(request: httpx2.Request) -> Route | None:
    """Also for a model request that must pass as it is, so that it is reported."""
    route = route_of(request.method, request.url.raw_path)
    is_signed = request.headers.get("authorization", "").startswith("AWS4-") or "signature-input" in request.headers
    if route:
        return route._replace(purpose="foreign", obstacle=_SIGNED) if is_signed else route
    is_json = request.method == "POST" and request.content[:64].lstrip().startswith(b"{")
    if is_json and not _NO_MODEL_CALL.search(request.url.path) and _CONVERSATION.search(request.content):
        return Route(APIS["chat"], "foreign", "", _SIGNED if is_signed else "")
    return None


def api_for(path: str) -> Replies:
    """The API in whose shape an error at this path is written."""
    route = route_of("POST", path.encode(errors="replace"))
    return route.api if route else APIS["chat"]
