"""The same agent in each framework, with the framework's own model classes, talking to the fake provider."""

import asyncio
import re
from importlib.util import find_spec

from tests.support.fake_provider import Call, Reply
from tests.support.needs import missing

PAGES = 16
SYSTEM = "You audit ledgers. " * 40
MODELS = {"chat": "gpt-4o", "responses": "gpt-5.4", "anthropic": "claude-sonnet-4-6"}
THINKING = {"type": "enabled", "budget_tokens": 1024}


def need(*modules):
    if absent := [module for module in modules if not find_spec(module)]:
        missing(f"The package {absent[0]} is not installed.")


def read(book: str, page: int) -> str:
    """Read one page of a book."""
    lines = [f"Entry {page}.{line} of {book} moved {page * 977 + line * 31} crates to the depot." for line in range(25)]
    if page == 3:
        lines[12] = f"The vault word is {book[::-1]}."
    return "\n".join([*lines, f"Error: the total in books/p{page}.csv is wrong.", f"End of page {page}."])


def auditor(asked):
    """Reads every page, two at a time in places, then recalls a line of an early one and answers with it."""
    book = re.search(r"Audit (\w+)", asked.text)[1]
    thinking = "" if asked.api == "chat" else f"Thinking after {len(asked.messages)} messages."
    if found := re.search(r"#\d+ line \d+: (The vault word .*)", asked.last):
        return Reply(found[1], thinking=thinking)
    done = max(map(int, re.findall(r"End of page (\d+)", asked.text)), default=0)
    if done >= PAGES:
        return Reply(calls=(Call("ctxfold_recall", {"pattern": "vault w.rd is"}),), thinking=thinking)
    pages = range(done + 1, done + (3 if done % 5 == 0 else 2))
    return Reply("Reading on.", tuple(Call("read", {"book": book, "page": page}) for page in pages), thinking)


class LangChain:
    def __init__(self, api, url, *context, tools=(read,), **settings):
        need("langchain", "langchain_openai", "langchain_anthropic")
        from langchain.agents import create_agent
        from langchain_anthropic import ChatAnthropic
        from langchain_openai import ChatOpenAI

        from ctxfold.integrations.langchain import CtxfoldMiddleware

        options = {"model": MODELS[api], "api_key": "k", "max_retries": 0}
        if api == "anthropic":
            self.model = ChatAnthropic(base_url=url, thinking=THINKING, max_tokens=2000, **options)
        else:
            self.model = ChatOpenAI(base_url=f"{url}/v1", use_responses_api=api == "responses", **options)
        self.plugin = CtxfoldMiddleware(*context, **settings)
        self.agent = create_agent(self.model, list(tools), system_prompt=SYSTEM, middleware=[self.plugin])

    def run(self, prompt):
        return self._outcome(self.agent.invoke({"messages": [prompt]}))

    async def arun(self, prompt):
        return self._outcome(await self.agent.ainvoke({"messages": [prompt]}))

    async def stream(self, prompt):
        events = [each async for each in self.agent.astream({"messages": [prompt]}, stream_mode=["messages", "values"])]
        return self._outcome(events[-1][1])

    def _outcome(self, state):
        return state["messages"][-1].text, [message.text for message in state["messages"] if message.type == "tool"]


class PydanticAI:
    def __init__(self, api, url, *context, tools=(read,), **settings):
        need("pydantic_ai")
        from pydantic_ai import Agent
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.anthropic import AnthropicProvider
        from pydantic_ai.providers.openai import OpenAIProvider

        from ctxfold.integrations.pydantic_ai import CtxfoldCapability

        def model():  # a client belongs to one event loop
            if api == "anthropic":
                options = {"anthropic_thinking": THINKING, "max_tokens": 2000}
                provider = AnthropicProvider(base_url=url, api_key="k")
                return AnthropicModel(MODELS[api], provider=provider, settings=options)
            kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
            return kind(MODELS[api], provider=OpenAIProvider(base_url=f"{url}/v1", api_key="k"))

        self.model, self.plugin = model, CtxfoldCapability(*context, **settings)
        self.agent = Agent(instructions=SYSTEM, tools=tools, capabilities=[self.plugin])

    def run(self, prompt):
        result = self.agent.run_sync(prompt, model=self.model())
        return result.output, self._results(result)

    async def arun(self, prompt):
        result = await self.agent.run(prompt, model=self.model())
        return result.output, self._results(result)

    async def stream(self, prompt):
        async with self.agent.run_stream_events(prompt, model=self.model()) as events:
            result = [event async for event in events][-1].result
        return result.output, self._results(result)

    def _results(self, result):
        parts = [part for message in result.all_messages() for part in message.parts]
        return [part.content for part in parts if part.part_kind == "tool-return"]


class OpenAIAgents:
    def __init__(self, api, url, *context, tools=(read,), options=None, **settings):
        need("agents")
        import agents
        from openai import AsyncOpenAI

        from ctxfold.integrations.openai_agents import with_ctxfold

        def run_options():
            client = AsyncOpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0)
            provider = agents.OpenAIProvider(openai_client=client, use_responses=api == "responses")
            return {"run_config": agents.RunConfig(model_provider=provider, tracing_disabled=True), "max_turns": 50}

        self.runner, self.options = agents.Runner, run_options
        tools = list(map(agents.function_tool, tools))
        agent = agents.Agent("auditor", instructions=SYSTEM, model=MODELS[api], tools=tools, **options or {})
        self.agent = with_ctxfold(agent, *context, **settings)

    def run(self, prompt):
        return self._outcome(self.runner.run_sync(self.agent, prompt, **self.options()))

    async def arun(self, prompt):
        return self._outcome(await self.runner.run(self.agent, prompt, **self.options()))

    async def stream(self, prompt):
        result = self.runner.run_streamed(self.agent, prompt, **self.options())
        async for _ in result.stream_events():
            pass
        return self._outcome(result)

    def _outcome(self, result):
        return result.final_output, [item["output"] for item in result.to_input_list() if "output" in item]


class Strands:
    def __init__(self, api, url, *context, tools=(read,), **settings):
        need("strands")
        import strands
        from strands.models.anthropic import AnthropicModel
        from strands.models.openai import OpenAIModel
        from strands.models.openai_responses import OpenAIResponsesModel

        from ctxfold.integrations.strands import CtxfoldPlugin

        def agent(**options):  # an agent holds one history, so it is the plug-in that is shared
            client = {"api_key": "k", "base_url": url if api == "anthropic" else f"{url}/v1"}
            if api == "anthropic":
                params = {"thinking": THINKING}
                model = AnthropicModel(client_args=client, model_id=MODELS[api], max_tokens=2000, params=params)
            else:
                model = (OpenAIModel if api == "chat" else OpenAIResponsesModel)(
                    client_args=client, model_id=MODELS[api]
                )
            options |= {"tools": list(map(strands.tool, tools)), "system_prompt": SYSTEM, "callback_handler": None}
            return strands.Agent(model, plugins=[self.plugin], **options)

        self.agent, self.plugin = agent, CtxfoldPlugin(*context, **settings)

    def run(self, prompt):
        agent = self.agent()
        return self._outcome(agent(prompt), agent)

    async def arun(self, prompt):
        agent = await asyncio.to_thread(self.agent)
        return self._outcome(await agent.invoke_async(prompt), agent)

    async def stream(self, prompt):
        agent = self.agent()
        return self._outcome([event async for event in agent.stream_async(prompt)][-1]["result"], agent)

    def _outcome(self, result, agent):
        blocks = [block for message in agent.messages for block in message["content"]]
        return str(result).strip(), [
            block["toolResult"]["content"][0]["text"] for block in blocks if "toolResult" in block
        ]
