"""Time the proxy: python benchmarks/proxy.py [--headroom PATH_TO_ITS_COMMAND] [--llama [API ...]]

These are wall times across several processes, so they need an otherwise idle machine. The upstream answers at once, and
each request goes to it directly and through each proxy in turn. `--llama` runs the llama.cpp conversation instead.
"""

import argparse
import asyncio
import http.client
import json
import math
import multiprocessing
import os
import re
import socket
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import generated
import peers  # noqa: F401  # switches off the peers' use of the network

from ctxfold import formats
from ctxfold.messages import Tool
from tests.relay import long_talk
from tests.relay.harness import serve
from tests.support.fake_provider import Reply, replies
from tests.support.llama import free_port, llama_server, running

SIZE, WARM_UP, REQUESTS = 400_000, 5, 40
FOLDING, ROOMY = 32_000, 500_000  # budgets
EVENTS, PAUSE = 100, 0.05  # of a stream
APIS = {"chat": ("/v1/chat/completions", "gpt-4.1"), "anthropic": ("/v1/messages", "claude-opus-5")}
HEADERS = {"content-type": "application/json", "authorization": "Bearer none", "anthropic-version": "2023-06-01"}
READ = {"name": "read", "description": "Read a file.", "parameters": {"type": "object"}}


async def answer(reader, writer):
    """An upstream that spends as little as it can. Each event of a stream says when it was sent."""
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := (await reader.readuntil(b"\r\n\r\n")).lower():
            length = re.search(rb"content-length: (\d+)", head)
            body = await reader.readexactly(int(length[1]) if length else 0)
            if re.search(rb'"stream": ?true', body[:100]):
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")
                for _ in range(EVENTS):
                    writer.write(b'data: {"choices":[{"delta":{"content":"sent at %f"}}]}\n\n' % time.monotonic())
                    await asyncio.sleep(PAUSE)
                writer.write(b'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n')
                break
            api = "anthropic" if b"/v1/messages" in head else "chat"
            whole = replies.WHOLE[api](
                {"model": APIS[api][1]}, Reply("Done."), replies.Usage(len(body) // 4 + 1, 0, 2), "1"
            )
            data = json.dumps(whole).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(data), data)
            )
    writer.close()


def run_upstream(listener):
    async def forever():
        await (await asyncio.start_server(answer, sock=listener, backlog=1024, limit=2**22)).serve_forever()

    asyncio.run(forever())


@contextmanager
def upstream():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        process = multiprocessing.Process(target=run_upstream, args=(listener,), daemon=True)
        process.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", process
        process.kill()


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
    body = {**fields, "model": APIS[api][1], "max_tokens": 1000, "tools": [format.tool(Tool(**READ))], **body}
    return json.dumps(body, ensure_ascii=False).encode()


def growing(api, language):
    """The requests of one conversation, each a step longer than the last, with the middle one of about `SIZE` bytes."""
    messages = list(generated.tool_loop(2_000, language, seed=len(api)))
    middle = next(end for end in range(2 * REQUESTS, 2_000, 2) if len(body_of(api, messages[:end])) >= SIZE)
    return [body_of(api, messages[:end]) for end in range(middle - REQUESTS - 2 * WARM_UP, middle + REQUESTS, 2)]


def connect(url):
    return http.client.HTTPConnection(url.removeprefix("http://"), timeout=300)


def timed(connection, path, body):
    started = time.perf_counter()
    connection.request("POST", path, body, HEADERS)
    response = connection.getresponse()
    text = response.read()
    assert response.status == 200 and not response.getheader("x-ctxfold-notice"), (text, response.getheaders())
    return (time.perf_counter() - started) * 1000


def cpu_ms(process):
    """The time that a process has spent on a core, which a busy machine distorts far less."""
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e6


def latency(servers):
    print(f"Added to a request of {SIZE // 1000} KB, in ms: median (90th percentile; median CPU) of {REQUESTS}")
    for api, language in [("chat", "English"), ("anthropic", "English"), ("chat", "Chinese")]:
        connections = {name: connect(url) for name, (url, _) in servers.items()}
        wall, cpu = {name: [] for name in servers}, {name: [] for name in servers}
        for body in growing(api, language):
            for name, (_, process) in servers.items():
                before = cpu_ms(process)
                wall[name].append(timed(connections[name], APIS[api][0], body))
                time.sleep(0.02)  # for what a server does after it has answered
                cpu[name].append(cpu_ms(process) - before)
        direct = statistics.median(wall.pop("direct")[WARM_UP:])
        for name, times in wall.items():
            deciles, spent = statistics.quantiles(times[WARM_UP:], n=10), statistics.median(cpu[name][WARM_UP:])
            print(
                f"  {api:<10}{language:<9}{name:<22}{deciles[4] - direct:7.1f} ({deciles[8] - direct:.1f}; {spent:.1f})"
            )


async def stream(url, body):
    """When each event of one stream arrived, and how late."""
    reader, writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: %d\r\n\r\n"
    writer.write(head % len(body) + body)
    events, is_done = [], False
    async for line in reader:
        is_done |= b"[DONE]" in line
        if sent := re.search(rb"sent at ([\d.]+)", line):
            events.append((time.monotonic(), (time.monotonic() - float(sent[1])) * 1000))
    writer.close()
    return events if is_done and len(events) == EVENTS else None


def streams(url, count):
    bodies = [body_of("chat", list(generated.tool_loop(10, seed=seed)), stream=True) for seed in range(count)]
    return asyncio.gather(*(stream(url, body) for body in bodies))


def lateness(results, since=0, until=math.inf):
    late = sorted(ms for events in results if events for at, ms in events if since <= at <= until)
    median, high = late[len(late) // 2], late[len(late) * 99 // 100]
    return f"events late by {median:.1f} ms (median), {high:.1f} (99%), {late[-1]:.1f} (worst)"


async def concurrency(url):
    results = await streams(url, 200)
    print(f"200 streams at once: {results.count(None)} errors; {lateness(results)}")
    print(f"20 streams: {lateness(await streams(url, 20))}")
    huge = body_of("chat", list(generated.tool_loop(3_000, seed=99)))
    others = streams(url, 20)
    await asyncio.sleep(1)
    started = time.monotonic()
    took = await asyncio.to_thread(timed, connect(url), APIS["chat"][0], huge)
    during = lateness(await others, started, started + took / 1000)
    print(f"20 streams, while a new history of {len(huge) / 1e6:.1f} MB is folded in {took:.0f} ms: {during}")


def llama(apis):
    with llama_server(long_talk.WINDOW) as direct, serve(direct, "--store", ":memory:") as (url, _):
        for api in apis:
            print(f"{api}: {long_talk.hold(url, api, turns_a_request=1)}", flush=True)


def main(headroom_command):
    print(f"Load average at the start: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        servers = {"direct": stack.enter_context(upstream())}
        url = servers["direct"][0]
        for name, budget in [("ctxfold, folding", FOLDING), ("ctxfold, all fits", ROOMY)]:
            servers[name] = stack.enter_context(serve(url, "--budget", budget, "--store", f"{folder}/{budget}.db"))
        if headroom_command:
            servers["Headroom"] = stack.enter_context(headroom(headroom_command, url, folder))
        latency(servers)
        asyncio.run(concurrency(servers["ctxfold, folding"][0]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--headroom", help="the `headroom` command, from pip install 'headroom-ai[proxy]==0.42.*'")
    parser.add_argument("--llama", nargs="*", choices=long_talk.APIS, help="on these APIs, or all three")
    arguments = parser.parse_args()
    main(arguments.headroom) if arguments.llama is None else llama(arguments.llama or long_talk.APIS)
