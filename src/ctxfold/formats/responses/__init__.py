"""OpenAI Responses, where each call, result and piece of reasoning is an item of its own."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ctxfold.errors import FormatError
from ctxfold.formats import blocks
from ctxfold.formats.base import Format, Signs
from ctxfold.formats.replies import Replies
from ctxfold.formats.responses import items, notices
from ctxfold.formats.responses.items import read_block
from ctxfold.formats.values import either, field, tokens_at, without
from ctxfold.messages import Json, Message, Part, Request, Role, Thinking, Tool, Usage

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
# The other kinds of item require their id, and an id requires the reasoning that led to it.
_ID_IS_OPTIONAL = (None, "message", "function_call", "custom_tool_call", "shell_call", "apply_patch_call")


class Responses(Format):
    name = "responses"
    title = "Responses"
    usual_model = "gpt-4o"
    signs = Signs(
        item_types=("additional_tools",),
        blocks=dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), "type"),
        tool_type="function",
        in_place_of_list={"previous_response_id": object, "conversation": object, "prompt": dict},
    )
    list_field = "input"
    system_field = "instructions"
    max_bytes = 512_000_000
    parts_are_items = True
    results_follow_at_once = False

    def listed(self, body: Json) -> Sequence[Any]:
        given = field(body, "input")
        if isinstance(given, str):
            return [{"role": "user", "content": given}]
        if given is None and (isinstance(field(body, "prompt"), dict) or _is_on_server(body)):
            return []
        return super().listed(body)

    def unpack(self, body: Json) -> Request:
        return self._request(body, read_block, "max_output_tokens")._replace(on_server=_is_on_server(body))

    def read(self, raw: Json) -> Message:
        if _is_from_an_agent(raw):
            return Message("user", blocks.read_content(raw, "content", read_block), raw)
        return blocks.read_turn(raw, _ROLES, self.name, read_block) if _is_message(raw) else items.read(raw)

    def write(self, message: Message) -> Json:
        old = message.raw or {}
        whole = [part for part in message.parts if _is_item(part, old)]
        if whole and len(message.parts) > 1:
            raise FormatError("In Responses, a call, a result or reasoning is an item of its own.")
        if whole:
            return blocks.outgoing(items.write(whole[0]))
        text_type = "output_text" if message.role == "assistant" else "input_text"
        content = blocks.as_content([blocks.write_block(part, text_type) for part in message.parts], message) or ""
        is_same = _is_from_an_agent(old) or (_is_message(old) and _ROLES.get(old.get("role", "")) == message.role)
        # OpenAI infers the type of a message, but llama.cpp does not.
        return blocks.outgoing({**(old if is_same else {"type": "message", "role": message.role}), "content": content})

    def identity(self, raw: Json) -> Json:
        return blocks.essence(without(raw, "type") if raw.get("type") == "message" else raw)

    def after_edit(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        stranded = _stranded_reasoning(messages)
        return [None if index in stranded else message for index, message in enumerate(messages)]

    def without_reasoning(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        kept: list[Message | None] = []
        is_needed = False
        for message in reversed(messages):
            raw = message.raw or {}
            if message.only("reasoning"):
                kept.append(message if is_needed else None)
                continue
            is_needed = message.role == "assistant" and bool(raw.get("id")) and raw.get("type") not in _ID_IS_OPTIONAL
            if message.role == "assistant" and raw.get("id") and not is_needed:
                message = _without_id(message, raw)
            kept.append(message)
        return kept[::-1]

    def is_report(self, message: Message) -> bool:
        """Agents are named by paths. What one hears from above is its task, as from "/root" to "/root/tests"."""
        raw = message.raw or {}
        return _is_from_an_agent(raw) and not str(raw.get("recipient")).startswith(f"{raw.get('author')}/")

    def merged_system(self, messages: Sequence[Message]) -> list[Message]:
        merged: list[Message] = []
        for is_message, run in groupby(notices.in_force(messages), lambda message: _is_message(message.raw or {})):
            merged += (super().merged_system if is_message else notices.apart)(list(run))
        return merged

    def marked(self, message: Json, marker: Json) -> Json:
        """Only input blocks take a marker."""
        if message.get("type") in ("function_call_output", "custom_tool_call_output"):
            return blocks.with_marker(message, marker, "output", "input_text")
        if _is_message(message) and message.get("role") != "assistant":
            return blocks.with_marker(message, marker, "content", "input_text")
        return message

    def usage(self, usage: Any) -> Usage | None:
        if either(usage, "input_tokens_details") is None:
            return None
        details = either(usage, "input_tokens_details")
        return Usage(
            tokens_at(usage, "input_tokens"),
            tokens_at(details, "cached_tokens"),
            tokens_at(details, "cache_write_tokens"),
            tokens_at(usage, "output_tokens"),
        )

    def replies(self) -> Replies:
        from ctxfold.formats.responses.replies import ResponsesReplies

        return ResponsesReplies(self)

    def tool(self, tool: Tool) -> Json:
        # Responses makes a schema strict unless told otherwise, and then every argument is required.
        return {"type": "function", **tool._asdict(), "strict": False}

    def carries_text(self, part: Part) -> bool:
        return items.carries_text(part)

    def answer(self, call: Part, text: str) -> Part:
        return items.answer(call, text)

    def own_problems(self, messages: Sequence[Message]) -> list[str]:
        stranded = sorted(_stranded_reasoning(messages))
        return [f"Message {index} is reasoning without the item that followed it." for index in stranded]

    def with_compaction(self, body: Json, trigger: int) -> Json:
        entries = body.get("context_management") or []
        if any(entry.get("type") == "compaction" for entry in entries):
            return body
        return {**body, "context_management": [*entries, {"type": "compaction", "compact_threshold": trigger}]}


def _is_on_server(body: Json) -> bool:
    return bool(field(body, "previous_response_id") or field(body, "conversation"))


def _is_message(raw: Json) -> bool:
    kind = field(raw, "type")
    return kind == "message" or (kind is None and not (field(raw, "id") and "role" not in raw))


def _is_from_an_agent(raw: Json) -> bool:
    """Codex sends these as input. Where the provider runs the agents, they are part of its reply, and name one."""
    return field(raw, "type") == "agent_message" and not raw.get("agent")


def _is_item(part: Part, holder: Json) -> bool:
    return part.kind in ("call", "result") or (part.raw is holder and not blocks.is_rewritten(part))


def _without_id(message: Message, raw: Json) -> Message:
    bare = without(raw, "id")
    parts = [part._replace(raw=bare) if part.raw is raw else part for part in message.parts]
    return Message(message.role, tuple(parts), bare)


def _stranded_reasoning(messages: Sequence[Message]) -> set[int]:
    stranded, has_successor = set(), False
    for index in reversed(range(len(messages))):
        if not messages[index].only("reasoning"):
            has_successor = messages[index].role == "assistant"
        elif not has_successor:
            stranded.add(index)
    return stranded
