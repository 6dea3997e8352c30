"""Hidden rounds: whose they are, and what happens when they cannot be had."""

import pytest

from ctxfold import wrap
from ctxfold.relay.recall_rounds import LAST_RECALL, MOST_RECALL_ROUNDS
from tests.relay.agents import AGENTS, APIS
from tests.relay.harness import RECALL, Reader, chat, in_turn, long_chat, posts, proxy, read_file, secret
from tests.support.fake_provider import Call, Failure, FakeProvider, Reply

ASK = Call(RECALL, {"ref": "2"})
READ = Call("read", {"path": "a"})
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def agent_on(fake, api, stream=False, **settings):
    return AGENTS[api](wrap(AGENTS[api].connect(fake.url), budget=20_000, **settings), read_file, stream)


@both_ways
@pytest.mark.parametrize("api", APIS)
def test_a_model_that_only_recalls_is_stopped(api, stream):
    with FakeProvider(lambda asked: Reply("Again.", (ASK,))) as fake:
        agent = agent_on(fake, api, stream)
        assert agent.step() == []
    asked = posts(fake)
    assert len(asked) == MOST_RECALL_ROUNDS + 1
    assert [RECALL in each.tools for each in asked] == [True] * MOST_RECALL_ROUNDS + [False]
    assert [LAST_RECALL.strip() in each.last for each in asked[-3:]] == [False, True, True]
    assert fake.problems == []


@both_ways
@pytest.mark.parametrize("api", APIS)
def test_the_run_goes_on_when_the_hidden_rounds_are_gone(api, stream):
    with FakeProvider(Reader(20)) as fake:
        agent = agent_on(fake, api, stream)
        for _ in range(10):
            agent.step()
        agent.client.context.forget(owner="")
        assert [len(agent.step()) for _ in range(11)] == [1] * 10 + [0]
    if api != "responses":
        assert sum(asked.status != 200 for asked in posts(fake)) == (api == "anthropic")


@both_ways
@pytest.mark.parametrize("api", APIS)
def test_an_error_in_a_later_round_reaches_the_client(api, stream):
    with FakeProvider(in_turn(Reply("Looking.", (ASK,)), Failure(429, "Slow down."))) as fake:
        agent = agent_on(fake, api, stream)
        with pytest.raises(Exception, match="Slow down"):
            agent.step()


@pytest.mark.parametrize("api", APIS)
def test_recall_can_be_switched_off(api):
    with FakeProvider() as fake:
        agent_on(fake, api, recall=False).step()
    assert posts(fake)[0].tools == ["read"]


@pytest.mark.parametrize("fields", [{"tools": None}, {"n": 2}])
def test_recall_is_not_offered_where_it_cannot_work(fields):
    with FakeProvider() as fake, proxy(fake.url, budget=2_000) as url:
        chat(url, long_chat(**fields))
    assert "are folded" in posts(fake)[0].text
    assert RECALL.encode() not in posts(fake)[0].raw


def test_recall_joins_tools_that_are_declared_in_the_input():
    tools = {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "read"}]}
    with FakeProvider(in_turn(Reply(calls=(ASK,)))) as fake:
        client = wrap(AGENTS["responses"].connect(fake.url), budget=2_000)
        reply = client.responses.create(model="gpt-5", input=[tools, {"role": "user", "content": "Go."}])
    assert reply.output_text == "Done."
    assert [(asked.tools, "tools" in asked.body) for asked in posts(fake)] == [(["read", RECALL], False)] * 2


def test_a_client_with_its_own_recall_tool_answers_it_itself():
    body = long_chat(2, tools=[{"type": "function", "function": {"name": RECALL}}])
    with FakeProvider(in_turn(Reply(calls=(ASK,)))) as fake, proxy(fake.url, budget=2_000) as url:
        assert RECALL in chat(url, body).text
    assert posts(fake)[0].body == body


def test_the_client_sees_the_last_usage_and_the_headers_have_the_totals():
    with FakeProvider(in_turn(Reply(calls=(ASK,)))) as fake, proxy(fake.url, budget=2_000) as url:
        response = chat(url, long_chat())
    first, last = posts(fake)
    assert str(secret("0")) in last.last
    assert response.json()["usage"]["prompt_tokens"] == last.tokens
    assert int(response.headers["x-ctxfold-total-input"]) == first.tokens + last.tokens
    assert response.headers["x-ctxfold-recalls"] == "1"


def respelt(body):
    reply = body["messages"][-2]
    reply["content"] = [{"type": "text", "text": f" {reply['content']}\n"}]
    reply["tool_calls"][0]["function"]["arguments"] = '{"path":"a"}'
    reply["refusal"] = None
    del reply["reasoning_content"]


def with_other_arguments(body):
    body["messages"][-2]["tool_calls"][0]["function"]["arguments"] = '{"path": "edited"}'


def with_other_words(body):
    body["messages"][-2]["content"] = "Something else."


def with_other_past(body):
    body["messages"][2]["content"] = "[cleared]"


def with_other_earlier_arguments(body):
    body["messages"][1]["tool_calls"][0]["function"]["arguments"] = '{"path": "edited"}'


def with_a_system_prompt(body):
    body["messages"].insert(0, {"role": "system", "content": "You serve Bob."})


def with_other_tools(body):
    body["tools"][0]["function"]["description"] = "Reads Bob's files."


@pytest.mark.parametrize(
    ("edit", "key", "is_replayed"),
    [
        (respelt, "a", True),
        (with_other_arguments, "a", True),
        (with_other_words, "a", False),
        (with_other_past, "a", False),
        (with_other_earlier_arguments, "a", False),
        (with_a_system_prompt, "a", False),
        (with_other_tools, "a", False),
        (respelt, "b", False),
    ],
)
def test_hidden_rounds_belong_to_one_reply_in_one_history(edit, key, is_replayed):
    body = long_chat(2)
    model = in_turn(Reply("Looking.", (ASK,), "Hmm."), Reply("Found.", (READ,), "Aha."))
    with FakeProvider(model) as fake, proxy(fake.url, budget=20_000) as url:
        reply = chat(url, body, authorization="a").json()["choices"][0]["message"]
        assert reply["content"] == "Looking.\n\nFound."
        body["messages"] += [reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "ok"}]
        edit(body)
        assert chat(url, body, authorization=key).is_success
    _, before, after = posts(fake)
    if is_replayed:
        assert after.messages[:-2] == before.messages
        assert after.messages[-2]["content"] == "Found."
        assert ("edited" in after.text) == (edit is with_other_arguments)
    else:
        assert after.messages == body["messages"]


def test_hidden_rounds_do_not_shift_the_clients_refs():
    with FakeProvider(Reader(12)) as fake:
        agent = agent_on(fake, "chat")
        while agent.step():
            pass
    results = {ref: each["content"] for ref, each in enumerate(agent.history, 1) if "tool_call_id" in each}
    assert len(results) == 12
    assert {ref: agent.client.context.recall(ref) for ref in results} == results


SESSION = {"x_claude_code_session_id": "11111111-2222-4333-8444-555555555555"}


@pytest.mark.parametrize(
    ("first", "then", "is_found"),
    [
        (SESSION, SESSION, True),
        (SESSION, SESSION | {"x_claude_code_agent_id": "a1"}, False),
        (SESSION, SESSION | {"authorization": "Bearer other"}, False),
        ({"x_session_id": "the-gateways-one-session"}, {"x_session_id": "the-gateways-one-session"}, False),
    ],
)
def test_recall_reaches_back_past_the_clients_own_compaction(first, then, is_found):
    recalls = [Reply(calls=[Call(RECALL, each)]) for each in ({"pattern": "secret of 3 "}, {"ref": "a8"})]
    with FakeProvider(in_turn(Reply("Read."), *recalls)) as fake, proxy(fake.url, budget=2_000) as url:
        chat(url, long_chat(), **first)
        chat(url, long_chat(0, messages=[{"role": "user", "content": "Summary: all were read. Go on."}]), **then)
        answers = [each["content"] for each in posts(fake)[-1].body["messages"] if each["role"] == "tool"]
    assert ["#a8, from read 3" in answers[0], str(secret("3")) in answers[1]] == [is_found] * 2
