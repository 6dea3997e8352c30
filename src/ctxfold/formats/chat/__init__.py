"""OpenAI Chat Completions, and the many servers that speak it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ctxfold.errors import FormatError
from ctxfold.formats import blocks
from ctxfold.formats.base import Format, Signs, names_of, tools_of
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import either, field, object_at, objects_at, string_at, to_json, tokens_at, without
from ctxfold.messages import Json, Message, Part, Request, Role, Thinking, Tool, Usage

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
# Servers return reasoning in fields of their own. Its part is named after the field.
_REASONING = ("reasoning_content", "reasoning", "thinking_blocks", "reasoning_details")
_BESIDE_CONTENT = frozenset({*_REASONING, "refusal", "function_call"})
_NO_REASONING = " "  # DeepSeek and Kimi require the field, and Kimi takes an empty one for missing


class Chat(Format):
    name = "chat"
    title = "Chat Completions"
    usual_model = "gpt-4o"
    signs = Signs(
        roles=("tool", "function"),
        message_fields=("tool_calls", "function_call", "reasoning_content"),
        blocks={"image_url": "type", "file": "type"},
        tool_fields=("function", "custom"),
        body_fields=("max_completion_tokens", "stream_options", "response_format", "reasoning_effort", "n", "stop"),
    )
    list_field = "messages"
    max_bytes = 512_000_000

    def unpack(self, body: Json) -> Request:
        request = self._request(body, _read_block, "max_completion_tokens", "max_tokens")
        legacy = [{"type": "function", "function": function} for function in tools_of(body, "functions")]
        return request._replace(tools=[*request.tools, *legacy]) if legacy else request

    def read(self, raw: Json) -> Message:
        role = blocks.role_of(raw, _ROLES, self.name)
        if role == "tool":
            text, media = blocks.read_output(raw, "content", _read_block)
            call_id = string_at(raw, "tool_call_id" if raw["role"] == "tool" else "name")
            return Message(role, (Part("result", text, call_id, string_at(raw, "name", ""), media, False, raw),), raw)
        parts = blocks.read_content(raw, "content", _read_block)
        if role == "assistant":
            if not _BESIDE_CONTENT.isdisjoint(raw):
                parts = (*_read_reasoning(raw), *parts, *_read_rare_fields(raw))
            parts += tuple([_read_call(call) for call in objects_at(raw, "tool_calls")])
        elif raw.get("tool_calls"):
            raise FormatError(f'A {raw["role"]} message cannot have "tool_calls".')
        elif raw.get("content") is None:
            raise FormatError(f'A {raw["role"]} message must have "content".')
        return Message(role, parts, raw)

    def write(self, message: Message) -> Json:
        if message.only("result"):
            return blocks.outgoing(_write_result(message))
        old = message.raw or {}
        raw = {key: value for key, value in old.items() if value is None or key not in _BESIDE_CONTENT}
        if _ROLES.get(old.get("role", "")) != message.role:
            raw["role"] = message.role
        content, calls = [], []
        for part in message.parts:
            if part.kind == "call" and _is_legacy(part):
                raw["function_call"] = {**part.raw, "arguments": part.text}
            elif part.kind == "call":
                calls.append(_write_call(part))
            elif part.name in _BESIDE_CONTENT:
                raw[part.name] = part.text if isinstance(part.raw, str | None) else part.raw
            else:
                content.append(blocks.write_block(part))
        needs_content = not (message.only("call") or raw.get("refusal") or raw.get("audio"))
        if content or needs_content or old.get("content") or not old:
            raw["content"] = blocks.as_content(content, message) or ("" if needs_content else None)
        return blocks.outgoing({**raw, "tool_calls": calls} if calls else without(raw, "tool_calls"))

    def after_edit(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        if thinking != "bound":
            return list(messages)
        return [blocks.keeping(one, [part for part in one.parts if not _is_bound(part)]) for one in messages]

    def without_reasoning(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        return [_least_reasoning(message) if message else None for message in self.after_edit(messages)]

    def usage(self, usage: Any) -> Usage | None:
        if either(usage, "prompt_tokens") is None:
            return None
        details = either(usage, "prompt_tokens_details")
        return Usage(
            tokens_at(usage, "prompt_tokens"),
            tokens_at(details, "cached_tokens") or tokens_at(usage, "prompt_cache_hit_tokens", "cached_tokens"),
            tokens_at(details, "cache_write_tokens") or tokens_at(usage, "cache_creation_input_tokens"),
            tokens_at(usage, "completion_tokens"),
        )

    def replies(self) -> Replies:
        from ctxfold.formats.chat.replies import ChatReplies

        return ChatReplies(self)

    def tool(self, tool: Tool) -> Json:
        return {"type": "function", "function": tool._asdict()}

    def tool_names(self, request: Request) -> set[str]:
        return names_of(tool.get("function") or tool.get("custom") for tool in request.tools)

    def answer(self, call: Part, text: str) -> Part:
        if _is_legacy(call):
            return Part("result", text, call.id, call.name, raw={"role": "function", "name": call.name}, edited=True)
        return super().answer(call, text)

    def bridge(self, text: str, like: Sequence[Message]) -> Message:
        if any(part.name == "reasoning_content" for message in like for part in message.only("reasoning")):
            return Message(
                "assistant", (Part("reasoning", _NO_REASONING, name="reasoning_content"), Part("text", text))
            )
        return super().bridge(text, like)


def _read_block(block: Json) -> Part:
    kind = block.get("type")
    if kind in ("text", "refusal"):
        return Part("text", string_at(block, kind), raw=block)
    if kind in ("image_url", "video_url", "audio_url"):
        link = {"url": block[kind]} if isinstance(block.get(kind), str) else object_at(block, kind)
        media = blocks.media_at(string_at(link, "url"), kind, string_at(link, "detail", ""))
    elif kind == "input_audio":
        media = blocks.media_of("audio", string_at(object_at(block, kind), "data"))
    elif kind == "file":
        media = blocks.file_of(object_at(block, kind))
    else:
        return blocks.opaque(block, Chat.name)
    return Part("media", media=(media,), raw=block)


def _read_reasoning(raw: Json) -> list[Part]:
    parts: list[Part] = []
    for key in _REASONING:
        if (value := raw.get(key)) is not None:
            # Gateways repeat the same reasoning in a second field, and the model reads it once.
            text = "" if parts else value if isinstance(value, str) else to_json(value)
            parts.append(Part("reasoning", text, name=key, raw=value))
    return parts


def _read_rare_fields(raw: Json) -> list[Part]:
    parts = []
    if refusal := string_at(raw, "refusal", ""):
        parts.append(Part("text", refusal, name="refusal", raw=refusal))
    if raw.get("function_call") is not None:
        call = object_at(raw, "function_call")
        name = string_at(call, "name")
        parts.append(Part("call", string_at(call, "arguments", ""), name, name, raw=call))
    return parts


def _is_legacy(call: Part) -> bool:
    """Whether this is a `function_call`, which has no id and is answered in the role "function"."""
    return call.raw is not None and "id" not in call.raw


def _call_fields(call: Json) -> tuple[str, str]:
    return ("custom", "input") if call.get("type") == "custom" else ("function", "arguments")


def _read_call(call: Json) -> Part:
    holder, key = _call_fields(call)
    function = object_at(call, holder)
    arguments = function.get(key)
    text = arguments if isinstance(arguments, str) else to_json(arguments or {})  # local servers take an object
    name = string_at(function, "name")
    return Part("call", text, string_at(call, "id"), name, (), False, call)


def _write_call(part: Part) -> Json:
    call: Json = part.raw or {"id": part.id, "type": "function", "function": {"name": part.name}}
    if not blocks.is_rewritten(part):
        return call
    holder, key = _call_fields(call)
    return {**call, holder: {**without(call[holder], "parsed_arguments"), key: part.text}}


def _write_result(message: Message) -> Json:
    if len(message.parts) > 1:
        raise FormatError("A Chat Completions tool message holds one result and nothing else.")
    part = message.parts[0]
    raw: Json = part.raw or {"role": "tool", "tool_call_id": part.id}
    return {**raw, "content": part.text} if blocks.is_rewritten(part) else raw


def _is_bound(part: Part) -> bool:
    """Whether this is Claude's thinking, passed on by a gateway: its signature covers the prefix."""
    if part.kind != "reasoning" or not isinstance(part.raw, list):
        return False
    return part.name == "thinking_blocks" or any("anthropic" in str(field(item, "format")) for item in part.raw)


def _least_reasoning(message: Message) -> Message:
    parts = []
    for part in message.parts:
        if part.kind != "reasoning" or isinstance(part.raw, list):  # lists hold signatures that calls depend on
            parts.append(part)
        elif part.name == "reasoning_content":
            parts.append(part.saying(_NO_REASONING) if part.text.strip() else part)
    return message if tuple(parts) == message.parts else message.with_parts(parts)
