"""Gemini's rules. It shares its vocabulary with Gemma."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from typing import Any

from ctxfold.formats.values import as_object, either, field
from ctxfold.messages import Json, Message, Part, Request
from ctxfold.tokens.counter import CHARACTERS_PER_SECRET_TOKEN, Counter
from ctxfold.tokens.media import Document, Size
from ctxfold.tokens.schemas import Function
from ctxfold.tokens.text import Count

_TILE = 258
_BY_RESOLUTION = {"low": 280, "medium": 560, "high": 1_120, "ultra_high": 2_240}
_SIGNATURE_ENVELOPE = 110  # characters of a signature that hold no thinking
_SIGNED_BY_VERTEX = "C"  # a Gemini 3 signature is a protocol buffer, and opens with another field at each host
_EXCHANGE_TAGS = 6
_SCHEMA_KEYWORDS = {"parameters", "properties", "type", "description", "required", "items", "additionalProperties"}
_QUOTE = "\x07"  # stands for the one token that opens or closes a string


class GeminiCounter(Counter):
    max_images = 3_000
    keeps_old_reasoning = False
    per_request = 0

    def __init__(self, text: Count, margin: float, model: str, *, on_vertex: bool = False) -> None:
        super().__init__(text, margin)
        number = re.search(r"gemini-(\d+(\.\d)?)", model)
        self._model, self._version = model, float(number[1]) if number else 3
        # Vertex AI and the earlier models report names and values alone: no framing, and no thinking.
        self._is_bare = on_vertex or self._version < 2.5
        self.per_message = 0 if self._is_bare else 1
        self.video_rate = 300 if self._version < 3 else 102

    def total(self, request: Request, messages: Sequence[Message]) -> int:
        signatures = (_signature(part) for message in messages for part in message.parts)
        if self._version >= 3 and not self._is_bare and any(one.startswith(_SIGNED_BY_VERTEX) for one in signatures):
            return GeminiCounter(self.text, self.margin, self._model, on_vertex=True).total(request, messages)
        return super().total(request, messages)

    def _part(self, part: Part) -> int:
        if part.kind == "call":
            return self._exchange(part.name, as_object(part.text)) + self.reasoning(part)
        if part.kind == "result":
            sent = None if part.edited else field(either(part.raw, "functionResponse", "function_response"), "response")
            return self._exchange(part.name, {"output": part.text} if sent is None else sent)
        return self.text(part.text) + self.reasoning(part)

    def reasoning(self, part: Part) -> int:
        """From Gemini 3 on, a signature brings back the thinking that it holds."""
        if self._version < 3 or self._is_bare:
            return 0
        return max(round((len(_signature(part)) - _SIGNATURE_ENVELOPE) / CHARACTERS_PER_SECRET_TOKEN), 0)

    def _functions(self, functions: list[Function], settings: Json, has_system: bool) -> int:
        return sum(map(self._declaration, functions))

    def _declaration(self, function: Function) -> int:
        fields = {"description": function.description, "parameters": function.parameters}
        if self._is_bare:
            return self.text(function.name) + self._bare(fields, _SCHEMA_KEYWORDS)
        return self._exchange(function.name, {key: value for key, value in fields.items() if value})

    def _exchange(self, name: str, values: Any) -> int:
        if self._is_bare:
            return self.text(name) + self._bare(values)
        return self.text(name + _notation(values)) + _EXCHANGE_TAGS

    def _bare(self, value: Any, free_keys: Container[str] = ()) -> int:
        """The count of the keys and values, without punctuation."""
        if isinstance(value, dict):
            keys = sum(self.text(str(key)) for key in value if key not in free_keys)
            return keys + self._bare(list(value.values()), free_keys)
        if isinstance(value, list):
            return sum(self._bare(child, free_keys) for child in value)
        return 0 if isinstance(value, bool) else self.text(str(value))

    def _settings(self, settings: Json) -> int:
        return 0

    def _attachments(self, part: Part) -> int:
        # A document that a function returns is read at the resolution of an image.
        usual = "high" if part.kind == "result" else ""
        return sum(self._media(media._replace(detail=media.detail or usual)) for media in part.media)

    def _image(self, size: Size, detail: str) -> int:
        if self._version >= 3:
            return _BY_RESOLUTION.get(detail, _BY_RESOLUTION["high"])
        size = size.within(3_072)
        if self._version >= 2.5 or max(size) <= 384:
            return _TILE * size.cells(768)
        return _TILE * (1 + size.cells(min(max(min(size) / 1.5, 256), 768)))

    def _document(self, document: Document, detail: str) -> int:
        return document.pages * (_BY_RESOLUTION.get(detail, _BY_RESOLUTION["medium"]) if self._version >= 3 else _TILE)


def _signature(part: Part) -> str:
    return "" if part.raw is None else str(either(part.raw, "thoughtSignature", "thought_signature") or "")


def _notation(value: Any) -> str:
    """Like JSON, with bare keys and no escapes."""
    if isinstance(value, dict):
        shown = (f"{key}:{_notation(child)}" for key, child in value.items() if key != "additionalProperties")
        return f"{{{','.join(shown)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_notation, value))}]"
    return f"{_QUOTE}{value}{_QUOTE}" if isinstance(value, str) else str(value)
