"""Pydantic AI: `Agent(model, capabilities=[CtxfoldCapability(budget=16_000)])`."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self, Unpack

from pydantic_ai import RunContext, Tool
from pydantic_ai import messages as ai
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.models import Model, ModelRequestContext, ModelRequestParameters
from pydantic_ai.toolsets import FunctionToolset

from ctxfold.context import Context
from ctxfold.conversation.recall import RECALL
from ctxfold.formats.replies import made_strict
from ctxfold.formats.values import as_object
from ctxfold.integrations.mirror import Mirror, Piece, medium, reasoning, shown, written
from ctxfold.integrations.plugin import Plugin, PluginSettings, Run, functions
from ctxfold.messages import Json, Role


@dataclass
class _State:
    run: Run
    mirror: _Messages
    refitted_for: Model | None = None  # the model whose next attempt already has its fit
    is_strict: bool | None = None  # whether the agent's own tools all are, once that is known


class CtxfoldCapability(AbstractCapability[Any]):
    """Takes a Context or its settings."""

    _state: _State  # only on the copy that each run gets

    def __init__(self, context: Context | None = None, **settings: Unpack[PluginSettings]) -> None:
        self._plugin = Plugin("chat", context, **settings)
        self.context = self._plugin.context

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # so that it counts what the others add

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        mine = copy.copy(self)
        mine._state = _State(self._plugin.run(ctx, ctx.user_id, ctx.conversation_id), _Messages())
        return mine

    def get_toolset(self) -> FunctionToolset[Any]:
        def recall(**arguments: Any) -> str:
            return self._state.run.recall(arguments)

        return FunctionToolset([Tool.from_schema(recall, *RECALL, strict=False)], id="ctxfold")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        state, model, parameters = self._state, request_context.model, request_context.model_request_parameters
        parameters = self._with_recall(model, parameters)
        reflection = state.mirror.reflect(request_context.messages)
        if state.refitted_for is not model:
            offered = [*parameters.function_tools, *parameters.output_tools]
            tools = [(tool.name, tool.description, tool.parameters_json_schema) for tool in offered]
            if output := parameters.output_object:
                tools.append((output.name or "output", output.description, output.json_schema))
            system = "\n\n".join(part.content for part in parameters.instruction_parts or ())
            limit: Any = {**(model.settings or {}), **(request_context.model_settings or {})}.get("max_tokens")
            await state.run.aprepare(reflection.body(model.model_name, system, functions(tools), limit))
        state.refitted_for = None
        messages = reflection.restore(state.run.fit.messages)
        return replace(request_context, messages=messages, model_request_parameters=parameters)

    def _with_recall(self, model: Model, parameters: ModelRequestParameters) -> ModelRequestParameters:
        """Our tool is left out where there is no room, and is strict where a server may refuse a mixture."""
        ours = [tool for tool in parameters.function_tools if tool.name == RECALL.name]
        others = replace(parameters, function_tools=[tool for tool in parameters.function_tools if tool not in ours])
        if not self._plugin.offers_recall(len(others.tool_defs)):
            return others
        if self._state.is_strict is None:
            sent = model.customize_request_parameters(others).tool_defs.values()
            # Claude takes a mixture, but only a few strict tools.
            self._state.is_strict = {tool.strict for tool in sent} == {True} and "claude" not in model.model_name
        if not self._state.is_strict:
            return parameters
        _, description, schema = made_strict(RECALL)
        ours = [replace(tool, description=description, parameters_json_schema=schema, strict=True) for tool in ours]
        return replace(others, function_tools=[*others.function_tools, *ours])

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ai.ModelResponse
    ) -> ai.ModelResponse:
        await self._state.run.aobserve(response.usage.input_tokens)
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ai.ModelResponse:
        if not await self._state.run.arefit(error):
            raise error
        self._state.refitted_for = request_context.model
        raise RetryModelRequest


class _Messages(Mirror[ai.ModelMessage]):
    """The `native` of a piece is its part, and the item of that part's content if it has several."""

    def gist(self, message: ai.ModelMessage) -> Any:
        return list(map(vars, message.parts))

    def pieces(self, message: ai.ModelMessage) -> list[Piece]:
        if isinstance(message, ai.ModelResponse):
            return [_said(part) for part in message.parts] or [Piece("assistant", "silent")]
        return [piece for part in message.parts for piece in _asked(part)] or [Piece("system", "silent")]

    def build(self, pieces: list[Piece], original: Any) -> ai.ModelMessage:
        if pieces[0].role != "assistant":
            parts = [_request_part(list(group)) for _, group in groupby(pieces, _part_id)]
            return replace(original, parts=parts) if original else ai.ModelRequest(parts)
        parts = [_response_part(piece) for piece in pieces if piece.kind != "silent"]
        if not any(piece.kind == "reasoning" for piece in pieces):  # OpenAI refuses an id without its reasoning
            parts = [
                replace(part, id=None) if isinstance(part, ai.TextPart | ai.ToolCallPart) else part for part in parts
            ]
        return replace(original, parts=parts) if original else ai.ModelResponse(parts)


def _said(part: Any) -> Piece:
    match part:
        case ai.TextPart():
            return Piece("assistant", "text", part, part.content)
        case ai.ThinkingPart():
            return reasoning(part, part.content, part.signature or "", part.id or "")
        case ai.ToolCallPart():
            return Piece("assistant", "call", part, part.args_as_json_str(), part.tool_call_id, part.tool_name)
        case ai.FilePart():
            return Piece("assistant", "media", part, media=(_medium(part.content),))
    return Piece("assistant", "notice", part, written(getattr(part, "content", None) or getattr(part, "args", "")))


def _asked(part: Any) -> Iterator[Piece]:
    match part:
        case ai.ToolReturnPart():
            text, media = part.model_response_str(wrap_if_error=False), tuple(map(_medium, part.files))
            yield Piece("tool", "result", (part, None), text, part.tool_call_id, "", media, part.outcome != "success")
        case ai.RetryPromptPart(tool_name=str(name)):
            yield Piece("tool", "result", (part, None), part.model_response(), part.tool_call_id, name, is_error=True)
        case ai.RetryPromptPart() | ai.RetryFeedbackPart():
            yield Piece("user", "notice", (part, None), part.model_response())
        case ai.UserPromptPart():
            yield from _content("user", part, part.content)
        case ai.DataCapabilityPart() | ai.StatePart():
            text, _ = shown(list(_content("user", part, part.model_content())))
            yield Piece("user", "notice", (part, None), text)
        case ai.CapabilityPart():
            yield Piece("system", "text", (part, None), shown(list(_content("system", part, part.model_content())))[0])
        case ai.SpeechPart() | ai.CompactionPart():
            yield Piece(
                "user", "text" if isinstance(part, ai.SpeechPart) else "notice", (part, None), part.content or ""
            )
        case _:  # a system prompt, or a change of instructions, tools or settings: a fold keeps these as it does those
            yield Piece("system", "text", (part, None), getattr(part, "content", None) or part.part_kind)


def _content(role: Role, part: Any, content: Any) -> Iterator[Piece]:
    for item in [content] if isinstance(content, str | ai.TextContent) else content:
        if isinstance(item, str | ai.TextContent):
            yield Piece(role, "text", (part, item), item if isinstance(item, str) else item.content)
        elif isinstance(item, ai.CachePoint):
            yield Piece(role, "silent", (part, item))
        else:
            yield Piece(role, "media", (part, item), media=(_medium(item),))


def _medium(item: Any) -> Json:
    if isinstance(item, ai.BinaryContent):
        return medium(item.media_type, item.data)
    kind = item.media_type if isinstance(item, ai.UploadedFile) else item.kind.replace("document", "pdf")
    return medium(kind, link=item.identifier)


def _part_id(piece: Piece) -> int:
    return id(piece.native[0] if piece.native else piece)


def _response_part(piece: Piece) -> Any:
    if piece.native is None or (piece.edited and piece.kind == "text"):
        return replace(piece.native or ai.TextPart(""), content=piece.text, citations=None)
    if not piece.edited:
        return piece.native
    if piece.kind == "reasoning":
        return replace(piece.native, content=piece.text)
    return replace(piece.native, args=as_object(piece.text))


def _request_part(pieces: list[Piece]) -> Any:
    first = pieces[0]
    part = first.native[0] if first.native else None
    if isinstance(part, ai.UserPromptPart):
        content = [piece.text if piece.edited else piece.native[1] for piece in pieces]
        return replace(part, content=content[0] if isinstance(part.content, str) else content)
    if part and not first.edited:
        return part
    if first.kind != "result":
        return ai.UserPromptPart(first.text)
    if type(part) is ai.ToolReturnPart:
        return replace(part, content=first.text, outcome=part.outcome if first.is_error else "success", retry=None)
    name = part.tool_name if part else first.name
    return ai.ToolReturnPart(name, first.text, first.id, outcome="failed" if first.is_error else "success")
