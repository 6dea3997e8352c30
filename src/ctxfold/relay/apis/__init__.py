"""Each API's replies and streams, and the paths that it is served under."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from ctxfold.relay.apis.anthropic import Anthropic
from ctxfold.relay.apis.base import Api, Splice
from ctxfold.relay.apis.chat import Chat
from ctxfold.relay.apis.gemini import Gemini
from ctxfold.relay.apis.responses import Responses

__all__ = ["APIS", "Api", "Route", "Splice", "api_for", "route_of"]

APIS: dict[str, Api] = {api.format.name: api for api in (Chat(), Responses(), Anthropic(), Gemini())}

# "reply": the model answers, and we read along. "count" and "compact": the endpoint gets what the model would.
# "blind": the model answers in a form that we do not read. "foreign": a conversation that we cannot fold.
Purpose = Literal["reply", "count", "compact", "blind", "foreign"]

_GEMINI = r"/(?:tunedM|m)odels/(?P<model>[^/:?]+):"
_PATHS: list[tuple[str, str, Purpose]] = [
    (r"/chat/completions", "chat", "reply"),
    (r"/responses", "responses", "reply"),
    (r"/responses/input_tokens", "responses", "count"),
    (r"/responses/compact", "responses", "compact"),
    (r"/messages", "anthropic", "reply"),
    (r"/messages/count_tokens", "anthropic", "count"),
    (_GEMINI + "generateContent", "gemini", "reply"),
    (_GEMINI + r"streamGenerateContent(?=\?(.*&)?alt=sse)", "gemini", "reply"),
    (_GEMINI + "streamGenerateContent", "gemini", "blind"),
    (r"/api/chat", "chat", "foreign"),
]
_PATTERNS = [(re.compile(rf"[^?]*{path}/?(\?|$)"), APIS[name], purpose) for path, name, purpose in _PATHS]


class Route(NamedTuple):
    api: Api
    purpose: Purpose
    model: str  # where the path names it


def route_of(method: str, target: bytes) -> Route | None:
    """What a request is for, from its path and query. None if it is no business of ours."""
    for pattern, api, purpose in _PATTERNS if method == "POST" else ():
        if match := pattern.match(target.decode("latin-1")):
            return Route(api, purpose, match.groupdict().get("model", ""))
    return None


def api_for(path: str) -> Api:
    """The API in whose shape an error at this path is written."""
    route = route_of("POST", path.encode(errors="replace"))
    return route.api if route else APIS["chat"]
