"""The fake's loopback server."""

import hashlib
import json
import re
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from . import replies
from .cache import PromptCache
from .replies import Failure, Reply, Usage
from .rules import check, tool_names

PATHS = {
    "chat": r"/chat/completions$",
    "responses": r"/responses(/input_tokens|/compact)?$",
    "anthropic": r"/messages(/count_tokens)?$",
    "gemini": r"/models/(?P<model>[^/:]+):(generateContent|streamGenerateContent|countTokens)$",
}
UNREAD = {"signature", "encrypted_content", "thoughtSignature", "cache_control", "id", "type", "status"}


@dataclass
class Asked:
    """One request that the fake received. `api` is None for a path that it does not serve."""

    api: str | None
    method: str
    path: str
    headers: dict
    raw: bytes
    body: dict
    problems: tuple = ()
    tokens: int = 0
    cached: int = 0
    written: int = 0
    status: int = 0
    hung_up: bool = False

    @property
    def messages(self):
        listed = self.body.get("messages") or self.body.get("input") or self.body.get("contents") or []
        return [{"role": "user", "content": listed}] if isinstance(listed, str) else listed

    @property
    def tools(self):
        return tool_names(self.body)

    @property
    def text(self):
        return "\n".join(strings(self.messages))

    @property
    def last(self):
        return "\n".join(strings(self.messages[-1]))


def strings(value):
    """The text that a model would read in a piece of JSON."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in [item for key, item in value.items() if key not in UNREAD] if isinstance(value, dict) else value:
            yield from strings(child)


class FakeProvider:
    """Serves all four APIs, refuses what `check` refuses, and keeps every request in `asked`.

    `count` turns text into tokens. `pace(asked, frame)` runs before each frame of a stream, and may block. `pages` maps
    other paths to their JSON. `truncate=True` drops old messages in silence, as Ollama does. Ids depend on the request
    alone, so equal requests get equal replies. Set `rewrite(frames) -> chunks` to change a reply's bytes.
    """

    def __init__(self, model=None, *, window=None, count=None, pace=None, pages=None, truncate=False, **rules):
        self.model = model or (lambda asked: Reply("Done."))
        self.window = window
        self.count = count or (lambda text: len(text) // 4)
        self.pace = pace or (lambda asked, frame: None)
        self.pages = pages or {}
        self.truncate = truncate
        self.rules = {"successors": {}, **rules}
        self.rewrite = list
        self.asked = []
        self.clock = time.time
        self._cache = PromptCache(lambda: self.clock())
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def problems(self):
        return [problem for asked in self.asked for problem in asked.problems]

    def answer(self, asked):
        """The JSON of the whole reply, or a `Failure`."""
        route = asked.path.partition("?")[0]
        if asked.api is None:
            return self.pages.get(route) or Failure(404, f"No route for {route}")
        asked.problems = check(asked.api, asked.body, **self.rules)
        if asked.problems:
            return Failure(400, asked.problems[0])
        self._measure(asked)
        if route.endswith(("_tokens", ":countTokens")):
            return {"totalTokens" if asked.api == "gemini" else "input_tokens": asked.tokens}
        if self.window and asked.tokens > self.window:
            return replies.overflow(asked.api, asked.tokens, self.window)
        id = hashlib.sha256(asked.raw).hexdigest()[:12]
        if route.endswith("/compact"):
            output = [{"type": "compaction", "id": f"cmp_{id}", "encrypted_content": f"sealed{id}"}]
            return {"id": f"resp_{id}", "object": "response.compaction", "created_at": 1, "output": output}
        if asked.messages[-1].get("type") == "compaction_trigger":
            usage, sealed = Usage(asked.tokens, asked.cached, 500), {"encrypted_content": f"sealed{id}"}
            whole = replies.WHOLE["responses"](asked.body, Reply(), usage, id)
            return whole | {"output": [{"type": "compaction", "id": f"cmp_{id}", **sealed}]}
        reply = self.model(asked)
        if isinstance(reply, Failure):
            return reply
        usage = Usage(
            asked.tokens, asked.cached, 1 + self.count(f"{reply.thinking}{reply.text}{reply.calls}"), asked.written
        )
        whole = replies.WHOLE[asked.api](asked.body, reply, usage, id)
        for item, successor in pairwise(whole.get("output", [])):
            if item["type"] == "reasoning":
                self.rules["successors"][item["id"]] = successor["id"]
        return whole

    def _measure(self, asked):
        fixed = [asked.body.get(field) for field in ("tools", "system", "instructions", "systemInstruction")]
        texts = ["\n".join(strings(piece)) for piece in [fixed, *asked.messages]]
        sizes = [self.count(text) + 1 for text in texts]
        while self.truncate and sum(sizes) > self.window and len(sizes) > 2:
            del texts[1], sizes[1]
        blocks = [(text, size, None) for text, size in zip(texts, sizes, strict=True)]
        if asked.api == "anthropic":
            blocks = [(text, self.count(text), marker) for text, marker in _anthropic_blocks(asked.body)]
        cached, written = self._cache.charge(blocks, is_automatic=asked.api != "anthropic")
        asked.cached = min(cached, sum(sizes))
        asked.written = min(written, sum(sizes) - asked.cached)
        asked.tokens = sum(sizes) + 1


def _enveloped(reply):
    return {"response": reply, "traceId": "trace"}


def _anthropic_blocks(body):
    holders = [body.get("tools") or [], body.get("system") or [], *(each["content"] for each in body["messages"])]
    blocks = [block for each in holders for block in ([{"text": each}] if isinstance(each, str) else each)]
    for block in blocks:
        automatic = body.get("cache_control") if block is blocks[-1] else None
        yield "\n".join(strings(block)), block.get("cache_control") or automatic


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        fake, asked = self.server.fake, self._read()
        fake.asked.append(asked)
        answer = fake.answer(asked)
        asked.status = answer.status if isinstance(answer, Failure) else 200
        self.send_response(asked.status)
        self.send_header("request-id", f"req_{len(fake.asked)}")
        if isinstance(answer, Failure):
            self._send_json(replies.error(asked.api, answer))
        elif asked.api and asked.path.startswith("/v1internal:stream"):
            events = replies.EVENTS["gemini"](asked.body, answer)
            self._send_stream(asked, [b"data: %s\n\n" % json.dumps(_enveloped(each)).encode() for each in events])
        elif asked.api and asked.path.startswith("/v1internal:"):
            self._send_json(_enveloped(answer))
        elif asked.api and (asked.body.get("stream") or ":stream" in asked.path):
            self._send_stream(asked, replies.frames(asked.api, asked.body, answer))
        else:
            self._send_json(answer)

    do_GET = do_DELETE = do_HEAD = do_POST

    def _read(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            body = dict(json.loads(raw))
        except (ValueError, TypeError, RecursionError):
            body = {}
        headers = {name.lower(): value for name, value in self.headers.items()}
        if self.path.startswith("/v1internal:") and "request" in body:  # Gemini behind a Google login
            return Asked("gemini", self.command, self.path, headers, raw, body["request"] | {"model": body["model"]})
        for api, pattern in PATHS.items():
            if self.command == "POST" and (match := re.search(pattern, self.path.partition("?")[0])):
                return Asked(api, self.command, self.path, headers, raw, body | match.groupdict())
        return Asked(None, self.command, self.path, headers, raw, body)

    def _send_json(self, value):
        data = b"".join(self.server.fake.rewrite([json.dumps(value).encode()]))
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def _send_stream(self, asked, frames):
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        try:
            self.end_headers()
            for frame in self.server.fake.rewrite(frames):
                self.server.fake.pace(asked, frame)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))
            self.wfile.write(b"0\r\n\r\n")
        except ConnectionError:
            asked.hung_up = self.close_connection = True

    def log_message(self, *_):
        pass
