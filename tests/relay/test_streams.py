"""Streams as real servers write them, which is not always as the fake does."""

import random

import pytest

from ctxfold.relay.routes import APIS
from ctxfold.relay.sse import Frames, event_in
from ctxfold.relay.stream import Stream
from tests.fuzz.streams import fuzz
from tests.relay.harness import RECALL, chat, http, long_chat, posts, proxy, relayed, sse
from tests.support.fake_provider import FakeProvider


def calls_in_chat(*pieces):
    chunks = [{"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]
    shown, _ = relayed("chat", *chunks, {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})
    return [call for event in shown for call in event["choices"][0]["delta"].get("tool_calls", [])]


def test_seeded_fuzzing():
    fuzz(range(12))


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_frames_do_not_depend_on_chunks(newline):
    whole = [(b"event: a\ndata: {}\n\n: ping %d\n\n" % n).replace(b"\n", newline) for n in range(20)]
    data, rng, frames, found = b"".join(whole), random.Random(0), Frames(), []
    while data:
        size = rng.randint(1, 5)
        found, data = found + frames.feed(data[:size]), data[size:]
    assert b"".join(found) + frames.rest == b"".join(whole)
    assert [event_in(frame) for frame in found[:-1]] == ([{}, None] * 20)[: len(found) - 1] and len(found) >= 39


def test_a_name_that_arrives_in_pieces_is_still_hidden():
    assert calls_in_chat(
        {"index": 0, "id": "a", "function": {"name": "ctx"}},
        {"index": 0, "function": {"name": "fold_recall", "arguments": "{}"}},
        {"index": 1, "id": "b", "function": {"name": "ctx"}},
    ) == [{"index": 0, "id": "b", "function": {"name": "ctx"}}]


def test_calls_without_indexes_are_told_apart_by_their_ids():
    ours, theirs = ({"id": name, "function": {"name": name, "arguments": "{}"}} for name in (RECALL, "read"))
    assert calls_in_chat(ours, theirs) == [{**theirs, "index": 0}]


def test_one_choice_that_has_ended_does_not_hold_up_another():
    stream = Stream(APIS["chat"], None)
    stream.begin(may_continue=False)
    chunks = [
        {"index": 0},
        {"index": 1},
        {"index": 0, "finish_reason": "stop"},
        {"index": 1, "delta": {"content": "x"}},
    ]
    data = sse(*({"choices": [chunk]} for chunk in chunks))
    assert stream.feed(data) == data


def test_a_hidden_round_keeps_the_input_of_a_server_tool():
    block = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    _, stream = relayed(
        "anthropic",
        {"type": "message_start", "message": {}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": '{"q":'}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "1}"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    )
    assert stream.reply["content"] == [{**block, "input": {"q": 1}}]


def test_items_without_indexes_are_hidden_by_their_ids():
    call = {"type": "function_call", "id": "f", "call_id": "c", "name": RECALL}
    shown, stream = relayed(
        "responses",
        {"type": "response.output_item.added", "item": call},
        {"type": "response.function_call_arguments.delta", "item_id": "f", "delta": "{}"},
        {"type": "response.completed", "response": {"output": [call]}},
    )
    assert (shown, stream.continues) == ([], True)


def test_an_overflow_inside_a_stream_is_retried_before_the_client_sees_anything():
    refusal = sse(
        {"type": "response.created", "response": {"id": "refused"}},
        {"type": "error", "error": {"code": "context_length_exceeded", "message": "Too long."}},
    )
    turns = [{"role": role, "content": f"RecallRounds {n}. " * 40} for n, role in enumerate(["user", "assistant"] * 10)]
    with FakeProvider() as fake, proxy(fake.url, budget=50_000) as url:
        fake.rewrite = lambda frames: [refusal] if len(posts(fake)) == 1 else frames
        response = http.post(f"{url}/v1/responses", json={"model": "gpt-5", "input": turns[:-1], "stream": True})
    assert "response.completed" in response.text and "refused" not in response.text
    assert posts(fake)[1].tokens < posts(fake)[0].tokens


def test_any_other_error_inside_a_stream_arrives_as_it_was():
    error = sse({"error": {"message": "Overloaded."}})
    with FakeProvider() as fake, proxy(fake.url, budget=2_000) as url:
        fake.rewrite = lambda frames: [error]
        assert chat(url, long_chat(stream=True)).content == error


@pytest.mark.parametrize(("tokens", "counts"), [(5, [15, 20, 30]), (-15, [0, 15, 30]), (-99, [0, 0, 0])])
def test_a_changed_usage_never_goes_below_zero(tokens, counts):
    usage = {"cache_read_input_tokens": 10, "cache_creation_input_tokens": 20, "input_tokens": 30}
    APIS["anthropic"].add_cached({"usage": usage}, tokens)
    assert list(usage.values()) == counts
    APIS["chat"].add_cached({"usage": (usage := {"prompt_tokens": 10})}, tokens)
    assert usage == {"prompt_tokens": counts[0]}
