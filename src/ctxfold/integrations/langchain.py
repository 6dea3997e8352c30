"""LangChain and LangGraph: `create_agent(model, tools, middleware=[CtxfoldMiddleware(budget=16_000)])`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Unpack, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ctxfold.context import Context
from ctxfold.conversation.recall import RECALL
from ctxfold.formats.blocks import unmarked
from ctxfold.formats.values import as_object, field, without
from ctxfold.integrations.mirror import PLAIN, Mirror, Piece, Reflection, medium, reasoning, shown, written
from ctxfold.integrations.plugin import Beside, Plugin, PluginSettings, Run, functions
from ctxfold.messages import Json, Role
from ctxfold.threads import run_off_loop

_ROLES: dict[str, Role] = {"ai": "assistant", "AIMessageChunk": "assistant", "system": "system", "developer": "system"}
_CALL_BLOCKS = ("tool_use", "function_call", "custom_tool_call", "tool_call", "invalid_tool_call")
_REASONING_BLOCKS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")


class CtxfoldMiddleware(AgentMiddleware[Any, Any, Any]):
    """Takes a Context or its settings. Put it last, so that it counts what other middleware adds."""

    def __init__(self, context: Context | None = None, **settings: Unpack[PluginSettings]) -> None:
        self._plugin = Plugin("chat", context, **settings)
        self.context = self._plugin.context
        # `wrap_tool_call` answers it, since only there is the run known.
        self.tools = [StructuredTool(name=RECALL.name, description=RECALL.description, args_schema=RECALL.parameters)]
        self._mirrors: Beside[_Messages] = Beside()  # beside a history's first message
        self._runs: Beside[Run] = Beside()  # beside a reply that asks for a recall
        self._definitions: Beside[list[Json]] = Beside()  # beside a tool or an output schema

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        request = self._with_room(request)
        run, (reflection, body) = self._run(request.runtime), self._reflect(request)
        run.prepare(body)
        while True:
            try:
                response = handler(request.override(messages=reflection.restore(run.fit.messages)))
            except Exception as error:
                if not run.refit(error, isinstance(error, ContextOverflowError)):
                    raise
            else:
                self._heard(response, run)
                return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        request = self._with_room(request)
        run, (reflection, body) = self._run(request.runtime), self._reflect(request)
        await run.aprepare(body)
        while True:
            try:
                response = await handler(request.override(messages=reflection.restore(run.fit.messages)))
            except Exception as error:
                if not await run.arefit(error, isinstance(error, ContextOverflowError)):
                    raise
            else:
                await run_off_loop(partial(self._heard, response, run))
                return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return self._recall(request) if request.tool_call["name"] == RECALL.name else handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        is_ours = request.tool_call["name"] == RECALL.name
        return await (run_off_loop(partial(self._recall, request)) if is_ours else handler(request))

    def _run(self, runtime: Any) -> Run:
        user = field(field(runtime, "server_info"), "user")
        owner = field(user, "identity") or field(field(runtime, "context"), "user_id")
        return self._plugin.run(runtime, owner, field(field(runtime, "execution_info"), "thread_id"))

    def _with_room(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        others = [tool for tool in request.tools if field(tool, "name") != RECALL.name]
        outputs = field(request.response_format, "schema_specs") or ()
        return request if self._plugin.offers_recall(len(others) + len(outputs)) else request.override(tools=others)

    def _reflect(self, request: ModelRequest[Any]) -> tuple[Reflection[AnyMessage], Json]:
        history, model = request.state.get("messages"), request.model
        reflection = (self._mirrors.made(history[0], _Messages) if history else _Messages()).reflect(request.messages)
        name = field(model, "model_name") or field(model, "model") or field(model, "model_id") or ""
        limit = request.model_settings.get("max_tokens") or field(model, "max_tokens")
        offered = [*request.tools, *([request.response_format] if request.response_format else [])]
        tools = [definition for each in offered for definition in self._defined(each)]
        return reflection, reflection.body(str(name), request.system_prompt or "", tools, limit)

    def _defined(self, offered: Any) -> list[Json]:
        def define() -> list[Json]:
            if hasattr(offered, "tool_call_schema"):
                return [convert_to_openai_tool(offered)]
            specs = ToolStrategy(offered.schema).schema_specs
            return functions((spec.name, spec.description, spec.json_schema) for spec in specs)

        return [unmarked(offered)] if isinstance(offered, dict) else self._definitions.made(offered, define)

    def _heard(self, response: ModelResponse[Any], run: Run) -> None:
        for reply in response.result:
            if isinstance(reply, AIMessage):
                run.observe(field(reply.usage_metadata, "input_tokens") or 0)
                if any(call["name"] == RECALL.name for call in reply.tool_calls):
                    self._runs.put(reply, run)

    def _recall(self, request: ToolCallRequest) -> ToolMessage:
        call, history = request.tool_call, field(request.state, "messages") or []
        reply = next((message for message in reversed(history) if isinstance(message, AIMessage)), None)
        run = self._runs.get(reply) or self._run(request.runtime)
        return ToolMessage(run.recall(call["args"]), tool_call_id=call["id"], name=RECALL.name)


class _Messages(Mirror[AnyMessage]):
    def gist(self, message: AnyMessage) -> Any:
        fields = message.__dict__
        calls = fields.get("tool_calls") or fields.get("tool_call_id")
        return [fields["type"], fields["content"], calls, fields["additional_kwargs"], fields.get("invalid_tool_calls")]

    def pieces(self, message: AnyMessage) -> list[Piece]:
        role = _ROLES.get(getattr(message, "role", message.type), "user")
        blocks = [message.content] if isinstance(message.content, str) else message.content
        pieces = [_piece(role, block) for block in blocks if block]
        if isinstance(message, ToolMessage):
            text, media = shown(pieces)
            return [Piece("tool", "result", message, text, message.tool_call_id, "", media, message.status == "error")]
        if isinstance(message, AIMessage):
            if isinstance(thought := message.additional_kwargs.get(PLAIN), str):
                pieces.insert(0, reasoning(PLAIN, thought))
            for call in cast("list[Json]", [*message.tool_calls, *message.invalid_tool_calls]):
                arguments = call["args"] if isinstance(call["args"], str) else written(call["args"])
                pieces.append(Piece(role, "call", call, arguments, call["id"] or "", call["name"] or ""))
        return pieces or [Piece(role, "text", "")]

    def build(self, pieces: list[Piece], original: AnyMessage | None) -> AnyMessage:
        first = pieces[0]
        if first.kind == "result":
            result = original or ToolMessage("", tool_call_id=first.id, name=first.name)
            return result.model_copy(update={"content": first.text, "status": "error" if first.is_error else "success"})
        if original is None:
            return (AIMessage if first.role == "assistant" else HumanMessage)(shown(pieces)[0])
        calls = {piece.id: piece for piece in pieces if piece.kind == "call"}
        in_content = [piece for piece in pieces if piece.kind != "call" and piece.native is not PLAIN]
        blocks = [block for piece in in_content if (block := _block(piece, calls))]
        if not isinstance(original, AIMessage):
            return original.model_copy(update={"content": blocks})

        if not any(piece.kind == "reasoning" for piece in pieces):
            blocks = [_unlinked(block) for block in blocks]
        kwargs = without(original.additional_kwargs, "tool_calls")
        if first.native is PLAIN:
            kwargs[PLAIN] = first.text
        kept = [call.native | {"args": as_object(call.text)} if call.edited else call.native for call in calls.values()]
        update = {
            "content": shown(in_content)[0] if isinstance(original.content, str) else blocks,
            "tool_calls": [call for call in kept if isinstance(call["args"], dict)],
            "invalid_tool_calls": [call for call in kept if not isinstance(call["args"], dict)],
            "additional_kwargs": kwargs,
        }
        return original.model_copy(update=update)


def _piece(role: Role, block: Any) -> Piece:
    kind = field(block, "type")
    if isinstance(block, str) or kind == "text":
        return Piece(role, "text", block, block if isinstance(block, str) else block.get("text", ""))
    if kind in _CALL_BLOCKS or "cachePoint" in block:  # a call is read from `tool_calls`, which repeats it
        return Piece(role, "silent", block)
    if kind in _REASONING_BLOCKS:
        fields = {**block, **block.get("extras", {}), **block.get("reasoning_content", {})}
        texts = [fields.get(key) for key in ("thinking", "reasoning", "text")]
        texts += [field(each, "text") for each in fields.get("summary", ())]
        secret = fields.get("signature") or fields.get("encrypted_content") or fields.get("data") or ""
        return reasoning(block, "\n".join(filter(None, texts)), str(secret), fields.get("id") or "")
    standard = cast("Json", HumanMessage([block]).content_blocks[0])
    if standard["type"] in ("image", "audio", "video", "file"):
        link = standard.get("url") or standard.get("file_id") or ""
        found = medium(standard.get("mime_type") or standard["type"], standard.get("base64", ""), link)
        return Piece(role, "media", block, media=(found,))
    return Piece(role, "notice", block, written(unmarked(block)))


def _block(piece: Piece, calls: dict[str, Piece]) -> Any:
    block = piece.native
    if field(block, "type") in _CALL_BLOCKS:
        call = calls.get(block.get("call_id") or block.get("id"))
        if not (call and call.edited):
            return call and block
        # Each provider has its own field for the arguments, which holds an object or its JSON.
        keys = block.keys() & {"input", "args", "arguments", "partial_json"}
        return block | {key: call.text if isinstance(block[key], str) else as_object(call.text) for key in keys}
    if piece.kind == "reasoning" or (isinstance(block, dict) and not piece.edited):
        return block
    kept = without(block, "citations", "annotations") if isinstance(block, dict) else {}
    return piece.text and {**kept, "type": "text", "text": piece.text}


def _unlinked(block: Json) -> Json:
    """Without the id that ties it to OpenAI's reasoning."""
    if block.get("type") in ("text", "function_call", "custom_tool_call"):
        return without(block, "id")
    return block | {"extras": without(block["extras"], "item_id")} if "extras" in block else block
