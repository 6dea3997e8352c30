"""A quick upstream, the peers' proxies, and a client that times them."""

import asyncio
import http.client
import json
import multiprocessing
import os
import re
import socket
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import peers  # noqa: F401  # switches off the peers' use of the network

from ctxfold import formats
from ctxfold.messages import Tool
from tests.relay.harness import serve
from tests.support.fake_provider import Call, Reply, replies
from tests.support.llama import free_port, running

EVENTS, PAUSE = 100, 0.05  # of a stream
APIS = {
    "chat": ("/v1/chat/completions", "gpt-4.1"),
    "anthropic": ("/v1/messages", "claude-opus-5"),
    "responses": ("/v1/responses", "gpt-5"),
    "converse": ("/model/anthropic.claude-opus-5/converse", "anthropic.claude-opus-5"),
}
HEADERS = {"content-type": "application/json", "authorization": "Bearer none", "anthropic-version": "2023-06-01"}
ASK_TO_RECALL = "Look at the first result again."
READ = Tool("read", "Read a file.", {"type": "object"})


async def answer(reader, writer, thinking):
    """It spends as little as it can. A reply says how long it was held, and each event of a stream when it was sent."""
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := (await reader.readuntil(b"\r\n\r\n")).lower():
            length = re.search(rb"content-length: (\d+)", head)
            body = await reader.readexactly(int(length[1]) if length else 0)
            arrived = time.perf_counter()
            if re.search(rb'"stream": ?true', body[:100]):
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")
                for _ in range(EVENTS):
                    writer.write(b'data: {"choices":[{"delta":{"content":"sent at %f"}}]}\n\n' % time.monotonic())
                    await asyncio.sleep(PAUSE)
                writer.write(b'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n')
                break
            api = next((api for api, (path, _) in APIS.items() if path.encode() in head), "chat")
            usage = replies.Usage(len(body) // 4 + 1, 0, 2)
            wants_recall = ASK_TO_RECALL.encode() in body[-100:]
            reply = Reply("", (Call("ctxfold_recall", {"ref": "3"}),)) if wants_recall else Reply("Done.")
            data = json.dumps(replies.WHOLE[api]({"model": APIS[api][1]}, reply, usage, "1")).encode()
            await asyncio.sleep(thinking if body else 0)
            fields = len(data), time.perf_counter() - arrived, len(body), data
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
                b"content-length: %d\r\nx-held: %f\r\nx-received: %d\r\n\r\n%s" % fields
            )
    writer.close()


def run_upstream(listener, thinking):
    async def forever():
        server = asyncio.start_server(lambda *ends: answer(*ends, thinking), sock=listener, backlog=2048, limit=2**22)
        await (await server).serve_forever()

    asyncio.run(forever())


@contextmanager
def upstream(thinking=0):
    """This and the proxies yield a URL and a process. `thinking` is the seconds that the model takes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        process = multiprocessing.Process(target=run_upstream, args=(listener, thinking), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", process
        finally:
            process.kill()


def ctxfold(url, budget, folder, *options):
    return serve(url, "--budget", budget, "--store", f"{folder}/{budget}.db", *options)


@contextmanager
def cliff(url, budget, folder):
    """The upstream reports four bytes as a token, which is how this one counts, so the budgets are level."""
    port = free_port()
    flags = f"--port {port} --threshold {budget} --openai-upstream {url} --anthropic-upstream {url}"
    command = [sys.executable, "-m", "cliffcompaction", "serve", *flags.split()]
    with running(command, port, "/__cliff__/status", env={**os.environ, "HOME": folder}) as process:
        yield f"http://127.0.0.1:{port}", process


@contextmanager
def headroom(command, url, folder):
    port = free_port()
    flags = f"--port {port} --openai-api-url {url} --anthropic-api-url {url} --no-rate-limit --no-subscription-tracking"
    vocabularies = next(Path(command).parents[1].glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers"), "")
    env = {**os.environ, "HOME": folder, "TIKTOKEN_CACHE_DIR": str(vocabularies), "HF_HUB_OFFLINE": "1"}
    with running([command, "proxy", *flags.split()], port, "/livez", seconds=300, env=env) as process:
        yield f"http://127.0.0.1:{port}", process


def body_of(api, messages, **fields):
    format = formats.named(api)
    body = formats.convert([formats.named("chat").read(message) for message in messages], format)
    body = {**fields, "model": APIS[api][1], "max_tokens": 1000, "tools": [format.tool(READ)], **body}
    return json.dumps(body, ensure_ascii=False).encode()


def connect(url):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=600)
    connection.prefix = parts.path
    return connection


def post(connection, path, body, headers=HEADERS):
    """The response with its `text`, and the seconds that it took but for the upstream's own."""
    started = time.perf_counter()
    connection.request("POST", connection.prefix + path, body, headers)
    response = connection.getresponse()
    response.text = response.read()
    assert response.status == 200, response.text
    return response, time.perf_counter() - started - float(response.getheader("x-held", 0))


def cpu_seconds(process):
    """The time that a process has spent on a core, which a busy machine distorts far less."""
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def in_turn(servers, requests):
    """For each proxy, the seconds that it added to each request, and its processor time.

    Each request goes to every server, in an order that rotates, so that a busy machine slows them all alike.
    """
    connections = {name: connect(url) for name, (url, _) in servers.items()}
    wall, cpu, order = {name: [] for name in servers}, {name: [] for name in servers}, list(servers)
    for path, body in requests:
        before = {name: cpu_seconds(process) for name, (_, process) in servers.items()}
        order.append(order.pop(0))
        for name in order:
            response, seconds = post(connections[name], path, body)
            assert response.getheader("x-ctxfold-notice") in (None, "thrashing"), response.getheaders()
            wall[name].append(seconds)
            time.sleep(0.002)  # for what a server does after it has answered
        for name, (_, process) in servers.items():
            cpu[name].append(cpu_seconds(process) - before[name])
    direct = sorted(wall.pop("direct"))[len(cpu["direct"]) // 2]
    return {name: ([seconds - direct for seconds in times], cpu[name]) for name, times in wall.items()}
