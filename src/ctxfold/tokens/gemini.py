"""Gemini's rules. It shares its vocabulary with Gemma, so text is exact."""

from __future__ import annotations

import re
from typing import Any

from ctxfold.formats.values import as_object, field
from ctxfold.messages import Json, Part
from ctxfold.tokens.counter import Counter
from ctxfold.tokens.media import Document, Size
from ctxfold.tokens.schemas import Function, either
from ctxfold.tokens.text import Count

_TILE = 258
_BY_RESOLUTION = {"low": 280, "medium": 560, "ultra_high": 2_240}
_SIGNATURE_ENVELOPE = 110  # characters of a signature that hold no thinking
_CHARACTERS_PER_SECRET_TOKEN = 4.9
_QUOTE = "\x07"  # stands for the one token that opens or closes a string


class GeminiCounter(Counter):
    max_images = 3_000
    keeps_old_reasoning = False
    per_request = 0

    def __init__(self, text: Count, margin: float, model: str) -> None:
        super().__init__(text, margin)
        number = re.search(r"gemini-(\d+(\.\d)?)", model)
        self._version = float(number[1]) if number else 3
        self.per_message = int(self._version >= 2.5)
        self.video_rate = 300 if self._version < 3 else 102

    def _part(self, part: Part) -> int:
        if part.kind == "result":
            return self._result(part)
        return super()._part(part) + (0 if part.kind == "reasoning" else self._reasoning(part))

    def _call(self, part: Part) -> int:
        return self._exchange(part.name, as_object(part.text))

    def _result(self, part: Part) -> int:
        sent = None if part.edited else field(either(part.raw, "functionResponse", "function_response"), "response")
        return self._exchange(part.name, {"output": part.text} if sent is None else sent)

    def _exchange(self, name: str, values: Any) -> int:
        if self._version < 2.5:
            return self.text(name) + self._bare(values)
        return self.text(f"call:{name}{_notation(values)}") + 5

    def _reasoning(self, part: Part) -> int:
        """From Gemini 3 on, a signature brings back the thinking that it holds."""
        signature = str(either(part.raw, "thoughtSignature", "thought_signature") or "") if self._version >= 3 else ""
        hidden = round((len(signature) - _SIGNATURE_ENVELOPE) / _CHARACTERS_PER_SECRET_TOKEN)
        return max(hidden, 0) + super()._reasoning(part)

    def _functions(self, functions: list[Function], settings: Json, has_system: bool) -> int:
        if self._version < 2.5:
            return sum(
                self.text(one.name) + self.text(one.description) + self._bare(one.parameters) for one in functions
            )
        return sum(
            self.text(f"declaration:{name}{_notation({'description': description, 'parameters': schema})}") + 2
            for name, description, schema in functions
        )

    def _settings(self, settings: Json) -> int:
        return 0

    def _bare(self, value: Any) -> int:
        """The count of the keys and strings alone."""
        if isinstance(value, dict):
            return sum(self.text(str(key)) + self._bare(child) for key, child in value.items())
        return sum(map(self._bare, value)) if isinstance(value, list) else self.text(str(value))

    def _image(self, size: Size, detail: str) -> int:
        if self._version >= 3:
            return _BY_RESOLUTION.get(detail, 1_120)
        return _TILE * size.within(3_072).cells(768)

    def _document(self, document: Document) -> int:
        return document.pages * (560 if self._version >= 3 else _TILE)


def _notation(value: Any) -> str:
    """Like JSON, with bare keys and no escapes."""
    if isinstance(value, dict):
        shown = (f"{key}:{_notation(child)}" for key, child in value.items() if key != "additionalProperties")
        return f"{{{','.join(shown)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_notation, value))}]"
    return f"{_QUOTE}{value}{_QUOTE}" if isinstance(value, str) else str(value)
