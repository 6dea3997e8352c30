"""Asking a local model server for the window that it has loaded, which is often far below the model's own."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

import httpx2

from ctxfold.messages import Json
from ctxfold.relay.recent import Recent
from ctxfold.relay.sse import object_in
from ctxfold.relay.transport import Transport, read
from ctxfold.tokens.models import limits
from ctxfold.tokens.overflow import Overflow

_FRESH = 60.0  # seconds for which an answer stands; a server can be restarted with another window
_FRESH_IF_SILENT = 900.0
_MOST_REMEMBERED = 4_096
_SMALLEST_WINDOW = 2_048  # that Ollama loads
_ASK_SECONDS, _LOAD_SECONDS = 3.0, 300.0
_NOT_NOW = {429, 502, 503, 504}  # it is busy, or still starting
_OPEN_WEIGHTS = re.compile(r"(?i)\db\b|^(qwen|deepseek-ai|zai-org|moonshotai|minimaxai)/")  # anyone may serve these
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


def key_digest(headers: Mapping[str, str], query: Mapping[str, str]) -> str:
    """Of all the credentials, since a client may send a shared placeholder in one header and its key in another."""
    keys = {headers.get(header, "").removeprefix("Bearer ") for header in _KEY_HEADERS}
    keys = {*keys, query.get("key", "")} - {""}
    return sha256("\0".join(["ctxfold owner", *sorted(keys)]).encode()).hexdigest()[:32]


class Server(NamedTuple):
    window: int | None = None
    truncates: bool = False  # it drops old messages and says nothing, as Ollama does
    reserves_output: bool = False  # it refuses a request whose input and maximum output exceed the window

    def truncation(self, expected: int, reported: int) -> Overflow | None:
        """The overflow that the server kept quiet about, if it read far less than we sent."""
        # A view that should have fitted needs stronger evidence: templates leave out old reasoning, for one.
        share = 0.5 if expected <= (self.window or 0) else 0.75
        if self.truncates and expected > _SMALLEST_WINDOW and reported < share * expected:
            return Overflow(max(reported, _SMALLEST_WINDOW), expected, at_least=True)
        return None


class Servers:
    def __init__(self) -> None:
        self._known = Recent[tuple[str, str, str], tuple[Server, float]](_MOST_REMEMBERED)

    async def behind(self, request: httpx2.Request, model: str, transport: Transport) -> Server:
        """The server that a request goes to. Hosted providers of known models are not asked."""
        root, has_version, _ = str(request.url).partition("?")[0].rpartition("/v1/")
        if not has_version or (request.url.scheme == "https" and limits(model) and not _OPEN_WEIGHTS.search(model)):
            return Server()
        asker = root, model, key_digest(request.headers, request.url.params)  # the answer depends on the key
        server, until = self._known.get(asker) or (Server(), 0.0)
        if time.monotonic() >= until:
            probe = _Probe(root, request, transport)
            found = await probe.server(model)
            if probe.is_conclusive:
                server = found
                self._known.put(asker, (server, time.monotonic() + (_FRESH if any(server) else _FRESH_IF_SILENT)))
        return server


class _Probe:
    def __init__(self, root: str, request: httpx2.Request, transport: Transport) -> None:
        self._root, self._transport = root, transport
        self._headers = {
            name: request.headers[name] for name in ("authorization", "x-api-key") if name in request.headers
        }
        self.is_conclusive = True

    async def server(self, model: str) -> Server:
        listed = _entry((await self._ask("/v1/models")).get("data"), "id", model)
        if window := _number(listed, "max_model_len"):  # vLLM
            return Server(window, reserves_output=True)
        if window := _number(listed, "meta", "n_ctx"):  # llama.cpp
            return Server(window)
        if window := _number(await self._ask("/props"), "default_generation_settings", "n_ctx"):  # older llama.cpp
            return Server(window)
        if "models" not in (loaded := await self._ask("/api/ps")):
            return Server()
        if not _entry(loaded["models"], "name", model):
            # Ollama chooses a window as it loads a model, which it does for a request that has no prompt.
            await self._ask("/api/generate", {"model": model, "stream": False})
            loaded = await self._ask("/api/ps")
        return Server(_number(_entry(loaded.get("models"), "name", model), "context_length"), truncates=True)

    async def _ask(self, path: str, body: Json | None = None) -> Json:
        if not self.is_conclusive:
            return {}
        method, seconds = ("POST", _LOAD_SECONDS) if body else ("GET", _ASK_SECONDS)
        timeout = {"timeout": httpx2.Timeout(seconds).as_dict()}
        request = httpx2.Request(method, self._root + path, headers=self._headers, json=body, extensions=timeout)
        try:
            response = await self._transport.send(request)
            answer = object_in(await read(self._transport, response))
        except httpx2.HTTPError as error:
            self.is_conclusive = isinstance(error, httpx2.ReadTimeout)
            return {}
        self.is_conclusive = response.status_code not in _NOT_NOW
        return answer if answer and response.is_success else {}


def _entry(entries: Any, key: str, model: str) -> Json:
    entries = [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    named = [entry for entry in entries if entry.get(key) in (model, f"{model}:latest")]
    # llama.cpp serves its one model under any name.
    found: list[Json] = named or [entry for entry in entries[:1] if len(entries) == 1 and "meta" in entry]
    return found[0] if found else {}


def _number(value: Any, *path: str) -> int | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int and value > 0 else None
