"""A request that works without our tool works with it, and its caller gets what it asked for."""

import json

import pydantic
import pytest

from ctxfold import wrap
from ctxfold.relay.recall_rounds import MOST_RECALL_ROUNDS
from tests.relay.agents import AGENTS, APIS
from tests.relay.harness import RECALL, chat, in_turn, long_chat, posts, proxy, read_file, secret
from tests.support.fake_provider import Call, Failure, FakeProvider, Reply

ASK = Call(RECALL, {"ref": "0"})
READ = Call("read", {"path": "a"})
SCHEMA = {"type": "object", "properties": {"cause": {"type": "string"}}}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def agent_with(fake, api, stream=False, **fields):
    """An agent whose requests have these fields too."""

    class Agent(AGENTS[api]):
        @property
        def request(self):
            request = super().request
            return request | ({"config": request["config"] | fields} if api == "gemini" else fields)

    return Agent(wrap(AGENTS[api].connect(fake.url), budget=60_000), read_file, stream)


def functions(count, **fields):
    return [{"type": "function", "function": {"name": f"tool{n}", **fields}} for n in range(count)]


@pytest.mark.parametrize(("api", "most"), [("chat", 128), ("gemini", 512)])
def test_the_last_place_for_a_tool_is_the_clients(api, most):
    with FakeProvider() as fake:
        for count in (most - 1, most):
            declared = [{"function_declarations": [each["function"] for each in functions(count)]}]
            agent_with(fake, api, tools=functions(count) if api == "chat" else declared).step()
    assert [(len(asked.tools), asked.status) for asked in posts(fake)] == [(most, 200)] * 2


@pytest.mark.parametrize("strict", [True, False])
def test_ours_is_as_strict_as_the_others(strict):
    filled = Call(RECALL, {"ref": "2", "lines": "", "pattern": "", "query": "", "offset": 0})
    body = long_chat(1, tools=functions(2, strict=strict))
    body["messages"][1]["reasoning_content"] = ""
    with FakeProvider(in_turn(Reply("", (filled,), "Hm.")), template="deepseek") as fake:
        wrap(AGENTS["chat"].connect(fake.url), budget=9_000).chat.completions.create(**body)
    assert fake.problems == [] and str(secret("0")) in posts(fake)[1].last


@both_ways
@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("chat", {"tool_choice": "required", "parallel_tool_calls": False}),
        ("responses", {"tool_choice": "required"}),
        ("anthropic", {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}}),
        (
            "gemini",
            {"tool_config": {"function_calling_config": {"mode": "ANY"}, "retrieval_config": {"language_code": "de"}}},
        ),
    ],
)
def test_a_model_that_will_not_stop_recalling_still_gets_the_clients_choice(api, fields, stream):
    with FakeProvider(lambda asked: Reply(calls=(ASK if RECALL in asked.tools else READ,))) as fake:
        agent = agent_with(fake, api, stream, **fields)
        assert [agent.step(), agent.step()] == [[READ]] * 2
    assert len({json.dumps(asked.body.get("tool_choice") or asked.body["toolConfig"]) for asked in posts(fake)}) == 1
    assert (len(posts(fake)), fake.problems) == (2 * (MOST_RECALL_ROUNDS + 1), [])


def test_signed_thinking_survives_the_loss_of_our_tool():
    with FakeProvider(lambda asked: Reply("", (ASK if RECALL in asked.tools else READ,), "Hm.")) as fake:
        agent = agent_with(fake, "anthropic")
        assert [agent.step(), agent.step()] == [[READ]] * 2


@both_ways
@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("chat", {"response_format": {"type": "json_object"}}),
        ("responses", {"text": {"format": {"type": "json_schema", "name": "a", "schema": SCHEMA}}}),
        ("anthropic", {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}),
        ("gemini", {"response_mime_type": "application/json", "response_json_schema": SCHEMA}),
    ],
)
def test_structured_output_is_the_last_rounds_alone(api, fields, stream):
    model = in_turn(Reply('{"cause": "a guess"}', (ASK,), "Hm."), Reply('{"cause": "disk"}', (), "Aha."))
    with FakeProvider(model) as fake:
        agent = agent_with(fake, api, stream, **fields)
        agent.step()
        assert json.loads(agent.said) == {"cause": "disk"}
        agent.history.append(agent.user("Go on."))
        agent.step()
    _, hidden, later = posts(fake)
    assert later.messages[: len(hidden.messages)] == hidden.messages and fake.problems == []


def test_the_sdk_can_parse_it():
    class Answer(pydantic.BaseModel):
        cause: str

    with FakeProvider(in_turn(Reply("Let me look.", (ASK,)), Reply('{"cause": "disk"}'))) as fake:
        agent = agent_with(fake, "chat")
        reply = agent.client.chat.completions.parse(**agent.request, response_format=Answer)
    assert reply.choices[0].message.parsed == Answer(cause="disk")


@pytest.mark.parametrize(("api", "flags"), [("anthropic", {}), ("chat", {"prefix": True}), ("chat", {"partial": True})])
def test_a_prefilled_reply_is_not_interrupted(api, flags):
    with FakeProvider() as fake:
        fake.answer = lambda asked: Failure(418, "Seen.")
        agent = agent_with(fake, api)
        agent.history.append({"role": "assistant", "content": "{", **flags})
        with pytest.raises(Exception, match="Seen"):
            agent.step()
    assert posts(fake)[0].tools == ["read"]


def test_a_server_with_a_limit_of_its_own_gets_the_request_as_it_was():
    def model(asked):
        return Failure(400, "Maximum tools limit reached.") if len(asked.tools) > 20 else Reply("Done.")

    body = long_chat(1, tools=functions(20))
    with FakeProvider(model) as fake, proxy(fake.url, budget=9_000) as url:
        response = chat(url, body)
    assert (response.status_code, response.headers["x-ctxfold-notice"]) == (200, "recall-withdrawn")
    assert posts(fake)[1].body == body


@pytest.mark.parametrize(("message", "tries"), [("Unknown parameter: 'colour'.", 1), ("Invalid 'tools[0]'.", 2)])
def test_a_request_that_is_bad_anyway_gets_its_own_error(message, tries):
    with FakeProvider(lambda asked: Failure(400, message)) as fake, proxy(fake.url, budget=9_000) as url:
        assert chat(url, long_chat(1)).json()["error"]["message"] == message
    assert len(posts(fake)) == tries


@both_ways
@pytest.mark.parametrize("api", APIS)
def test_a_hidden_round_that_is_refused_is_given_up(api, stream):
    with FakeProvider(in_turn(Reply("Looking.", (ASK,)), Failure(400, "No."), Reply(calls=(READ,)))) as fake:
        agent = agent_with(fake, api, stream)
        assert [agent.step(), agent.step()] == [[READ], []]
    assert RECALL.encode() not in posts(fake)[2].raw and fake.problems == []


@both_ways
@pytest.mark.parametrize("last", [(READ,), (ASK, READ)], ids=["theirs", "both"])
def test_a_history_on_the_server_goes_on_from_the_last_round(last, stream):
    with FakeProvider(in_turn(Reply(calls=(ASK,)), Reply(calls=last))) as fake:
        agent = agent_with(fake, "responses")
        responses, request = agent.client.responses, agent.request | {"store": True}
        reply = list(responses.create(**request, stream=True))[-1].response if stream else responses.create(**request)
        [call] = reply.output
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "ok"}
        responses.create(**request | {"input": [result], "previous_response_id": reply.id})
    round, sent = call.call_id.split("_")[1], posts(fake)[-1].body
    assert sent["previous_response_id"] == f"resp_{round}"
    assert [item["call_id"] for item in sent["input"]] == [f"call_{round}_{n}" for n in range(len(last))]


def test_a_later_round_runs_in_the_same_container():
    with FakeProvider(in_turn(Reply(calls=(ASK,)))) as fake:
        fake.rewrite = lambda frames: [json.dumps(json.loads(frames[0]) | {"container": {"id": "box"}}).encode()]
        agent_with(fake, "anthropic").step()
    assert [asked.body.get("container") for asked in posts(fake)] == [None, "box"]
