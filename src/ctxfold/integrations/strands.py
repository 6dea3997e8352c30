"""Strands: `Agent(model, plugins=[CtxfoldPlugin(budget=16_000)])`."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Unpack, cast

from strands import Agent
from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason
from strands.plugins import Plugin as StrandsPlugin
from strands.tools.tools import PythonAgentTool
from strands.types.exceptions import ContextWindowOverflowException
from strands.types.tools import ToolResult, ToolSpec, ToolUse

from ctxfold.context import Context
from ctxfold.conversation.recall import RECALL
from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import as_object, field
from ctxfold.integrations.mirror import Mirror, Piece, medium, reasoning, shown, written
from ctxfold.integrations.plugin import Plugin, PluginSettings, Run, functions
from ctxfold.messages import Json, Role

_RECALL: ToolSpec = {"name": RECALL.name, "description": RECALL.description, "inputSchema": {"json": RECALL.parameters}}


class CtxfoldPlugin(StrandsPlugin):
    """Takes a Context or its settings. It stands in for the sliding window that an agent has by default."""

    name = "ctxfold"

    def __init__(self, context: Context | None = None, **settings: Unpack[PluginSettings]) -> None:
        super().__init__()
        self._plugin = Plugin("chat", context, **settings)
        self.context = self._plugin.context

    def init_agent(self, agent: Agent) -> None:
        _keep_history_whole(agent)
        folding = _Folding(self._plugin)
        agent.add_middleware(InvokeModelStage, folding.invoke_model)
        agent.tool_registry.register_tool(PythonAgentTool(RECALL.name, _RECALL, cast("Any", folding.recall)))


def _keep_history_whole(agent: Agent) -> None:
    manager = agent.conversation_manager
    if agent.context_manager or type(manager) not in (SlidingWindowConversationManager, NullConversationManager):
        raise CtxfoldError("This agent's own manager would cut its history. Leave it out: ctxfold does that job.")
    # It is idled and not replaced, because a saved session loads only into the class of manager that saved it.
    idle = NullConversationManager()
    vars(manager).update(apply_management=idle.apply_management, reduce_context=idle.reduce_context)


class _Folding:
    """Serves one agent, which has one history."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._mirror = _Messages()
        self._last: Run | None = None

    async def invoke_model(self, call: InvokeModelContext, next_fn: Any) -> AsyncGenerator[Any, None]:
        if call.model.stateful:
            raise CtxfoldError("This model keeps its history on the server, where ctxfold cannot fold it.")
        run = self._last = self._run(call.agent, call.invocation_state)
        others = [spec for spec in call.tool_specs if spec["name"] != RECALL.name]
        call = call if self._plugin.offers_recall(len(others)) else call.replace(tool_specs=others)
        reflection = self._mirror.reflect(cast("list[Json]", call.messages))
        config, prompt = call.model.get_config(), call.system_prompt or ""
        system = prompt if isinstance(prompt, str) else "\n".join(block.get("text", "") for block in prompt)
        tools = functions((spec["name"], spec["description"], spec["inputSchema"]["json"]) for spec in call.tool_specs)
        limit = field(config, "max_tokens") or field(field(config, "params"), "max_tokens")
        await run.aprepare(reflection.body(field(config, "model_id") or "", system, tools, limit))
        while True:
            view = reflection.restore(run.fit.messages)
            messages = cast("Any", _alternating(view) if run.fit.report.folds else view)
            try:
                async with aclosing(next_fn(call.replace(messages=messages))) as events:
                    async for event in events:
                        if isinstance(event, ModelStopReason):
                            await run.aobserve(_prompt_tokens(event["stop"][2]))
                        yield event
                return
            except Exception as error:
                if not await run.arefit(error, isinstance(error, ContextWindowOverflowException)):
                    raise

    def recall(self, use: ToolUse, /, **state: Any) -> ToolResult:
        text = (self._last or self._run(state["agent"], state)).recall(use["input"])
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": text}]}

    def _run(self, agent: Any, state: Json) -> Run:
        return self._plugin.run(state, state.get("user_id"), agent.session_id)


def _prompt_tokens(usage: Json) -> int:
    """Whether `inputTokens` includes the cached ones depends on the provider, which the total shows."""
    cached = usage.get("cacheReadInputTokens", 0) + usage.get("cacheWriteInputTokens", 0)
    is_included = usage["inputTokens"] + usage["outputTokens"] == usage["totalTokens"]
    return int(usage["inputTokens"] + (0 if is_included else cached))


def _alternating(messages: list[Json]) -> list[Json]:
    """Bedrock needs all the results of a reply in one message."""
    joined: list[Json] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"]:
            joined[-1] = {**joined[-1], "content": [*joined[-1]["content"], *message["content"]]}
        else:
            joined.append(message)
    return joined


class _Messages(Mirror[Json]):
    def gist(self, message: Json) -> Any:
        return message

    def pieces(self, message: Json) -> list[Piece]:
        return [_piece(message["role"], block) for block in message["content"] or [{"text": ""}]]

    def build(self, pieces: list[Piece], original: Json | None) -> Json:
        role = "assistant" if pieces[0].role == "assistant" else "user"
        return {**(original or {}), "role": role, "content": list(map(_block, pieces))}


def _piece(role: Role, block: Json) -> Piece:
    match block:
        case {"text": text}:
            return Piece(role, "text", block, text)
        case {"toolUse": use}:
            return Piece(role, "call", block, written(use["input"]), use["toolUseId"], use["name"])
        case {"toolResult": result}:
            text, media = shown([_piece(role, inner) for inner in result["content"]])
            return Piece("tool", "result", block, text, result["toolUseId"], "", media, result.get("status") == "error")
        case {"reasoningContent": thought}:
            clear, item = thought.get("reasoningText", {}), thought.get("providerData", {}).get("data", {})
            secret = (
                clear.get("signature") or item.get("encrypted_content") or thought.get("redactedContent", b"").hex()
            )
            return reasoning(block, clear.get("text", ""), secret, "rs_" if item else "")
        case {"cachePoint": _}:
            return Piece(role, "silent", block)
    kind, fields = next(iter(block.items()))
    if kind in ("image", "audio", "video", "document"):
        data = fields["source"].get("bytes", b"")
        found = medium(f"{kind}/{fields.get('format')}", data, "" if data else written(fields["source"]))
        return Piece(role, "media", block, media=(found,))
    return Piece(role, "notice", block, written(fields))


def _block(piece: Piece) -> Json:
    block: Json = piece.native or {}
    if block and not piece.edited:
        return block
    if piece.kind == "call":
        return {**block, "toolUse": block["toolUse"] | {"input": as_object(piece.text)}}
    if piece.kind == "result":
        result = {"toolUseId": piece.id, "content": [{"text": piece.text}]}
        status = {"status": "error" if piece.is_error else "success"}
        return {**block, "toolResult": block.get("toolResult", {}) | result | status}
    if piece.kind == "reasoning":
        return {"reasoningContent": {"reasoningText": {"text": piece.text}}}
    return {"text": piece.text}
