"""The formats by name, and how to tell which one a request, a message or a usage is in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.formats.values import either, field, wrong
from ctxfold.messages import Json, Usage

if TYPE_CHECKING:
    from ctxfold.formats.base import Format

FORMATS: dict[str, Format] = {}

_USUAL = "chat"
# Fields under which a response, or an event of a stream, holds its usage.
_USAGE_HOLDERS = ("usage", "usage_metadata", "usageMetadata", "response", "message", "metadata")

_roles: dict[str, str] = {}
_message_fields: list[tuple[str, str]] = []
_blocks: dict[str, tuple[str, str]] = {}
_block_fields: dict[str, str] = {}


def register(*formats: Format) -> None:
    for format in formats:
        FORMATS[format.name] = format
        _roles.update(dict.fromkeys(format.signs.roles, format.name))
        _message_fields[:0] = [(name, format.name) for name in format.signs.message_fields]
        _blocks.update({kind: (needed, format.name) for kind, needed in format.signs.blocks.items()})
        _block_fields.update(dict.fromkeys(format.signs.block_fields, format.name))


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
    return FORMATS[name or _USUAL].listed(body)


def detect(body: Json, messages: Sequence[Any], model: str = "", default: Format | None = None) -> Format:
    """The format that the body's fields and these messages show. `default`, then the model, settles a tie."""
    if name := _api_of_list(body) or _api_of_messages(messages) or _api_of_fields(body):
        return FORMATS[name]
    if default and ("messages" not in body or default.list_field == "messages"):
        return default
    model = (model or str(body.get("model") or "")).lower()
    return next((each for each in reversed(FORMATS.values()) if each.is_likely(body, messages, model)), FORMATS[_USUAL])


def read_usage(usage: Any) -> Usage:
    """Read the usage of any supported API, or of a whole response, as a dict or an SDK object."""
    return _found_usage(usage)[0]


def read_charges(usage: Any) -> list[tuple[Usage, int]]:
    """Each pass that the provider bills, with the tokens that it cached for an hour."""
    whole, source = _found_usage(usage)
    return [
        (whole if each is source else read_usage(each), max(api.cached_for_an_hour(each) for api in FORMATS.values()))
        for each in either(source, "iterations") or [source]
    ]


def _found_usage(usage: Any) -> tuple[Usage, Any]:
    source = usage
    for _ in range(3):
        readings = (format.usage(source) for format in FORMATS.values())
        if found := source if isinstance(source, Usage) else next(filter(None, readings), None):
            return found, source
        source = either(source, *_USAGE_HOLDERS)
    raise CtxfoldError(
        f"This {type(usage).__name__} holds no token usage. Pass the response or its `usage`; "
        'a Chat Completions stream reports it only with stream_options={"include_usage": True}.'
    )


def api_of_block(block: Any) -> str:
    kind = field(block, "type")
    if kind is None and isinstance(block, dict):
        return _block_fields.get(next(iter(block), ""), "")
    needed, name = _blocks.get(kind, ("", "")) if isinstance(kind, str) else ("", "")
    return name if name and field(block, needed) is not None else ""


def api_of_message(message: Any) -> str:
    """Judges by the message's own fields, not by its blocks. An empty list of calls says nothing."""
    role = field(message, "role")
    for key, name in _message_fields:
        if (value := field(message, key)) is not None and (value or not key.endswith(("call", "calls"))):
            return name
    if isinstance(role, str) and role in _roles:
        return _roles[role]
    if kind := field(message, "type"):
        for format in FORMATS.values():
            if format.signs.item_types and (role is None or kind in format.signs.item_types):
                return format.name
    return ""


def refuse_foreign(found: str, expected: str) -> None:
    if found and found != expected:
        titles = FORMATS[found].title, FORMATS[expected].title
        raise FormatError("The formats are mixed: {} content stands among {} messages.".format(*titles))


def _api_of_list(body: Json) -> str:
    lists = {each.list_field: each.name for each in FORMATS.values() if each.list_field in body}
    if len(lists) > 1:
        raise FormatError('The formats are mixed: the request has both "{}" and "{}".'.format(*lists))
    if lists:
        return "" if "messages" in lists else lists.popitem()[1]
    for format in FORMATS.values():
        for key, kind in format.signs.in_place_of_list.items():
            if key in body and isinstance(body[key], kind):
                return format.name
    return ""


def _api_of_messages(messages: Sequence[Any]) -> str:
    found = ""
    for api in _signs(messages):
        if found and api and api != found:
            titles = FORMATS[found].title, FORMATS[api].title
            raise FormatError("The formats are mixed: the messages have both {} and {} content.".format(*titles))
        found = found or api
    return found


def _signs(messages: Sequence[Any]) -> Iterator[str]:
    for message in messages:
        yield api_of_message(message)
        if isinstance(content := field(message, "content"), list):
            yield from map(api_of_block, content)


def _api_of_fields(body: Json) -> str:
    tools = body.get("tools")
    if isinstance(tools, list | tuple) and (api := next(filter(None, map(_api_of_tool, tools)), "")):
        return api
    for format in FORMATS.values():
        pair = format.signs.body_pair
        if not body.keys().isdisjoint(format.signs.body_fields) or (pair and body.get(pair[0]) and pair[1] in body):
            return format.name
    return ""


def _api_of_tool(tool: Any) -> str:
    by_field = (each for each in FORMATS.values() for key in each.signs.tool_fields if field(tool, key))
    by_type = (each for each in FORMATS.values() if each.signs.tool_type == (field(tool, "type") or None))
    found = next(by_field, None) or next(by_type, None)
    return found.name if found else ""
