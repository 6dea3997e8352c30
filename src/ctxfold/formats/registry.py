"""The four formats, and how to tell which one a request is in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ctxfold.errors import FormatError
from ctxfold.formats.anthropic import Anthropic
from ctxfold.formats.base import Format
from ctxfold.formats.chat import Chat
from ctxfold.formats.gemini import Gemini
from ctxfold.formats.responses import Responses
from ctxfold.formats.signs import TITLES, api_of_block, api_of_message, api_of_tool
from ctxfold.formats.values import field, wrong
from ctxfold.messages import Json

FORMATS: dict[str, Format] = {format.name: format for format in (Chat(), Responses(), Anthropic(), Gemini())}

_CHAT_FIELDS = frozenset(
    {"max_completion_tokens", "stream_options", "response_format", "reasoning_effort", "n", "stop"}
)
_ANTHROPIC_FIELDS = frozenset({"anthropic_version", "stop_sequences", "output_config", "context_management", "thread"})
_RESPONSES_FIELDS = frozenset({"input", "previous_response_id", "conversation"})


def named(name: str) -> Format:
    if not isinstance(name, str) or name not in FORMATS:
        raise FormatError(f"There is no format named {name!r}. Choose from {', '.join(FORMATS)}.")
    return FORMATS[name]


def listed(body: Json) -> Sequence[Any]:
    """The body's messages, whichever API it is for."""
    if not isinstance(body, dict):
        raise wrong("A request", "an object", body)
    name = _api_of_list(body)
    if not name and "messages" not in body:
        raise FormatError('The request is in no known format: it has no "messages", "input" or "contents".')
    return FORMATS[name or "chat"].listed(body)


def detect(body: Json, messages: Sequence[Any], model: str = "", default: Format | None = None) -> Format:
    """The format that the body's fields and these messages show. `default`, then the model, settles a tie."""
    name = _api_of_list(body) or _api_of_messages(messages) or _api_of_fields(body)
    if name:
        return FORMATS[name]
    if default and ("messages" not in body or default.list_field == "messages"):
        return default
    model = (model or str(body.get("model") or "")).lower()
    if "gemini" in model and "messages" not in body and not any(field(one, "role") for one in messages):
        return FORMATS["gemini"]  # the SDK's strings and loose parts
    opens_with_system = bool(messages) and field(messages[0], "role") in ("system", "developer")
    is_anthropic = "claude" in model or (bool(body.get("system")) and not model)
    return FORMATS["anthropic" if is_anthropic and not opens_with_system else "chat"]


def _api_of_list(body: Json) -> str:
    lists = [key for key in ("messages", "input", "contents") if key in body]
    if len(lists) > 1:
        raise FormatError(f'The formats are mixed: the request has both "{lists[0]}" and "{lists[1]}".')
    if "messages" in body:
        return ""
    if "contents" in body:
        return "gemini"
    return "responses" if isinstance(body.get("prompt"), dict) or not _RESPONSES_FIELDS.isdisjoint(body) else ""


def _api_of_messages(messages: Sequence[Any]) -> str:
    found = ""
    for api in _signs(messages):
        if found and api and api != found:
            raise FormatError(
                f"The formats are mixed: the messages have both {TITLES[found]} and {TITLES[api]} content."
            )
        found = found or api
    return found


def _signs(messages: Sequence[Any]) -> Iterator[str]:
    for message in messages:
        yield api_of_message(message)
        if isinstance(content := field(message, "content"), list):
            yield from map(api_of_block, content)


def _api_of_fields(body: Json) -> str:
    tools = body.get("tools")
    if isinstance(tools, list | tuple) and (api := next(filter(None, map(api_of_tool, tools)), "")):
        return api
    if not _CHAT_FIELDS.isdisjoint(body):
        return "chat"
    if not _ANTHROPIC_FIELDS.isdisjoint(body) or (body.get("system") and "max_tokens" in body):
        return "anthropic"
    return ""
