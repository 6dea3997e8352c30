"""The fake judges every other test, so it has tests of its own."""

import pytest

from tests.relay.agents import AGENTS, APIS
from tests.support.fake_provider import Call, FakeProvider, Reply, check, signed
from tests.support.fake_provider.cache import PromptCache

USER = {"role": "user", "content": "Go."}
CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "ok"}
MARKED = {"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}
ASK = {"role": "user", "parts": [{"text": "Go."}]}
STEP = {"role": "model", "parts": [{"functionCall": {"name": "f"}}]}
ANSWER = {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}]}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_the_sdks_accept_the_fake_and_it_accepts_them(api, stream):
    reply = Reply("Reading both files now.", (Call("read", {"path": "a"}), Call("read", {"path": "b"})), "Hmm.")
    with FakeProvider(lambda asked: reply) as fake:
        agent = AGENTS[api](AGENTS[api].connect(fake.url), lambda path: f"text of {path} " * 500, stream)
        assert [agent.step() for _ in range(3)] == [list(reply.calls)] * 3
    assert agent.said == reply.text
    assert agent.input_tokens == fake.asked[-1].tokens > fake.asked[-1].cached
    assert bool(fake.asked[-1].cached) == (api != "anthropic"), "that one caches only at a marker"


@pytest.mark.parametrize(
    ("size", "more", "pause", "is_hit"),
    [(99, 19, 299, True), (99, 20, 0, False), (99, 1, 301, False), (9, 1, 0, False)],
)
def test_the_cache_has_a_lookback_a_lifetime_and_a_least_size(size, more, pause, is_hit):
    def blocks(count):
        return [(str(at), size, {} if at == count - 1 else None) for at in range(count)]

    cache = PromptCache(iter([0, pause]).__next__)
    cache.charge(blocks(20), is_automatic=False)
    assert cache.charge(blocks(20 + more), is_automatic=False)[0] == 20 * size * is_hit


@pytest.mark.parametrize("api", APIS)
def test_a_request_past_the_window_is_refused(api):
    with FakeProvider(window=5) as fake, pytest.raises(Exception, match=r"context (length|window)|too long|exceeds"):
        AGENTS[api](AGENTS[api].connect(fake.url), str).step()


@pytest.mark.parametrize(
    ("api", "body", "template", "fragment"),
    [
        ("chat", {"messages": [USER, RESULT]}, None, "preceding"),
        ("chat", {"messages": [USER, CALL, USER]}, None, "did not have response"),
        ("chat", {"messages": [USER, {"role": "system", "content": "x"}]}, "qwen", "beginning"),
        ("chat", {"messages": [USER, CALL, RESULT, USER]}, "mistral", "after role 'tool'"),
        ("chat", {"messages": [USER, CALL, RESULT], "tools": [{}]}, "deepseek", "reasoning_content"),
        ("responses", {"input": [USER, {"type": "reasoning", "id": "r"}, USER]}, None, "following item"),
        ("responses", {"input": [{"type": "function_call_output", "call_id": "a"}]}, None, "No tool call"),
        ("anthropic", {"messages": [{"role": "user", "content": " "}]}, None, "non-whitespace"),
        ("anthropic", {"messages": [{"role": "user", "content": [MARKED] * 5}]}, None, "maximum of 4"),
        ("gemini", {"contents": [ASK, STEP, ASK]}, None, "must equal"),
        ("gemini", {"contents": [ASK, STEP, ANSWER], "model": "gemini-3-pro"}, None, "thought_signature"),
    ],
)
def test_broken_requests_are_named(api, body, template, fragment):
    assert fragment in check(api, body, template=template)[0]


@pytest.mark.parametrize(
    ("removed", "edited", "is_valid"),
    [((), None, True), ((1,), None, True), ((5,), None, True), ((3,), None, False), ((), 2, False), ((3, 5), 2, True)],
)
def test_thinking_is_bound_to_its_prefix(removed, edited, is_valid):
    messages = [dict(USER)]
    for n in range(3):
        blocks = [{"type": "thinking", "thinking": f"Thought {n}."}, {"type": "text", "text": "Yes."}]
        messages += [{"role": "assistant", "content": blocks}, dict(USER)]
    body = signed({"messages": messages})
    for position in removed:
        del body["messages"][position]["content"][0]
    if edited:
        body["messages"][edited]["content"] = "Stop."
    assert (check("anthropic", body) == []) == is_valid
