"""Proxies to test, and a scripted model that reads files and now and then recalls an old one."""

import json
import random
import re
import socket
import sys
import threading
import time
from contextlib import contextmanager

import httpx2
import uvicorn

from ctxfold import Context
from ctxfold.relay.proxy import Proxy
from ctxfold.relay.relay import Relay
from ctxfold.relay.routes import APIS
from ctxfold.relay.sse import Frames, event_in
from ctxfold.relay.stream import Stream
from tests.support.fake_provider import Call, Reply
from tests.support.llama import free_port, running

RECALL = "ctxfold_recall"
WORDS = "parser token buffer socket index cursor schema handler record branch window filter".split()  # noqa: SIM905

http = httpx2.Client(
    timeout=60, trust_env=False, limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0)
)


@contextmanager
def proxy(upstream, *, recall=True, strict=False, patience=None, options=None, **settings):
    """Yields the URL of a proxy that runs on a thread."""
    relay = Relay(Context(**settings), recall, strict, patience)
    app = Proxy(relay, upstream, **options or {})
    server = uvicorn.Server(uvicorn.Config(app, ws="none", log_config=None, access_log=False, date_header=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(10)


@contextmanager
def serve(upstream, *arguments, **options):
    """Yields the URL and the process of `ctxfold serve`."""
    port = free_port()
    command = [sys.executable, "-m", "ctxfold", "serve", "--upstream", upstream, "--port", port, *arguments]
    with running(list(map(str, command)), port, "/healthz", **options) as process:
        yield f"http://127.0.0.1:{port}", process


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def secret(number):
    return random.Random(number).getrandbits(40)


def read_file(path):
    rng = random.Random(path)
    lines = [" ".join(rng.choices(WORDS, k=9)) for _ in range(14)]
    return "\n".join([f"secret of {path} is {secret(path)}", *lines, f"end of file {path}"])


def recalls_at(step):
    return {3: 1, 5: 1, 7: 2}.get(step % 10, 0)


class Reader:
    """Of every ten steps, one recalls in silence, one after some words, one twice, and one beside a real call."""

    def __init__(self, steps):
        self.steps, self.done, self.recalls, self.replies = steps, 0, 0, {}

    def __call__(self, asked):
        if asked.raw not in self.replies:
            self.replies[asked.raw] = self.next_reply(asked)
        return self.replies[asked.raw]

    def next_reply(self, asked):
        done, recalls = self.done, self.recalls
        recall = Call(RECALL, {"pattern": f"^secret of {done // 3 + recalls} "})
        read = Call("read", {"path": str(done + 1)})
        thinking = f"I have read {done} files and recalled {recalls} times."
        if recalls < recalls_at(done) and RECALL in asked.tools:
            self.recalls += 1
            return Reply("" if done % 10 == 3 else "Let me look back.", (recall,), thinking)
        self.done, self.recalls = done + 1, 0
        if done >= self.steps:
            return Reply("All read.", (), thinking)
        if done % 10 == 9 and RECALL in asked.tools:
            return Reply("Both at once.", (recall, read) if done % 20 == 9 else (read, recall), thinking)
        found = re.search(r"secret of \d+ is (\d+)", asked.last)
        return Reply(f"It was {found and found[1]}." if recalls else "", (read,), thinking)


def in_turn(*replies):
    waiting = list(replies)
    return lambda asked: waiting.pop(0) if waiting else Reply("Done.")


def sse(*events):
    return b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in events)


def relayed(api, *events):
    """The events that the client sees, and the stream."""
    stream = Stream(APIS[api], RECALL)
    stream.begin(may_continue=True)
    return [event_in(frame) for frame in Frames().feed(stream.feed(sse(*events)) + stream.release())], stream


def long_chat(steps=30, **fields):
    """A Chat request of about 200 tokens a step."""
    messages = [{"role": "user", "content": "Read every file."}]
    for step in map(str, range(steps)):
        call = {"id": step, "type": "function", "function": {"name": "read", "arguments": f'{{"path": "{step}"}}'}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": step, "content": read_file(step)})
    tools = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
    return {"model": "gpt-4o", "messages": messages, "tools": tools, **fields}


def chat(url, body, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return http.post(f"{url}/v1/chat/completions", content=json.dumps(body), headers=headers)


def posts(fake):
    """The requests to the model, without the relay's questions about the server."""
    return [asked for asked in fake.asked if asked.api]
