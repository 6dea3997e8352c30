"""Reading and writing that several APIs share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ctxfold.entries import TAGS
from ctxfold.errors import FormatError
from ctxfold.formats.registry import api_of_block, api_of_message, refuse_foreign
from ctxfold.formats.values import field, objects_at, to_json, without, wrong
from ctxfold.messages import Json, Media, Message, Part, Role

MARKERS = ("cache_control", "prompt_cache_breakpoint", "cachePoint")
# The fields that hold more of a message's structure. All others, such as a call's arguments, are the user's data.
NESTING = ("content", "output", "tool_calls", "function", "source")
TEXT_TYPES = ("text", "input_text", "output_text")

_STANDARD_ALPHABET = str.maketrans("-_", "+/")
_NOT_CONTENT = TAGS | {*MARKERS, "index"}


def role_of(raw: Json, roles: Mapping[str, Role], api: str) -> Role:
    if not isinstance(raw, dict):
        raise wrong("A message", "an object", raw)
    role = raw.get("role")
    if isinstance(role, str) and role in roles and "parts" not in raw:
        return roles[role]
    refuse_foreign(api_of_message(raw), api)
    raise FormatError(f'"role" must be one of {", ".join(roles)}, but it is {role!r:.40}.')


def read_turn(raw: Json, roles: Mapping[str, Role], api: str, read_block: Callable[[Json], Part]) -> Message:
    """A message that has all its parts in "content"."""
    role = role_of(raw, roles, api)
    if len(raw) > 2:  # a role and content alone fit any API
        refuse_foreign(api_of_message(raw), api)
    if raw.get("content") is None:
        raise FormatError(f'A {raw["role"]} message must have "content".')
    return message_of(role, read_content(raw, "content", read_block), raw)


def message_of(role: Role, parts: tuple[Part, ...], raw: Json) -> Message:
    """One that holds any result has the role "tool"."""
    kinds = [part.kind for part in parts]
    role = "tool" if "result" in kinds else role
    if role != "assistant" and "call" in kinds:
        raise FormatError("A tool call must be in a message of the model's own, apart from any result.")
    return Message(role, parts, raw)


def read_content(holder: Json, key: str, read_block: Callable[[Json], Part]) -> tuple[Part, ...]:
    """The parts of a field that holds a string, a list of blocks or nothing."""
    content = holder.get(key)
    if isinstance(content, str):
        return (Part("text", content, "", "", (), False, content),) if content else ()
    if content is None or isinstance(content, list):
        return tuple([read_block(block) for block in objects_at(holder, key)])
    raise wrong(f'"{key}"', "a string or a list", content)


def read_output(holder: Json, key: str, read_block: Callable[[Json], Part]) -> tuple[str, tuple[Media, ...]]:
    """Such a field as one text and its media."""
    content = holder.get(key)
    if isinstance(content, str):
        return content, ()
    parts = read_content(holder, key, read_block)
    return "\n".join([part.text for part in parts if part.text]), tuple(one for part in parts for one in part.media)


def opaque(block: Json, api: str) -> Part:
    refuse_foreign(api_of_block(block), api)
    return Part("opaque", to_json(unmarked(block)), raw=block)


def standard_base64(data: str) -> str:
    return data.translate(_STANDARD_ALPHABET) if "-" in data or "_" in data else data


def media_of(mime_type: str, data: str = "", detail: str = "") -> Media:
    data = standard_base64(data)
    for kind in ("image", "audio", "video", "pdf"):
        if kind in mime_type:
            return Media(kind, data, detail)
    return Media("file", data, detail)


def media_at(url: str, mime_type: str, detail: str = "") -> Media:
    """The medium at a link or in a data URL. `mime_type` is what the block that holds it implies."""
    if not url.startswith("data:"):
        return media_of(mime_type, "", detail)
    header, _, data = url.partition(",")
    return media_of(mime_type or header, data, detail)


def file_of(holder: Json) -> Media:
    """A file in either of OpenAI's APIs. One that does not say what it is counts as a PDF, the usual case."""
    data, name = str(holder.get("file_data") or ""), str(holder.get("filename") or ".pdf")
    if data.startswith("data:"):
        return media_at(data, "")
    return media_of("pdf" if name.lower().endswith(".pdf") else "", data)


def is_rewritten(part: Part) -> bool:
    """Whether a part's text must be written afresh. What a provider signed or ran itself never is."""
    return part.raw is None or (part.edited and part.kind in ("text", "call", "result", "media", "opaque"))


def write_block(part: Part, text_type: str = "text") -> Json:
    """A part that is no call or result: its own block, or else a text block."""
    if isinstance(part.raw, dict) and not is_rewritten(part):
        return part.raw
    if not isinstance(part.raw, dict) or part.raw.get("type") not in TEXT_TYPES:
        return {"type": text_type, "text": part.text, **({"annotations": []} if text_type == "output_text" else {})}
    # Citations and annotations point into the old text.
    emptied: Json = {key: [] for key in ("annotations", "logprobs") if part.raw.get(key)}
    return {**without(part.raw, "citations"), **emptied, "text": part.text}


def as_content(blocks: list[Json], message: Message) -> str | list[Json]:
    """A string for a lone text block, unless the message came with a list."""
    is_lone_text = len(blocks) == 1 and blocks[0].get("type") in TEXT_TYPES
    if is_lone_text and not isinstance((message.raw or {}).get("content"), list):
        return str(blocks[0]["text"])
    return blocks


def outgoing(raw: Json) -> Json:
    """A written message as it may be sent: without our tags or the caller's cache markers."""
    return without(unmarked(raw), *TAGS)


def unmarked(holder: Json) -> Json:
    clean = without(holder, *MARKERS)
    for key in NESTING:
        value = clean.get(key)
        if isinstance(value, dict):
            clean[key] = unmarked(value)
        elif isinstance(value, list):
            kept = [child for child in value if field(child, "cachePoint") is None]  # that marker is a whole block
            clean[key] = [unmarked(child) if isinstance(child, dict) else child for child in kept]
    return clean


def essence(holder: Json) -> Json:
    """A message or block without tags, markers and empty fields, and with a string for a lone text block."""
    clean = holder
    for key, value in holder.items():
        if key in _NOT_CONTENT:
            kept = None
        elif type(value) is str and value:
            continue
        elif key in NESTING:
            kept = _nested_essence(value) or None
        else:
            kept = None if value == [] or (key == "is_error" and not value) else value
        if kept is None or kept is not value:
            if clean is holder:
                clean = dict(holder)
            if kept is None:
                del clean[key]
            else:
                clean[key] = kept
    return clean


def _nested_essence(value: Any) -> Any:
    if isinstance(value, dict):
        return essence(value)
    if not isinstance(value, list):
        return value
    blocks = [essence(block) if isinstance(block, dict) else block for block in value]
    if _is_bare_text(blocks):
        return blocks[0]["text"]
    return value if blocks == value else blocks


def _is_bare_text(blocks: Sequence[Any]) -> bool:
    block = blocks[0] if len(blocks) == 1 else None
    return isinstance(block, dict) and len(block) == 2 and "text" in block and block.get("type") in TEXT_TYPES


def keeping(message: Message, parts: Sequence[Part]) -> Message | None:
    """The message itself if these are all its parts, None if there are none, and otherwise an edited copy."""
    if len(parts) == len(message.parts):
        return message
    return message.with_parts(parts) if parts else None


def joined(messages: Sequence[Message]) -> Message:
    """The first message, with the parts of all."""
    return messages[0].with_parts([part for message in messages for part in message.parts])


def without_reasoning(message: Message) -> Message | None:
    return keeping(message, [part for part in message.parts if part.kind != "reasoning"])


def markers_on(holders: Iterable[Any]) -> list[Json]:
    """The markers on these messages, blocks or tools, in the order of the prompt."""
    found: list[Json] = []
    for holder in holders:
        fields = holder if isinstance(holder, dict) else getattr(holder, "__pydantic_extra__", None) or {}
        inner = fields.get("content") or fields.get("output")
        if isinstance(inner, list):
            found += markers_on(inner)
        if "tool_calls" in fields:
            found += markers_on(fields["tool_calls"] or ())
        if "cache_control" in fields or "prompt_cache_breakpoint" in fields or "cachePoint" in fields:
            found += [{key: fields[key]} for key in MARKERS if fields.get(key)]
    return found


def with_marker(message: Json, marker: Json, key: str = "content", text_type: str = "text") -> Json:
    """The message with the marker on the last block that can carry one."""
    content = message.get(key) or []
    blocks = [{"type": text_type, "text": content}] if isinstance(content, str) else list(content)
    for index in reversed(range(len(blocks))):
        if _can_carry(blocks[index]):
            blocks[index] = {**blocks[index], **marker}
            return {**message, key: blocks}
    return message


def _can_carry(block: Json) -> bool:
    if block.get("type") in TEXT_TYPES:
        return bool(block.get("text", "").strip())
    return block.get("type") not in ("thinking", "redacted_thinking", "fallback", "refusal")
