"""Anthropic Messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ctxfold.errors import CtxfoldError
from ctxfold.formats import blocks
from ctxfold.formats.base import Format, Signs
from ctxfold.formats.registry import refuse_foreign
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import as_object, either, field, object_at, string_at, to_json, tokens_at, without
from ctxfold.messages import Json, Message, Part, Request, Role, Thinking, Tool, Usage

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system"}
_COMPACT = "compact_20260112"
_LOWEST_TRIGGER = 50_000


class Anthropic(Format):
    name = "anthropic"
    title = "Anthropic Messages"
    usual_model = "claude"
    signs = Signs(
        blocks={
            **dict.fromkeys(("tool_use", "tool_result", "server_tool_use", "mcp_tool_use"), "type"),
            **dict.fromkeys(("redacted_thinking", "compaction"), "type"),
            # Servers that speak Chat use these names too, but with other fields.
            "thinking": "signature",
            "image": "source",
            "document": "source",
        },
        tool_fields=("input_schema",),
        body_fields=("anthropic_version", "stop_sequences", "output_config", "context_management", "thread"),
        body_pair=("system", "max_tokens"),
    )
    list_field = "messages"
    results_share_a_message = True
    text_may_follow_results = True
    max_bytes = 32_000_000
    joins_turns = True
    user_goes_first = True
    refuses_empty = True
    compaction_headers: ClassVar[Mapping[str, str]] = {"anthropic-beta": "compact-2026-01-12"}

    def unpack(self, body: Json) -> Request:
        return self._request(body, _read_block, "max_tokens")._replace(on_server=bool(body.get("thread")))

    def read(self, raw: Json) -> Message:
        if field(raw, "role") == "system" and raw.get("content") is None and raw.get("output_config"):
            return Message("system", (), raw)
        return blocks.read_turn(raw, _ROLES, self.name, _read_block)

    def write(self, message: Message) -> Json:
        parts = sorted(message.parts, key=lambda part: part.kind != "result")
        content = [_write_block(part) for part in parts if part.kind != "text" or part.text.strip()]
        role = "user" if message.role == "tool" else message.role
        return blocks.outgoing({**(message.raw or {}), "role": role, "content": blocks.as_content(content, message)})

    def after_edit(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        searches = [part.text for message in messages for part in message.only("server_result")]
        kept = [message.changing(lambda part: _uncited(part, searches)) for message in messages]
        return list(map(blocks.without_reasoning, kept)) if thinking == "bound" else [*kept]

    def without_reasoning(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        if thinking == "required":
            return [message.changing(_without_thought) for message in messages]
        return list(map(blocks.without_reasoning, messages))

    def is_likely(self, body: Json, messages: Sequence[Any], model: str) -> bool:
        opens_with_system = bool(messages) and field(messages[0], "role") in ("system", "developer")
        return ("claude" in model or (bool(body.get("system")) and not model)) and not opens_with_system

    def starts_afresh(self, message: Message) -> bool:
        return any(part.kind == "compaction" for part in message.parts)

    def is_passing(self, message: Message) -> bool:
        return message.role == "system" and field(message.raw, "clear_at") == "next_user_message"

    def merged_system(self, messages: Sequence[Message]) -> list[Message]:
        """One message, since the API takes a system message only between a user's turn and the model's."""
        configs = [config for message in messages if isinstance(config := field(message.raw, "output_config"), dict)]
        config = {key: value for each in configs for key, value in each.items() if value is not None}
        if not (config or any(message.parts for message in messages)):
            return []
        merged = blocks.joined([message for message in messages if message.parts] or messages)
        fields = without(merged.raw or {}, "clear_at", "output_config")
        return [merged._replace(raw=fields | ({"output_config": config} if config else {}))]

    def usage(self, usage: Any) -> Usage | None:
        if either(usage, "input_tokens") is None:
            return None
        # The totals add up every pass of a server-side loop. Only the last pass shows the prompt's size.
        passes = [step for step in either(usage, "iterations") or () if either(step, "type") == "message"]
        last = passes[-1] if passes else usage
        read, written = tokens_at(last, "cache_read_input_tokens"), tokens_at(last, "cache_creation_input_tokens")
        return Usage(tokens_at(last, "input_tokens") + read + written, read, written, tokens_at(usage, "output_tokens"))

    def replies(self) -> Replies:
        from ctxfold.formats.anthropic.replies import AnthropicReplies

        return AnthropicReplies(self)

    def tool(self, tool: Tool) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def carries_text(self, part: Part) -> bool:
        raw = part.raw if part.kind in ("call", "result") and part.raw else {}
        if field(raw.get("caller"), "type") not in (None, "direct"):
            return False  # the result goes to a program, not to the model
        content = raw.get("content")
        return not (isinstance(content, list) and any(block.get("type") == "tool_reference" for block in content))

    def own_problems(self, messages: Sequence[Message]) -> list[str]:
        found = []
        for index, message in enumerate(messages):
            if any(part.kind != "result" for part in message.parts[: len(message.only("result"))]):
                found.append(f"Message {index} has other content ahead of a result.")
            if any(not part.text.strip() for part in message.only("text")):
                found.append(f"Message {index} has a blank text block.")
            if message.role == "system" and any(after.role == "user" for after in messages[index + 1 : index + 2]):
                found.append(f"Message {index} is a system message ahead of a user turn.")
        return found

    def with_compaction(self, body: Json, trigger: int) -> Json:
        management = body.get("context_management") or {}
        edits = list(management.get("edits") or ())
        if body.get("compaction") or any(edit.get("type") == _COMPACT for edit in edits):
            return body
        if trigger < _LOWEST_TRIGGER:
            raise CtxfoldError(
                f"Anthropic compacts at {_LOWEST_TRIGGER:,} tokens or more, not at {trigger:,}. "
                'Raise the budget, or use compaction="ctxfold".'
            )
        edits.append({"type": _COMPACT, "trigger": {"type": "input_tokens", "value": trigger}})
        return {**body, "context_management": {**management, "edits": edits}}


def _read_block(block: Json) -> Part:
    if "type" not in block and len(block) == 1:
        refuse_foreign("converse", Anthropic.name)
    kind = string_at(block, "type")
    if kind == "text":
        return Part("text", string_at(block, "text"), "", "", (), False, block)
    if kind == "tool_result":
        return _read_result(block)
    if kind.endswith("tool_use"):
        arguments, name = to_json(block.get("input", {})), string_at(block, "name")
        return Part("call" if kind == "tool_use" else "server_call", arguments, string_at(block, "id"), name, raw=block)
    if kind in ("thinking", "redacted_thinking"):
        seal = str(either(block, "signature", "data") or "")
        return Part("reasoning", string_at(block, "thinking", ""), raw=block, seal=seal)
    if kind in ("image", "document"):
        return _read_media(block)
    if kind.endswith("_tool_result"):
        return _read_server_result(block)
    if kind == "compaction" and block.get("content"):
        return Part("compaction", string_at(block, "content"), raw=block)
    if kind == "search_result":
        texts = (
            string_at(block, "title", ""),
            string_at(block, "source", ""),
            blocks.read_output(block, "content", _read_block)[0],
        )
        return Part("media", "\n".join(filter(None, texts)), raw=block)
    if kind == "fallback":  # the model never sees it
        return Part("opaque", raw=block)
    part = blocks.opaque(block, Anthropic.name)
    return part._replace(loads=_loaded([block.get("tool")])) if kind == "tool_addition" else part


def _read_result(block: Json) -> Part:
    text, media = blocks.read_output(block, "content", _read_block)
    status, loads = block.get("status"), _loaded(block.get("content"))
    is_error = bool(block.get("is_error")) or status == "failed"
    call_id = string_at(block, "tool_use_id")
    return Part("result", text, call_id, "", media, is_error, block, loads=loads, is_open=status == "running")


def _loaded(references: Any) -> tuple[str, ...]:
    if not isinstance(references, list):
        return ()
    return tuple(
        str(either(each, "tool_name", "name")) for each in references if field(each, "type") == "tool_reference"
    )


def _read_media(block: Json) -> Part:
    source = object_at(block, "source")
    if source.get("type") in ("text", "content"):
        text, media = blocks.read_output(source, "data" if source["type"] == "text" else "content", _read_block)
    else:
        kind = "image" if block["type"] == "image" else "pdf"
        text, media = "", (blocks.media_of(kind, string_at(source, "data", "")),)
    texts = (string_at(block, "title", ""), string_at(block, "context", ""), text)
    return Part("media", "\n".join(filter(None, texts)), media=media, raw=block)


def _read_server_result(block: Json) -> Part:
    call_id, content = string_at(block, "tool_use_id"), block.get("content")
    if field(page := field(content, "content"), "type") == "document":
        return _read_media(page)._replace(kind="server_result", id=call_id, raw=block)
    if block["type"] == "mcp_tool_result":
        return _read_result(block)._replace(kind="server_result")
    return Part("server_result", to_json(content), call_id, raw=block, loads=_loaded(field(content, "tool_references")))


def _uncited(part: Part, searches: Sequence[str]) -> Part:
    """A citation finds its source by a number that a fold changes. Only one of its own round's searches is safe."""
    if part.kind != "text" or not isinstance(citations := field(part.raw, "citations"), list):
        return part
    pages = [to_json(field(citation, "url") or "") for citation in citations]
    is_safe = all(any(f'"url": {page}' in search for search in searches) for page in pages)
    return part if is_safe else part.saying(part.text)


def _without_thought(part: Part) -> Part:
    is_thought = part.kind == "reasoning" and part.text.strip()
    return part._replace(text=" ", raw={**part.raw, "thinking": " "}) if is_thought else part


def _write_block(part: Part) -> Json:
    if part.kind == "call" and blocks.is_rewritten(part):
        return {**(part.raw or {"type": "tool_use", "id": part.id, "name": part.name}), "input": as_object(part.text)}
    if part.kind == "result" and blocks.is_rewritten(part):
        result = without(part.raw or {"type": "tool_result", "tool_use_id": part.id}, "is_error")
        result["content"] = part.text
        if "status" in result and not part.is_open:  # the API refuses the two fields together
            result["status"] = "failed" if part.is_error else "completed"
        elif part.is_error:
            result["is_error"] = True
        return result
    return blocks.write_block(part)
