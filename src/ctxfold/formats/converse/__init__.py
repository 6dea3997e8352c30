"""Amazon Bedrock's Converse: the arguments of boto3's `converse` and `converse_stream`, or their JSON body."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ctxfold.errors import FormatError
from ctxfold.formats import blocks
from ctxfold.formats.base import Format, Signs, output_limit, tools_of
from ctxfold.formats.converse import content
from ctxfold.formats.registry import api_of_message, refuse_foreign
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import either, field, field_at, object_at, objects_at, parsed, plain, tokens_at, without
from ctxfold.messages import Json, Message, Part, Request, Role, Thinking, Tool, Usage

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system"}
_BESIDE_A_DOCUMENT = {"text": "[…]"}  # Bedrock refuses a document in a message that has no text


class Converse(Format):
    name = "converse"
    title = "Bedrock Converse"
    usual_model = "claude"
    signs = Signs(
        block_fields=("toolUse", "toolResult", "reasoningContent", "guardContent", "citationsContent", "cachePoint"),
        tool_fields=("toolSpec", "systemTool"),
        body_fields=("modelId", "inferenceConfig", "toolConfig", "guardrailConfig", "additionalModelRequestFields"),
        in_place_of_list={"modelId": str},
    )
    list_field = "messages"
    results_share_a_message = True
    max_bytes = 20_000_000
    user_goes_first = True
    refuses_empty = True

    def listed(self, body: Json) -> Sequence[Any]:
        is_managed_prompt = ":prompt/" in str(field(body, "modelId")) and "messages" not in body
        return [] if is_managed_prompt else super().listed(body)

    def body(self, messages: Sequence[Any], system: Any = None, tools: Any = None) -> Json:
        """`tools` is a list, or a whole `toolConfig`."""
        body = super().body(messages, [{"text": system}] if system and isinstance(system, str) else system)
        return {**body, "toolConfig": tools if isinstance(tools, dict) else {"tools": tools}} if tools else body

    def unpack(self, body: Json) -> Request:
        messages = self.listed(body)
        config = object_at(body, "toolConfig") if body.get("toolConfig") else {}
        return Request(
            body,
            messages,
            str(body.get("modelId") or body.get("model") or ""),
            tuple(map(content.read, objects_at({"system": plain(body.get("system"))}, "system"))),
            _declared(tools_of(config)),
            output_limit(field(body.get("inferenceConfig"), "maxTokens")),
            settings=_settings(body, config),
        )

    def read(self, raw: Json) -> Message:
        role = blocks.role_of(raw, _ROLES, self.name)
        refuse_foreign(api_of_message(raw), self.name)
        if raw.get("content") is None:
            raise FormatError(f'A {raw["role"]} message must have "content".')
        parts = [content.read(block) for block in objects_at(raw, "content") if "cachePoint" not in block]
        return blocks.message_of(role, tuple(_on_server(parts) if role == "assistant" else parts), raw)

    def write(self, message: Message) -> Json:
        parts = sorted(message.parts, key=lambda part: part.kind != "result")
        written = [content.write(part) for part in parts if part.kind != "text" or part.text.strip()]
        if any("document" in block for block in written) and not any("text" in block for block in written):
            written.append(_BESIDE_A_DOCUMENT)
        role = "user" if message.role == "tool" else message.role
        return blocks.outgoing({**(message.raw or {}), "role": role, "content": written})

    def identity(self, raw: Json) -> Json:
        kept = [block for block in objects_at(raw, "content") if "cachePoint" not in block]
        clean = content.with_blobs({**blocks.essence(without(raw, "content")), "content": kept}, content.as_text)
        return raw if clean == raw else clean

    def after_edit(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        kept = [message.changing(content.uncited) for message in messages]
        return self.without_reasoning(kept) if thinking == "bound" else [*kept]

    def without_reasoning(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        return list(map(blocks.without_reasoning, messages))

    def replies(self) -> Replies:
        from ctxfold.formats.converse.replies import ConverseReplies

        return ConverseReplies(self)

    def is_likely(self, body: Json, messages: Sequence[Any], model: str) -> bool:
        first = field(messages[0], "content") if messages else None
        return isinstance(first, list) and bool(first) and all(map(content.is_block, first))

    def usage(self, usage: Any) -> Usage | None:
        if either(usage, "inputTokens") is None:
            return None
        read, written = tokens_at(usage, "cacheReadInputTokens"), tokens_at(usage, "cacheWriteInputTokens")
        return Usage(tokens_at(usage, "inputTokens") + read + written, read, written, tokens_at(usage, "outputTokens"))

    def cached_for_an_hour(self, usage: Any) -> int:
        writes = either(usage, "cacheDetails") or ()
        return sum(tokens_at(each, "inputTokens") for each in writes if field(each, "ttl") == "1h")

    def tool(self, tool: Tool) -> Json:
        spec = {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.parameters}}
        return {"toolSpec": spec}

    def carry_markers(self, request: Request, view: list[Any], ends: Sequence[int]) -> list[Any]:
        return content.as_given(super().carry_markers(request, view, ends), request)

    def marked(self, message: Json, marker: Json) -> Json:
        """A cache point is a block of its own. It may follow neither reasoning nor a document."""
        listed = message["content"]
        for end in range(len(listed), 0, -1):
            if listed[end - 1].keys().isdisjoint(("reasoningContent", "document")):
                return {**message, "content": [*listed[:end], marker, *listed[end:]]}
        return message


def _on_server(parts: list[Part]) -> list[Part]:
    """A result in the model's own message is that of a system tool, and so is its call."""
    answered = {part.id for part in parts if part.kind == "result"}
    return [
        part._replace(kind="server_call" if part.kind == "call" else "server_result") if part.id in answered else part
        for part in parts
    ]


def _declared(tools: Sequence[Json]) -> list[Json]:
    """The tools in the shape that the counters know, each with the cache point that follows it."""
    declared: list[Json] = []
    for tool in tools:
        if "toolSpec" in tool:
            spec = object_at(tool, "toolSpec")
            declared.append({**without(spec, "inputSchema"), "input_schema": field(spec.get("inputSchema"), "json")})
        elif "cachePoint" in tool and declared:
            declared[-1] |= tool
        else:
            declared.append({"type": "system", "name": field(tool.get("systemTool"), "name")})
    return declared


def _settings(body: Json, tool_config: Json) -> Json:
    """The model's own fields, and with them what Bedrock translates into such fields."""
    own, choice = body.get("additionalModelRequestFields"), tool_config.get("toolChoice")
    settings = dict(own) if isinstance(own, dict) else {}
    if isinstance(choice, dict) and choice:
        settings["tool_choice"] = {"type": next(iter(choice))}
    if output := field_at(body, "outputConfig", "textFormat", "structure", "jsonSchema"):
        settings["output_format"] = {"schema": parsed(field(output, "schema"))}
    return settings
