"""The OpenAI Agents SDK: `agent = with_ctxfold(Agent(...), budget=16_000)`."""

from __future__ import annotations

from typing import Any, TypeVar, Unpack

from agents import (
    Agent,
    AgentHooks,
    AgentOutputSchema,
    AgentOutputSchemaBase,
    FunctionTool,
    FunctionToolResult,
    Handoff,
    ModelResponse,
    RunContextWrapper,
    ToolsToFinalOutputResult,
    get_current_trace,
    handoff,
)
from agents.models import get_default_model
from agents.tool_context import ToolContext

from ctxfold.context import Context
from ctxfold.conversation.recall import RECALL
from ctxfold.errors import CtxfoldError
from ctxfold.formats.replies import made_strict
from ctxfold.formats.values import field
from ctxfold.integrations.plugin import Beside, Plugin, PluginSettings, Run, functions
from ctxfold.messages import Json
from ctxfold.threads import run_off_loop

_A = TypeVar("_A", bound=Agent[Any])


def with_ctxfold(agent: _A, context: Context | None = None, **settings: Unpack[PluginSettings]) -> _A:
    """Add folding and recall to `agent`, and to the agents in its `handoffs`. Takes a Context or its settings."""
    if isinstance(agent.hooks, _Hooks):
        raise CtxfoldError(f"The agent {agent.name!r} already has ctxfold.")
    plugin, waiting = Plugin("responses", context, **settings), [agent]
    for each in waiting:
        if isinstance(each, Agent) and not isinstance(each.hooks, _Hooks):
            each.hooks = hooks = _Hooks(plugin, each.hooks or AgentHooks())
            each.tools = [*each.tools, _recall_tool(each, hooks)]
            _never_end_on_a_recall(each)
            waiting += each.handoffs  # type: ignore[arg-type]
    return agent


def _recall_tool(agent: Agent[Any], hooks: _Hooks) -> FunctionTool:
    """It is strict where all the others are, since some servers refuse a mixture."""
    others = [tool.strict_json_schema for tool in agent.tools if isinstance(tool, FunctionTool)]
    is_strict = bool(others) and all(others) and not agent.mcp_servers
    tool = made_strict(RECALL) if is_strict else RECALL
    return FunctionTool(*tool, hooks.recall, strict_json_schema=is_strict, is_enabled=hooks.offers_recall)


def _never_end_on_a_recall(agent: Agent[Any]) -> None:
    theirs = agent.tool_use_behavior

    def decide(context: RunContextWrapper[Any], results: list[FunctionToolResult]) -> Any:
        if not (own := [result for result in results if result.tool.name != RECALL.name]):
            return ToolsToFinalOutputResult(False)
        return theirs(context, own) if callable(theirs) else ToolsToFinalOutputResult(True, own[0].output)

    if callable(theirs) or theirs == "stop_on_first_tool":
        agent.tool_use_behavior = decide


class _Hooks(AgentHooks[Any]):
    """Hooks go wherever the agent goes and leave the choice of model alone, unlike a RunConfig or a wrapped model."""

    def __init__(self, plugin: Plugin, theirs: AgentHooks[Any]) -> None:
        self._plugin = plugin
        self._theirs = theirs
        self._runs: Beside[Run] = Beside()  # beside a run's context, and beside each call for a recall
        self._has_replied: Beside[bool] = Beside()  # beside a run's context
        self._served: Beside[int] = Beside()  # likewise: how many tools the MCP servers have
        for name in ("on_start", "on_end", "on_handoff", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(theirs, name))

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        run = self._runs.put(context, self._run(context))
        model = agent.model or get_default_model()
        name = model if isinstance(model, str) else str(field(model, "model") or "")
        body = {
            "model": name,
            "instructions": system_prompt,
            "input": list(input_items),
            "tools": await _tools(agent, context),
            "max_output_tokens": agent.model_settings.max_tokens,
        }
        # An input that opens with a result is only the end of a history that the server holds.
        is_on_server = bool(input_items) and str(field(input_items[0], "type")).endswith("_output")
        await run.aprepare(body | {"previous_response_id": is_on_server})
        view = run.fit.messages
        if run.fit.report.folds and "claude" in name.lower():  # its thinking is bound to the prefix, unlike OpenAI's
            view = [item for item in view if field(item, "type") != "reasoning"]
        input_items[:] = view  # the SDK made this list for the one call, and its history is elsewhere
        await self._theirs.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        self._has_replied.put(context, True)
        if run := self._runs.get(context):
            await run.aobserve(response.usage.input_tokens)
            for item in response.output:
                if field(item, "name") == RECALL.name:
                    self._runs.put(item, run)
        await self._theirs.on_llm_end(context, agent, response)

    async def offers_recall(self, context: RunContextWrapper[Any], agent: Any) -> bool:
        # The SDK requires a call only until it has had one, which must not be ours.
        is_required = agent.reset_tool_choice and agent.model_settings.tool_choice == "required"
        if is_required and not self._has_replied.get(context):
            return False
        if (served := self._served.get(context)) is None:
            served = self._served.put(context, len(await agent.get_mcp_tools(context)))
        return self._plugin.offers_recall(len(agent.tools) - 1 + len(agent.handoffs) + served)

    async def recall(self, context: ToolContext[Any], arguments: str) -> str:
        run = self._runs.get(context.tool_call) or self._run(context)
        return await run_off_loop(lambda: run.recall(arguments))

    def _run(self, context: RunContextWrapper[Any]) -> Run:
        return self._plugin.run(context, field(context.context, "user_id"), field(get_current_trace(), "group_id"))


async def _tools(agent: Agent[Any], context: RunContextWrapper[Any]) -> list[Json]:
    """Near enough for counting. What a hosted tool adds to the prompt shows in the first usage."""
    tools = [
        (tool.name, field(tool, "description"), field(tool, "params_json_schema"))
        for tool in await agent.get_all_tools(context)
    ]
    for target in agent.handoffs:
        each = target if isinstance(target, Handoff) else handoff(target)
        tools.append((each.tool_name, each.tool_description, each.input_json_schema))
    if (output := agent.output_type) not in (None, str):
        schema = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output, False)
        tools.append(("output", "", schema.json_schema()))
    return [{"type": "function", **tool["function"]} for tool in functions(tools)]
