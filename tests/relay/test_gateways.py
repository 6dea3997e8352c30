"""One reply, split into a stream in each of the ways that gateways are known to."""

import json
import random
from itertools import pairwise

import pytest

from ctxfold.relay.routes import APIS
from tests.relay.harness import RECALL, chat, in_turn, long_chat, posts, proxy, relayed, secret, sse
from tests.support.fake_provider import FakeProvider, Reply

OURS, THEIRS = (RECALL, '{"ref": "2"}'), ("read", '{"path": "a}"}')


def cut(rng, text):
    ends = sorted({0, len(text), *rng.choices(range(len(text)), k=3)})
    return [text[start:end] for start, end in pairwise(ends)]


def usual(rng, index, name, arguments):
    head = {"index": index, "id": f"id{index}", "type": "function", "function": {"name": name, "arguments": ""}}
    return [head, *({"index": index, "function": {"arguments": piece}} for piece in cut(rng, arguments))]


def named(piece, name):
    return {**piece, "function": {**piece["function"], "name": name}}


def saying(piece, arguments):
    return {**piece, "function": {**piece["function"], "arguments": arguments}}


def without(piece, key):
    return {name: value for name, value in piece.items() if name != key}


SPLITS = {
    "usual": lambda pieces, name, text: pieces,
    "name in each": lambda pieces, name, text: [named(each, name) for each in pieces],
    "name and id in each": lambda pieces, name, text: [pieces[0] | named(each, name) for each in pieces],
    "blanks in each": lambda pieces, name, text: [pieces[0], *({**named(each, ""), "id": ""} for each in pieces[1:])],
    "nulls in each": lambda pieces, name, text: [
        pieces[0],
        *({**named(each, None), "id": None} for each in pieces[1:]),
    ],
    "name last": lambda pieces, name, text: [named(pieces[0], ""), *pieces[1:-1], named(pieces[-1], name)],
    "new id in each": lambda pieces, name, text: [{"id": f"other{n}", **each} for n, each in enumerate(pieces)],
    "one index": lambda pieces, name, text: [{**each, "index": 0} for each in pieces],
    "no index": lambda pieces, name, text: [without(each, "index") for each in pieces],
    "index at first": lambda pieces, name, text: [pieces[0], *(without(each, "index") for each in pieces[1:])],
    "new index in each": lambda pieces, name, text: [{**e, "index": 9 * e["index"] + n} for n, e in enumerate(pieces)],
    "whole, no id or index": lambda pieces, name, text: [{"id": "", "function": {"name": name, "arguments": text}}],
    "all again at the end": lambda pieces, name, text: [*pieces, saying(pieces[0], text)],
    "empty object first": lambda pieces, name, text: [saying(pieces[0], "{}"), *pieces[1:]],
}


def chunks(deltas, reason="tool_calls"):
    choices = [*({"delta": delta} for delta in deltas), *([{"delta": {}, "finish_reason": reason}] if reason else [])]
    return [{"choices": [choice]} for choice in choices]


def said(stream):
    return APIS["chat"].said(stream.reply, {})[0]


@pytest.mark.parametrize("split", SPLITS)
def test_calls_are_read_and_ours_hidden_however_they_are_split(split):
    for seed in range(30):
        rng = random.Random(seed)
        calls = rng.choices([OURS, THEIRS], k=rng.randint(1, 3))
        pieces = [piece for n, call in enumerate(calls) for piece in SPLITS[split](usual(rng, n, *call), *call)]
        shown, stream = relayed("chat", *chunks({"tool_calls": [piece]} for piece in pieces))
        read = said(stream)["tool_calls"]
        assert [(call["function"]["name"], call["function"]["arguments"]) for call in read] == calls
        assert len({call["id"] for call in read}) == len(calls)
        seen = [piece for event in shown for piece in event["choices"][0]["delta"].get("tool_calls", [])]
        assert {piece["index"] for piece in seen} == set(range(calls.count(THEIRS)))
        assert RECALL not in json.dumps(shown) and stream.continues == (THEIRS not in calls)


TEXT, SEALED = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0}
THINKING = {"type": "thinking"}


@pytest.mark.parametrize(
    ("field", "pieces", "whole"),
    [
        (
            "reasoning_details",
            [[TEXT | {"text": "a"}], [TEXT | {"text": "b"}], [TEXT | {"signature": "S"}], [TEXT | {"text": "c"}]],
            [TEXT | {"text": "ab", "signature": "S"}, TEXT | {"text": "c"}],
        ),
        (
            "reasoning_details",
            [[SEALED | {"data": "x"}], [SEALED | {"data": "y"}]],
            [SEALED | {"data": "x"}, SEALED | {"data": "y"}],
        ),
        (
            "thinking_blocks",
            [[THINKING | {"thinking": text, "signature": seal}] for text, seal in [("a", ""), ("b", ""), ("ab", "S")]],
            [THINKING | {"thinking": "ab", "signature": "S"}],
        ),
        (
            "content",
            ["", *([THINKING | {"thinking": [{"type": "text", "text": text}]}] for text in "ab"), "c", "", "d"],
            [THINKING | {"thinking": [{"type": "text", "text": "ab"}]}, {"type": "text", "text": "cd"}],
        ),
    ],
)
def test_reasoning_goes_back_in_whole_blocks(field, pieces, whole):
    events = chunks([{field: piece} for piece in pieces], "stop")
    shown, stream = relayed("chat", *events)
    assert (said(stream)[field], shown) == (whole, events)


@pytest.mark.parametrize(("reason", "arguments"), [(None, OURS[1]), ("stop", OURS[1]), ("length", '{"ref": "')])
def test_a_recall_is_answered_however_its_stream_ends(reason, arguments):
    deltas = [{"tool_calls": [piece]} for piece in usual(random.Random(0), 0, RECALL, arguments)]
    first = sse(*chunks(deltas, reason)) + b"data: [DONE]\n\n"
    with FakeProvider(in_turn(Reply())) as fake, proxy(fake.url, budget=9_000) as url:
        fake.rewrite = lambda frames: [first] if len(posts(fake)) == 1 else frames
        text = chat(url, long_chat(1, stream=True)).text
    *_, call, answer = posts(fake)[1].messages
    assert "Done." in text and text.count("[DONE]") == 1
    assert isinstance(json.loads(call["tool_calls"][0]["function"]["arguments"]), dict)
    assert (str(secret("0")) in answer["content"]) == (reason != "length")


def test_anthropics_blocks_may_share_an_index_and_end_without_a_reason():
    blocks = [{"type": "text", "text": "Hm."}, {"type": "tool_use", "id": "a", "name": RECALL, "input": {"ref": "2"}}]
    events = [{"type": "message_start", "message": {}}]
    for block in blocks:
        events += [{"type": f"content_block_{end}", "index": 0, "content_block": block} for end in ("start", "stop")]
    shown, stream = relayed("anthropic", *events, {"type": "message_stop"})
    assert (shown, stream.reply["content"], stream.continues) == (events[:3], blocks, True)


def test_items_may_share_an_index_and_be_whole_only_at_the_end():
    words, call = {"type": "message", "id": "m"}, {"type": "function_call", "id": "f", "name": RECALL}
    steps = [("added", words), ("done", words), ("added", call)]
    events = [{"type": f"response.output_item.{step}", "output_index": 0, "item": item} for step, item in steps]
    output = [words, call | {"call_id": "c", "arguments": "{}"}]
    shown, stream = relayed("responses", *events, {"type": "response.completed", "response": {"output": output}})
    assert (shown, stream.reply["output"], stream.continues) == (events[:2], output, True)
