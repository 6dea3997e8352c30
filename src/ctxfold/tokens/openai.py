"""OpenAI's rules. Text is exact; the rest follows its documentation and the usage that it reports."""

from __future__ import annotations

import math
import re
from typing import Any

from ctxfold.formats.values import field
from ctxfold.messages import Json, Message, Part, Request
from ctxfold.tokens.counter import Counter, output_schema
from ctxfold.tokens.media import Document, Size
from ctxfold.tokens.schemas import Function, as_typescript, compact
from ctxfold.tokens.text import Count

# By the start of a model's name, first match. Tiled images: (base, each tile). Patches: (most, tokens for each).
_PATCHES = {
    "gpt-4.1-mini": (1_536, 1.62),
    "gpt-4.1-nano": (1_536, 2.46),
    "o4-mini": (1_536, 1.72),
    "gpt-5-mini": (1_536, 1.2),
    "gpt-5-nano": (1_536, 1.5),
}
_TILES = {"gpt-4o-mini": (2_833, 5_667), "gpt-4": (85, 170), "chatgpt": (85, 170), "o": (75, 150), "gpt-5": (70, 140)}

_ENVELOPE = 860  # characters of encrypted content that hold no reasoning
_CHARACTERS_PER_SECRET_TOKEN = 6.4
_PARALLEL_WRAPPER = 12  # several calls in one reply are arguments of a further, hidden call
_CHAT_REASONING_PROMPT = 80  # Chat Completions tells a reasoning model more about its tools


class OpenAICounter(Counter):
    audio_rate = 10
    per_call = 4
    per_result = 3

    def __init__(self, text: Count, margin: float, model: str, is_chat: bool) -> None:
        super().__init__(text, margin)
        number = re.match(r"gpt-(\d+(\.\d)?)", model.replace("gpt-35", "gpt-3.5"))
        self._model, self._is_chat = model, is_chat
        self._version = float(number[1]) if number else 0
        self._reasons = self._version >= 5 or bool(re.match(r"o\d|codex|gpt-oss", model))
        self.keeps_old_reasoning = self._version >= 5.6
        if self._reasons:
            self.per_request, self.per_call, self.per_result = 2, 7, 5

    def _keeps_old_reasoning(self, request: Request) -> bool:
        context = field(request.body.get("reasoning"), "context")
        return context == "all_turns" or (self.keeps_old_reasoning and context != "current_turn")

    def _framing(self, message: Message) -> int:
        tokens, calls = self.per_message, 0
        if len(message.parts) > 1:
            calls = len(message.only("call"))
            tokens += max(len(message.only("text")) - 1, 0)
        elif message.only("reasoning"):
            return 0
        if message.raw and message.role != "tool" and "role" in message.raw and message.raw.get("name"):
            tokens += 1 + self.text(str(message.raw["name"]))
        return tokens + (_PARALLEL_WRAPPER + 6 * calls if calls > 1 else 0)

    def _part(self, part: Part) -> int:
        if part.kind == "compaction":
            return _secret_tokens(part)
        if part.kind == "opaque" and field(part.raw, "type") == "additional_tools":
            return self._preamble(part.raw.get("tools") or (), {}, has_system=True)
        return super()._part(part)

    def _reasoning(self, part: Part) -> int:
        if part.kind != "reasoning":
            return 0
        return _secret_tokens(part) if field(part.raw, "encrypted_content") else self.text(part.text)

    def _functions(self, functions: list[Function], settings: Json, has_system: bool) -> int:
        tokens = self.text(as_typescript(functions)) + (5 if has_system else 9)
        return tokens + (_CHAT_REASONING_PROMPT if self._is_chat and self._reasons else 0)

    def _settings(self, settings: Json) -> int:
        schema = output_schema(settings)
        return self.text(compact(_unconstrained(schema))) + 12 if schema else 0

    def _image(self, size: Size, detail: str) -> int:
        if patches := self._patches(detail):
            most, each = patches
            return math.ceil(size.cells(32, most) * each)
        base, each = next((cost for name, cost in _TILES.items() if self._model.startswith(name)), _TILES["gpt-4"])
        return base if detail == "low" else base + each * size.within(2_048, 768).cells(512)

    def _patches(self, detail: str) -> tuple[int, float] | None:
        if self._version < 5.2:
            return next((cost for name, cost in _PATCHES.items() if self._model.startswith(name)), None)
        if detail == "low" or detail == "high":
            return 256 if detail == "low" else 2_500, 1.2
        if self._version >= 5.6:
            return 30_000, 1.2
        return 10_000 if detail == "original" or self._version == 5.5 else 2_500, 1.2

    def _document(self, document: Document) -> int:
        return document.text_tokens + document.pages * 220


def _secret_tokens(part: Part) -> int:
    characters = len(str(field(part.raw, "encrypted_content") or ""))
    return max(round((characters - _ENVELOPE) / _CHARACTERS_PER_SECRET_TOKEN), 0)


def _unconstrained(schema: Any) -> Any:
    """A strict schema as the model sees it: what decoding enforces anyway is left out."""
    if isinstance(schema, list):
        return list(map(_unconstrained, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _unconstrained(value) for key, value in schema.items() if key not in ("additionalProperties", "required")
    }
