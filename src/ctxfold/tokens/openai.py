"""OpenAI's rules. Text is exact; the rest follows its documentation and the usage that it reports."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from ctxfold.formats.values import either, field
from ctxfold.messages import Json, Message, Part, Request
from ctxfold.tokens.counter import Counter, is_deferred, output_schema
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
_ENCRYPTED_PER_TOKEN = 7.2
_PARALLEL_WRAPPER = 14  # several calls in one reply are arguments of a further, hidden call
_TOOL_PROMPT = 82  # a reasoning model gets it in Chat Completions, and with tools that are added mid-way


class OpenAICounter(Counter):
    audio_rate = 10
    per_result = 0

    def __init__(self, text: Count, margin: float, model: str, is_chat: bool) -> None:
        super().__init__(text, margin)
        number = re.match(r"gpt-(\d+(\.\d)?)", model.replace("gpt-35", "gpt-3.5"))
        self._model, self._is_chat = model, is_chat
        self._version = float(number[1]) if number else 0
        self._reasons = self._version >= 5 or bool(re.match(r"o\d|codex|gpt-oss", model))
        self.keeps_old_reasoning = self._version >= 5.6
        self.per_call, self.tool_prompt = 5 if is_chat else 3, 8
        if self._reasons:
            self.per_request, self.per_call, self.per_result = 2, 7, 4
            self.tool_prompt += (4 if self._version >= 5.2 else 0) + (_TOOL_PROMPT if is_chat else 0)

    def reads_old_reasoning(self, request: Request) -> bool:
        context = field(request.body.get("reasoning"), "context")
        return context == "all_turns" or (self.keeps_old_reasoning and context != "current_turn")

    def _framing(self, message: Message) -> int:
        raw, kinds = message.raw or {}, [part.kind for part in message.parts]
        if kinds == ["reasoning"] and not self._is_chat:
            return 0
        content = raw.get("content")
        blocks = len(content) if message.role == "tool" and isinstance(content, list) else kinds.count("text")
        tokens = self.per_message + max(blocks - 1, 0)  # a line break joins each block to the next
        if message.role != "tool" and "role" in raw and raw.get("name"):
            tokens += 1 + self.text(str(raw["name"]))
        calls = kinds.count("call")
        return tokens + (_PARALLEL_WRAPPER + calls if calls > 1 else 0)

    def _part(self, part: Part) -> int:
        if part.kind == "compaction":
            return _secret_tokens(part)
        if part.kind == "opaque" and field(part.raw, "type") == "additional_tools":
            return _TOOL_PROMPT + self._preamble(part.raw.get("tools") or (), {}, has_system=True)
        return super()._part(part)

    def _call(self, part: Part) -> int:
        # The result repeats the tool's name and namespace, but only the call knows them.
        namespace = field(part.raw, "namespace")
        return super()._call(part) + self.text(part.name) + (2 * self.text(str(namespace)) if namespace else 0)

    def reasoning(self, part: Part) -> int:
        if part.kind != "reasoning":
            return 0
        return _secret_tokens(part) if field(part.raw, "encrypted_content") else self._json(part.text)

    def _up_front(self, tools: Sequence[Json]) -> Sequence[Json]:
        """A deferred tool shows its name and description, and one in a namespace nothing. A search brings the rest."""
        shown: list[Json] = []
        for tool in tools:
            if field(tool, "type") == "namespace" and isinstance(members := tool.get("tools"), list):
                shown += [_outline(tool), *(member for member in members if not is_deferred(member))]
            else:
                shown.append(_outline(tool) if is_deferred(tool) else tool)
        return shown

    def _functions(self, functions: list[Function], settings: Json, has_system: bool) -> int:
        # The tools join the system message, if there is one.
        return self.tool_prompt + self.text(as_typescript(functions)) - (self.per_message if has_system else 0)

    def _settings(self, settings: Json) -> int:
        schema = output_schema(settings)
        return self.text(compact(_unconstrained(schema))) + 7 if schema else 0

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

    def _document(self, document: Document, detail: str) -> int:
        return document.text_tokens + document.pages * 220


def _outline(tool: Json) -> Json:
    return {
        "name": either(tool, "name", "server_label"),
        "description": either(tool, "description", "server_description"),
    }


def _secret_tokens(part: Part) -> int:
    characters = len(str(field(part.raw, "encrypted_content") or ""))
    return max(round((characters - _ENVELOPE) / _ENCRYPTED_PER_TOKEN), 0)


def _unconstrained(schema: Any) -> Any:
    """A strict schema as the model sees it: what decoding enforces anyway is left out."""
    if isinstance(schema, list):
        return list(map(_unconstrained, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _unconstrained(value) for key, value in schema.items() if key not in ("additionalProperties", "required")
    }
