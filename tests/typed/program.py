"""A user's program, for mypy alone. `--strict` fails on an unused `ignore`, so each one is a mistake that it finds."""

from typing import assert_type

import agents
import anthropic
import openai
import pydantic_ai
import strands
from anthropic.types import MessageParam, ToolParam
from google import genai
from langchain.agents import create_agent
from openai.types.chat import ChatCompletion, ChatCompletionMessageParam, ChatCompletionToolParam
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from ctxfold import Context, ContextSettings, wrap
from ctxfold.integrations.langchain import CtxfoldMiddleware
from ctxfold.integrations.openai_agents import with_ctxfold
from ctxfold.integrations.pydantic_ai import CtxfoldCapability
from ctxfold.integrations.strands import CtxfoldPlugin
from ctxfold.replay import replay


def own_loop(ctx: Context, messages: list[ChatCompletionMessageParam], mine: list[ChatCompletionToolParam]) -> int:
    tools = [*mine, *ctx.tools()]
    reply = openai.OpenAI().chat.completions.create(model="m", messages=ctx.fit(messages, tools=tools), tools=tools)
    ctx.observe(reply.usage)
    openai.OpenAI().responses.create(model="m", input=ctx.fit(messages), tools=ctx.tools("recall", "tasks"))
    return ctx.report.tokens


async def own_loop_on_claude(ctx: Context, messages: list[MessageParam], mine: list[ToolParam]) -> None:
    create = anthropic.AsyncAnthropic().messages.create
    await create(model="m", max_tokens=9, messages=await ctx.afit(messages), tools=mine + ctx.tools())


def whole_requests(ctx: Context, body: CompletionCreateParamsNonStreaming) -> None:
    openai.OpenAI().chat.completions.create(**ctx.fit_request(body))
    assert_type(ctx.prepare(body).report.folded, bool)
    genai.Client().models.generate_content(model="m", contents=ctx.fit([]), config={"tools": ctx.tools()})


async def wrapped_clients() -> tuple[openai.AzureOpenAI, anthropic.AnthropicBedrock]:
    client = wrap(openai.OpenAI(), budget=16_000, recall=False, owner="ann")
    assert_type(client.chat.completions.create(model="m", messages=[]), ChatCompletion)
    assert_type(client.with_options(timeout=9).context, Context)
    assert_type(await wrap(openai.AsyncOpenAI()).chat.completions.create(model="m", messages=[]), ChatCompletion)
    assert_type(wrap(anthropic.Anthropic(), strict=True).context, Context)
    assert_type(wrap(anthropic.AsyncAnthropicVertex()).context, Context)
    assert_type(wrap(genai.Client(), patience=2).context, Context)
    return wrap(openai.AzureOpenAI()), wrap(anthropic.AnthropicBedrock())


def settings() -> None:
    shared: ContextSettings = {"model": "gpt-4o", "budget": 0.5, "preset": "coding"}
    assert_type(Context(**shared).open(owner="ann", conversation="c7", budget=4_000), Context)
    assert_type(Context.from_file("ctxfold.toml", store=":memory:"), Context)
    print(replay("logs", budget=3_000, model="gpt-4o", preset="chat").headline)


def plug_ins(ctx: Context) -> None:
    create_agent("m", middleware=[CtxfoldMiddleware(budget=16_000, on_fit=lambda fit: print(fit.report))])
    pydantic_ai.Agent("m", capabilities=[CtxfoldCapability(ctx, owner=lambda run: run.user_id)])
    strands.Agent(plugins=[CtxfoldPlugin(budget=16_000, conversation="")])
    assert_type(with_ctxfold(agents.Agent[int]("auditor"), store=":memory:"), agents.Agent[int])


def mistakes(ctx: Context) -> None:
    Context(budgett=1)  # type: ignore[call-arg]
    Context(preset="codng")  # type: ignore[arg-type]
    Context.from_file("ctxfold.toml", budgett=1)  # type: ignore[call-arg]
    ctx.open(store="other.db")  # type: ignore[call-arg]
    ctx.open(preset="codng")  # type: ignore[arg-type]
    ctx.tools("recal")  # type: ignore[arg-type]
    print(ctx.report.tokns)  # type: ignore[union-attr]
    wrap(openai.OpenAI(), budgett=1)  # type: ignore[call-overload]
    wrap(anthropic.Anthropic(), preset="codng")  # type: ignore[call-overload]
    print(wrap(openai.OpenAI()).contxt)  # type: ignore[attr-defined]
    CtxfoldMiddleware(budgett=1)  # type: ignore[call-arg]
    CtxfoldCapability(budgett=1)  # type: ignore[call-arg]
    CtxfoldPlugin(preset="codng")  # type: ignore[arg-type]
    with_ctxfold(agents.Agent("auditor"), budgett=1)  # type: ignore[call-arg]
    replay("logs", budgett=1)  # type: ignore[call-arg]
