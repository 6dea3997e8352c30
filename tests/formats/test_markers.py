import copy
import json
import random

import pytest

from ctxfold import formats
from ctxfold.messages import Message
from tests.support.fake_provider import check

SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
anthropic = formats.named("anthropic")


def history(length):
    return [{"role": ("user", "assistant")[index % 2], "content": f"turn {index}"} for index in range(length)]


def marked(message, value=SHORT, key="cache_control", text_type="text"):
    return {**message, "content": [{"type": text_type, "text": message["content"], key: value}]}


def folded(api, messages, rewrite_end=False):
    """A view whose log ends at index 2."""
    ours = [api.write(Message.of_text("assistant", "OK.")), api.write(Message.of_text("user", "the log"))]
    return [messages[0], *ours, *messages[-4:-1], api.write(api.read(messages[-1])) if rewrite_end else messages[-1]]


def places(view, key="cache_control"):
    return [index for index, message in enumerate(view) if key in json.dumps(message)]


def test_nothing_is_added_for_a_caller_without_markers_or_without_a_fold():
    messages = history(9)
    view = folded(anthropic, messages)
    assert anthropic.carry_markers(anthropic.unpack({"messages": messages}), view, [2]) is view
    messages[0] = marked(messages[0])
    assert anthropic.carry_markers(anthropic.unpack({"messages": messages}), messages, []) is messages


@pytest.mark.parametrize(
    ("name", "key", "value", "text_type"),
    [
        ("anthropic", "cache_control", SHORT, "text"),
        ("chat", "cache_control", SHORT, "text"),
        ("chat", "prompt_cache_breakpoint", {"mode": "explicit"}, "text"),
        ("responses", "prompt_cache_breakpoint", {"mode": "explicit"}, "input_text"),
    ],
)
def test_the_log_and_the_end_are_marked(name, key, value, text_type):
    api, messages = formats.named(name), history(9)
    messages[-1] = marked(messages[-1], value, key, text_type)
    view = folded(api, messages, rewrite_end=True)
    assert places(view, key) == []
    carried = api.carry_markers(api.unpack(api.body(messages)), view, [2])
    assert places(carried, key) == [2, 6]
    assert carried[2] == marked(view[2], value, key, text_type)
    assert list(map(api.identity, carried)) == list(map(api.identity, view))


def test_a_responses_result_takes_the_marker_on_its_output():
    api, marker = formats.named("responses"), {"prompt_cache_breakpoint": {"mode": "explicit"}}
    end = {"role": "user", "content": [{"type": "input_text", "text": "Hi", **marker}]}
    log = {"type": "function_call_output", "call_id": "a", "output": "the log"}
    carried = api.carry_markers(api.unpack({"input": [end]}), [log, end], [0])
    assert carried[0]["output"] == [{"type": "input_text", "text": "the log", **marker}]


def test_the_end_marker_moves_when_all_four_are_taken():
    messages = [marked(message) if index in (0, 6, 7, 8) else message for index, message in enumerate(history(9))]
    view = [*messages, {"role": "user", "content": "An added note."}]
    assert places(anthropic.carry_markers(anthropic.unpack({"messages": messages}), view, [])) == [0, 6, 7, 9]


def test_our_marker_in_a_view_that_was_fed_back_gives_way():
    messages = [marked(message) if index in (0, 2, 6, 7, 8) else message for index, message in enumerate(history(9))]
    assert places(anthropic.carry_markers(anthropic.unpack({"messages": messages}), messages, [2])) == [0, 6, 7, 8]


@pytest.mark.parametrize("seed", range(100))
def test_any_valid_use_of_markers_stays_valid(seed):
    rng, messages = random.Random(seed), history(9)
    body = {"tools": [{"name": "ls"}], "system": [{"type": "text", "text": "Be brief."}], "messages": messages}
    chosen, long_ones = sorted(rng.sample(range(-2, 10), rng.randint(1, 4))), rng.randint(0, 4)
    for order, place in enumerate(chosen):
        value = LONG if order < long_ones else SHORT
        if 0 <= place < 9:
            messages[place] = marked(messages[place], value)
        else:
            {-2: body["tools"][0], -1: body["system"][0], 9: body}[place]["cache_control"] = value
    before, request = copy.deepcopy(body), anthropic.unpack(body)
    view = anthropic.carry_markers(request, folded(anthropic, messages, rng.random() < 0.5), [2])
    assert check("anthropic", body) == check("anthropic", anthropic.pack(request, view)) == []
    assert (6 in places(view)) == (8 in chosen)
    assert body == before
