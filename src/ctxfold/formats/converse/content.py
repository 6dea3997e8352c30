"""Converse's blocks. Each is an object with one field, whose name says what it holds."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ctxfold.formats import blocks
from ctxfold.formats.values import as_object, field, object_at, objects_at, string_at, to_json
from ctxfold.messages import Json, Part, Request

_MEDIA = ("image", "video", "audio", "document")
_BLOBS = frozenset({"bytes", "redactedContent"})
# The fields that lead to them. All others, such as a call's input, are the user's data.
_HOLDERS = frozenset(
    {"content", "toolResult", "guardContent", "reasoningContent", "image", "document", "video", "audio", "source"}
)


def is_block(block: Any) -> bool:
    if not isinstance(block, dict) or len(block) != 1:
        return False
    [(kind, value)] = block.items()
    return isinstance(value, str) if kind == "text" else isinstance(value, dict) and kind in (*_MEDIA, "searchResult")


def read(block: Json) -> Part:
    kind = "" if "type" in block else next(iter(block), "")
    match kind:
        case "text":
            return Part("text", string_at(block, kind), raw=block)
        case "json":
            return Part("text", to_json(block[kind]), raw=block)
        case "toolUse":
            call = object_at(block, kind)
            arguments, call_id, name = to_json(call.get("input")), string_at(call, "toolUseId"), string_at(call, "name")
            is_servers = call.get("type") == "server_tool_use"
            return Part("server_call" if is_servers else "call", arguments, call_id, name, raw=block)
        case "toolResult":
            result = object_at(block, kind)
            text, media = blocks.read_output(result, "content", read)
            return Part("result", text, string_at(result, "toolUseId"), "", media, _is_error(result), block)
        case "reasoningContent":
            thought = object_at(block, kind)
            said = object_at(thought, "reasoningText") if "reasoningText" in thought else {}
            seal = string_at(said, "signature", "") or string_at(thought, "redactedContent", "")
            return Part("reasoning", string_at(said, "text", ""), raw=block, seal=seal)
        case "guardContent":
            guarded = object_at(block, kind)
            if "text" in guarded:
                return Part("text", string_at(object_at(guarded, "text"), "text"), raw=block)
            return read(guarded)._replace(raw=block)
        case "citationsContent":
            return Part("text", blocks.read_output(object_at(block, kind), "content", read)[0], raw=block)
        case "searchResult":
            found = object_at(block, kind)
            texts = [string_at(found, "title", ""), string_at(found, "source", ""), *_texts(found)]
            return Part("media", _lines(texts), raw=block)
        case "toolAddition":
            name = field(object_at(block, kind).get("tool"), "name")
            return Part("opaque", to_json(block), raw=block, loads=(str(name),))
        case "cachePoint":
            return Part("opaque", raw=block)
    return _read_media(block, kind) if kind in _MEDIA else blocks.opaque(block, "converse")


def _read_media(block: Json, kind: str) -> Part:
    medium = object_at(block, kind)
    source = object_at(medium, "source")
    labels = [string_at(medium, "name", ""), string_at(medium, "context", "")]
    if "text" in source or "content" in source:
        return Part("media", _lines([*labels, string_at(source, "text", ""), *_texts(source)]), raw=block)
    mime_type = string_at(medium, "format", "pdf") if kind == "document" else kind
    return Part("media", _lines(labels), media=(blocks.media_of(mime_type, string_at(source, "bytes", "")),), raw=block)


def _texts(holder: Json) -> list[str]:
    return [string_at(block, "text", "") for block in objects_at(holder, "content")]


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def _is_error(result: Json) -> bool:
    return result.get("status") == "error"


def uncited(part: Part) -> Part:
    """A citation finds its source by a number that a fold changes."""
    return part.saying(part.text) if field(part.raw, "citationsContent") else part


def write(part: Part) -> Json:
    raw: Json = part.raw or {}
    if not blocks.is_rewritten(part):
        return raw
    if part.kind == "call":
        call = raw.get("toolUse") or {"toolUseId": part.id, "name": part.name}
        return {"toolUse": {**call, "input": as_object(part.text)}}
    if part.kind == "result":
        result = {**(raw.get("toolResult") or {"toolUseId": part.id})}
        if part.is_error != _is_error(result):  # only some models take the field
            result["status"] = "error" if part.is_error else "success"
        return {"toolResult": {**result, "content": [{"text": part.text}] if part.text.strip() else []}}
    if guarded := field(raw.get("guardContent"), "text"):
        return {"guardContent": {"text": {**guarded, "text": part.text}}}
    return {"text": part.text}


def with_blobs(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a message or a block, with each binary value changed."""
    if isinstance(value, list):
        return [with_blobs(child, change) for child in value]
    if not isinstance(value, dict):
        return value
    return {
        key: change(child) if key in _BLOBS else with_blobs(child, change) if key in _HOLDERS else child
        for key, child in value.items()
    }


def as_text(blob: Any) -> Any:
    return blocks.standard_base64(blob) if isinstance(blob, str) else blob


def as_given(view: list[Any], request: Request) -> list[Any]:
    """The view, with the binary values of the messages that ctxfold wrote in the form that the caller uses.

    boto3 takes bytes, and would encode a text a second time. A JSON body and the archive hold base64.
    """
    recent = set(map(id, request.messages[-len(view) :]))  # most of the view, and far fewer than all
    unsure = [index for index, message in enumerate(view) if id(message) not in recent and any(_blobs_in(message))]
    own = set(map(id, request.messages)) if unsure else ()
    if not (written := {index for index in unsure if id(view[index]) not in own}):
        return view
    given = list(_blobs_in(list(request.messages)))
    texts = {blob for blob in given if isinstance(blob, str)}
    is_json = all(isinstance(blob, str) for blob in given) if given else "model" in request.body

    def restored(blob: Any) -> Any:
        if isinstance(blob, str) and blob not in texts:
            with suppress(ValueError):
                return as_text(blob) if is_json else base64.b64decode(as_text(blob), validate=True)
        return blob

    return [with_blobs(message, restored) if index in written else message for index, message in enumerate(view)]


def _blobs_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for child in value:
            yield from _blobs_in(child)
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from [child] if key in _BLOBS else _blobs_in(child) if key in _HOLDERS else ()
