"""What only one framework has: its names, its stores, and its other kinds of content."""

import asyncio
import base64
import gc
import json
from dataclasses import dataclass

import pytest

from ctxfold import Context, CtxfoldError
from tests.integrations.frameworks import PAGES, LangChain, OpenAIAgents, PydanticAI, Strands, auditor, read
from tests.support.fake_provider import FakeProvider

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
ANSWER = "The vault word is ahpla."


@dataclass
class User:
    user_id: str


@pytest.fixture
def fake():
    with FakeProvider(auditor) as fake:
        yield fake
    assert not fake.problems


@pytest.fixture
def context():
    return Context(budget=4_000)


def scopes(context):
    return {tuple(head.scope) for head in context.archive.heads()}


def test_langgraph_resumes_at_a_recall_with_a_new_middleware(fake, context):
    def agent():
        middleware = LangChain("anthropic", fake.url, budget=4_000).plugin
        options = {"checkpointer": saver, "interrupt_before": ["tools"], "context_schema": User}
        return create_agent(model, [read], middleware=[AnthropicPromptCachingMiddleware(), middleware], **options)

    model = LangChain("anthropic", fake.url, context).model
    from langchain.agents import create_agent
    from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
    from langgraph.checkpoint.memory import InMemorySaver

    saver, options = InMemorySaver(), {"config": {"configurable": {"thread_id": "t1"}}, "context": User("ann")}
    task = [{"type": "text", "text": "Audit alpha."}, {"type": "image", "base64": PNG, "mime_type": "image/png"}]
    first = agent()
    state = first.invoke({"messages": [{"role": "user", "content": task}]}, **options)
    while state["messages"][-1].tool_calls[0]["name"] == "read":
        state = first.invoke(None, **options)
    assert agent().invoke(None, **options)["messages"][-1].text == ANSWER
    assert scopes(context) == {("ann", "t1")}
    assert all(PNG in asked.text and b"cache_control" in asked.raw for asked in fake.asked)


def test_langchain_holds_nothing_of_a_run_that_is_gone(fake, context):
    agent = LangChain("chat", fake.url, context)
    agent.run("Audit alpha.")
    gc.collect()
    assert not agent.plugin._runs._values and not agent.plugin._mirrors._values


def test_pydantic_ai_keeps_names_media_and_system_prompts_across_turns(fake, context):
    made = PydanticAI("anthropic", fake.url, context)
    from pydantic_ai import Agent, BinaryContent, CachePoint, ModelRetry

    agent = Agent(system_prompt="Be exact.", capabilities=[made.plugin], retries=3)

    @agent.tool_plain(name="read")
    def read_or_fail(book: str, page: int):
        if page == 1:
            raise ModelRetry("Page one is torn.")
        return {"text": read(book, page)} if page > 3 else read(book, page)

    task = ["Audit alpha.", BinaryContent(base64.b64decode(PNG), media_type="image/png"), CachePoint()]
    first = agent.run_sync(task, model=made.model(), user_id="ann", conversation_id="c1")
    assert first.output == ANSWER
    assert b'"is_error":true' in fake.asked[1].raw
    assert "are folded" in json.dumps(log := fake.asked[-1].messages[2]) and not log["content"][0]["is_error"]
    agent.run_sync("And again?", model=made.model(), user_id="ann", message_history=first.all_messages())
    assert scopes(context) == {("ann", "c1")}
    assert all(PNG in asked.text and "Be exact." in str(asked.body["system"]) for asked in fake.asked)


def test_openai_agents_keep_their_session_hooks_and_handoffs(fake, context):
    options = OpenAIAgents("responses", fake.url, context).options()
    from agents import Agent, AgentHooks, Runner, SQLiteSession, function_tool

    from ctxfold.integrations.openai_agents import with_ctxfold

    class Counting(AgentHooks):
        calls = tools = 0

        async def on_llm_end(self, *_):
            self.calls += 1

        async def on_tool_end(self, *_):
            self.tools += 1

    hooks, session = Counting(), SQLiteSession("s1")
    clerk = Agent("clerk", model="gpt-5.4", tools=[function_tool(read)], hooks=hooks)
    desk = Agent("desk", model="gpt-5.4", handoffs=[clerk])
    clerk.handoffs.append(desk)
    with_ctxfold(desk, context, conversation=lambda run: f"of-{run.context.user_id}")
    fake.model = lambda asked: auditor(asked)._replace(**{} if "read" in asked.tools else handing_over)
    handing_over = {"calls": [("transfer_to_clerk", {})]}

    assert Runner.run_sync(desk, "Audit alpha.", context=User("ann"), session=session, **options).final_output == ANSWER
    stored = [item.get("output") for item in asyncio.run(session.get_items())]
    session.close()
    assert all(read("alpha", page) in stored for page in range(1, PAGES + 1))
    assert "are folded" in fake.asked[-1].text
    assert (hooks.calls, hooks.tools) == (len(fake.asked) - 1, sum(map(bool, stored)) - 1)
    assert scopes(context) == {("ann", "of-ann")}
    with pytest.raises(CtxfoldError, match="already"):
        with_ctxfold(clerk, context)


@pytest.mark.filterwarnings("ignore:.*SessionManager is deprecated")
def test_strands_keeps_a_session_longer_than_its_own_window(fake, context, tmp_path):
    made = Strands("anthropic", fake.url, context)
    from strands.session import FileSessionManager

    def agent():
        return made.agent(session_manager=FileSessionManager("s1", str(tmp_path)))

    first, image = agent(), {"image": {"format": "png", "source": {"bytes": base64.b64decode(PNG)}}}
    first.conversation_manager.window_size = 10
    assert ANSWER in str(first([{"text": "Audit alpha."}, image], invocation_state={"user_id": "ann"}))
    assert len(agent().messages) == len(first.messages) == 2 * len(fake.asked)
    assert scopes(context) == {("ann", "s1")}
    assert all(PNG in asked.text for asked in fake.asked)
    with pytest.raises(CtxfoldError, match="own manager"):
        made.agent(context_manager="auto")
