"""A conversation ten times as long as llama.cpp's window, held with the official SDKs."""

import random
from dataclasses import dataclass

from ctxfold import count_tokens
from ctxfold.formats import read_usage
from tests.relay.agents import AGENTS
from tests.relay.harness import WORDS
from tests.support.llama import MODEL

APIS = ["chat", "responses", "anthropic"]
WINDOW, OUTPUT = 2_048, 8


@dataclass
class Totals:
    requests: int = 0
    history: int = 0
    largest: int = 0
    input: int = 0
    cached: int = 0


def ask(client, api, messages, stream=False):
    """The reply's text and usage."""
    if api == "chat":
        options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        reply = client.chat.completions.create(model=MODEL, messages=messages, max_tokens=OUTPUT, **options)
        if not stream:
            return reply.choices[0].message.content, reply.usage
        chunks = list(reply)
        return "".join(each.delta.content or "" for chunk in chunks for each in chunk.choices), chunks[-1].usage
    if api == "responses":
        reply = client.responses.create(model=MODEL, input=messages, max_output_tokens=OUTPUT, stream=stream)
        reply = list(reply)[-1].response if stream else reply
        return reply.output_text, reply.usage
    if stream:
        with client.messages.stream(model=MODEL, messages=messages, max_tokens=OUTPUT) as events:
            reply = events.get_final_message()
    else:
        reply = client.messages.create(model=MODEL, messages=messages, max_tokens=OUTPUT)
    return "".join(block.text for block in reply.content), reply.usage


def hold(url, api, turns_a_request):
    """The model answers the last two of every `turns_a_request` turns, and every other request is streamed."""
    client, rng, messages, totals = AGENTS[api].connect(url), random.Random(api), [], Totals()
    while totals.history < 10 * WINDOW:
        turn = len(messages) // 2
        notes = [f"Note {turn}.{line}: the {' and the '.join(rng.sample(WORDS, 3))} passed." for line in range(10)]
        messages.append({"role": "user", "content": " ".join(notes)})
        totals.history += count_tokens(messages[-1]["content"])
        text = ""
        if totals.history >= 10 * WINDOW or (turn + 2) % turns_a_request < 2:
            text, usage = ask(client, api, messages, stream=bool(totals.requests % 2))
            usage = read_usage(usage)
            totals.requests += 1
            totals.largest = max(totals.largest, usage.input)
            totals.input += usage.input
            totals.cached += usage.cache_read
        kind = {"type": "message"} if api == "responses" else {}  # llama.cpp requires it
        messages.append({**kind, "role": "assistant", "content": text.strip() or "Noted."})
    return totals
