"""What gives away the API that a message, block or tool was written for. Each function gives "" when nothing does."""

from __future__ import annotations

from typing import Any

from ctxfold.errors import FormatError
from ctxfold.formats.values import field

TITLES = {"chat": "Chat Completions", "responses": "Responses", "anthropic": "Anthropic Messages", "gemini": "Gemini"}

_BLOCKS = {
    **dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), "responses"),
    **dict.fromkeys(("tool_use", "tool_result", "server_tool_use", "mcp_tool_use"), "anthropic"),
    **dict.fromkeys(("redacted_thinking", "compaction"), "anthropic"),
    **dict.fromkeys(("image_url", "file"), "chat"),
}
# Servers that speak Chat use these names too, but with other fields.
_ANTHROPIC_FIELD = {"thinking": "signature", "image": "source", "document": "source"}


def api_of_block(block: Any) -> str:
    kind = field(block, "type")
    if not isinstance(kind, str):
        return ""
    if kind in _ANTHROPIC_FIELD and field(block, _ANTHROPIC_FIELD[kind]) is not None:
        return "anthropic"
    return _BLOCKS.get(kind, "")


def api_of_message(message: Any) -> str:
    """Judges by the message's own fields, not by its blocks."""
    role = field(message, "role")
    if role == "model" or field(message, "parts") is not None:
        return "gemini"
    if role in ("tool", "function") or field(message, "tool_calls") or field(message, "function_call"):
        return "chat"
    if field(message, "reasoning_content") is not None:
        return "chat"
    kind = field(message, "type")
    return "responses" if kind and (role is None or kind == "additional_tools") else ""


def api_of_tool(tool: Any) -> str:
    if field(tool, "function") or field(tool, "custom"):
        return "chat"
    if field(tool, "input_schema"):
        return "anthropic"
    if field(tool, "functionDeclarations") or field(tool, "function_declarations"):
        return "gemini"
    return "responses" if field(tool, "type") == "function" else ""


def refuse_foreign(found: str, expected: str) -> None:
    if found and found != expected:
        raise FormatError(f"The formats are mixed: {TITLES[found]} content stands among {TITLES[expected]} messages.")
