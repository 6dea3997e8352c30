"""Our tool does not take the place of an agent's own, or end its run."""

import pytest

from tests.integrations.frameworks import LangChain, OpenAIAgents, PydanticAI, Strands, need, read
from tests.relay.harness import RECALL, in_turn, posts
from tests.support.fake_provider import Call, FakeProvider, Reply

ASK, READ = Call(RECALL, {"ref": "0"}), Call("read", {"book": "alpha", "page": 1})
FRAMEWORKS = [LangChain, PydanticAI, OpenAIAgents, Strands]


def numbered(number):
    def tool() -> str:
        """Does nothing."""
        return ""

    tool.__name__ = f"tool{number}"
    return tool


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_recall_can_be_switched_off(framework):
    with FakeProvider() as fake:
        framework("chat", fake.url, budget=4_000, recall=False).run("Go.")
    assert posts(fake)[0].tools == ["read"]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_last_place_for_a_tool_is_the_agents(framework):
    with FakeProvider() as fake:
        framework("chat", fake.url, budget=40_000, tools=list(map(numbered, range(128)))).run("Go.")
    assert [(len(asked.tools), RECALL in asked.tools) for asked in posts(fake)] == [(128, False)]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_ours_is_as_strict_as_the_agents_own(framework):
    with FakeProvider(template="deepseek") as fake:
        framework("chat", fake.url, budget=4_000).run("Go.")
    assert RECALL in posts(fake)[0].tools and fake.problems == []


def first_result(context, results):
    from agents import ToolsToFinalOutputResult

    return ToolsToFinalOutputResult(True, results[0].output)


@pytest.mark.parametrize("behavior", ["stop_on_first_tool", first_result, {"stop_at_tool_names": ["read"]}])
def test_an_agent_stops_at_its_own_first_tool(behavior):
    with FakeProvider(in_turn(Reply(calls=(ASK,)), Reply(calls=(ASK, READ)))) as fake:
        agent = OpenAIAgents("chat", fake.url, budget=4_000, options={"tool_use_behavior": behavior})
        assert agent.run("Go.")[0] == read(**READ.arguments)


def test_a_required_call_is_one_of_the_agents_own():
    need("agents")
    from agents import ModelSettings

    options = {"model_settings": ModelSettings(tool_choice="required")}
    with FakeProvider(in_turn(Reply("", (READ,), "Hm."))) as fake:
        OpenAIAgents("chat", fake.url, budget=4_000, options=options).run("Go.")
    first, second = posts(fake)
    assert (first.tools, first.body["tool_choice"], second.tools) == (["read"], "required", ["read", RECALL])
