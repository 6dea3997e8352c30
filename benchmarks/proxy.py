"""Time the proxy: python benchmarks/proxy.py [--headroom PATH_TO_ITS_COMMAND] [--llama [API ...]]

These are wall times across several processes, so they need an otherwise idle machine. The upstream answers at once, and
each request goes to it directly and through each proxy in turn. `--llama` runs the llama.cpp conversation instead.
"""

import argparse
import asyncio
import math
import os
import re
import statistics
import tempfile
import time
from contextlib import ExitStack

import generated
from servers import APIS, EVENTS, body_of, connect, ctxfold, headroom, in_turn, post, serve, upstream
from timing import header, row

from tests.relay import long_talk
from tests.support.llama import llama_server

SIZE, WARM_UP, REQUESTS = 400_000, 5, 40
FOLDING, ROOMY = 32_000, 500_000  # budgets


def growing(api, language):
    """The requests of one conversation, each a step longer than the last, with the middle one of about `SIZE` bytes."""
    messages = list(generated.tool_loop(2_000, language, seed=len(api)))
    middle = next(end for end in range(2 * REQUESTS, 2_000, 2) if len(body_of(api, messages[:end])) >= SIZE)
    return [body_of(api, messages[:end]) for end in range(middle - REQUESTS - 2 * WARM_UP, middle + REQUESTS, 2)]


def latency(servers):
    print(f"Added to a request of {SIZE // 1000} KB, over {REQUESTS} requests.")
    header("API", "Language", "Proxy", "Median", "90th percentile", "Median CPU")
    for api, language in [("chat", "English"), ("anthropic", "English"), ("chat", "Chinese")]:
        for name, (added, cpu) in in_turn(servers, [(APIS[api][0], body) for body in growing(api, language)]).items():
            deciles = statistics.quantiles(added[WARM_UP:], n=10)
            row(api, language, name, deciles[4], deciles[8], statistics.median(cpu[WARM_UP:]))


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
    _, took = await asyncio.to_thread(post, connect(url), APIS["chat"][0], huge)
    during = lateness(await others, started, started + took)
    print(f"20 streams, while a new history of {len(huge) / 1e6:.1f} MB is folded in {took:.2f} s: {during}")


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
            servers[name] = stack.enter_context(ctxfold(url, budget, folder))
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
