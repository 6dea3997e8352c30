"""Anthropic's rules. Its tokenizers are not public, so text is estimated."""

from __future__ import annotations

import re
from typing import Any

from ctxfold.formats.values import field, to_json
from ctxfold.messages import Json, Message, Part
from ctxfold.tokens.counter import CHARACTERS_PER_SECRET_TOKEN, Counter, output_schema
from ctxfold.tokens.media import Document, Size
from ctxfold.tokens.schemas import Function, as_json
from ctxfold.tokens.text import Count, Estimate

_EARLY_TOKENIZER = Estimate(per_token=1.066, per_wide_byte=0.141, per_character=0.01, per_line=1.03)
_LATE_TOKENIZER = Estimate(per_token=1.055, per_wide_byte=0.085, per_character=0.128, per_line=0.82)

# The hidden prompt for tools, from each version on: when the model may choose, and when it must call one.
_TOOL_PROMPTS = {4.8: (290, 410), 4.7: (675, 804), 4.5: (496, 588), 0: (313, 315)}
_PARALLEL_ADVICE = 210  # the part of that prompt which asks for several calls at once, from 4.5 on
_BUILT_IN_TOOLS = {"bash": 245, "text_editor": 700, "computer": 1_200, "memory": 1_000}
_OTHER_BUILT_IN_TOOL = 1_500
_OUTPUT_PROMPT = 120
_CITATIONS_PROMPT = 550
_DOCUMENT_TAGS = 36
_THINKING_PROMPT = 29
_SIGNATURE_ENVELOPE = 290  # characters of a signature that hold no thinking


def version_of(model: str) -> float:
    """4.5 for "claude-sonnet-4-5". A name without a number is taken for the newest."""
    number = re.search(r"(?<!\d)(\d)(?:[-.](\d))?(?!\d)", model)
    return float(f"{number[1]}.{number[2] or 0}") if number else 5


def estimate_for(model: str) -> Estimate:
    return _LATE_TOKENIZER if version_of(model) >= 4.7 else _EARLY_TOKENIZER


class ClaudeCounter(Counter):
    per_call = 28
    per_argument = 13
    per_result = 14

    def __init__(self, text: Count, margin: float, model: str) -> None:
        super().__init__(text, margin)
        self._version = version = version_of(model)
        self.per_request = 2 if version >= 4.8 else 3
        self.max_images = 600 if version >= 4.6 else 100
        self.keeps_old_reasoning = version >= (4.5 if "opus" in model else 5.5 if "haiku" in model else 4.6)

    def _framing(self, message: Message) -> int:
        return 1 if message.role == "system" else self.per_message

    def _part(self, part: Part) -> int:
        if field(part.raw, "type") != "document":
            return super()._part(part)
        is_cited = field(field(part.raw, "citations"), "enabled")
        return self.text(part.text) + _DOCUMENT_TAGS + (_CITATIONS_PROMPT if is_cited else 0)

    def reasoning(self, part: Part) -> int:
        """The text may be a summary, or absent. The signature holds all of the thinking."""
        if part.kind != "reasoning":
            return 0
        return max(self._json(part.text), round((len(part.seal) - _SIGNATURE_ENVELOPE) / CHARACTERS_PER_SECRET_TOKEN))

    def _functions(self, functions: list[Function], settings: Json, has_system: bool) -> int:
        free, forced = next(prompts for since, prompts in _TOOL_PROMPTS.items() if self._version >= since)
        choice = settings.get("tool_choice")
        is_forced = (field(choice, "type") or choice) in ("any", "tool", "required", "function")
        if field(choice, "disable_parallel_tool_use") and 4.5 <= self._version < 4.8:
            free -= _PARALLEL_ADVICE
        return (forced if is_forced else free) + sum(self.text(as_json(function)) + 4 for function in functions)

    def _other_tool(self, tool: Any) -> int:
        return _BUILT_IN_TOOLS.get(str(field(tool, "type")).rpartition("_")[0], _OTHER_BUILT_IN_TOOL)

    def _settings(self, settings: Json) -> int:
        schema = output_schema(settings)
        tokens = _OUTPUT_PROMPT + self.text(to_json(schema)) if schema else 0
        return tokens + (_THINKING_PROMPT if field(settings.get("thinking"), "type") == "enabled" else 0)

    def _image(self, size: Size, detail: str) -> int:
        side, most = (2_576, 4_784) if self._version >= 4.7 else (1_568, 1_568)
        return size.within(side).cells(28, most) + 4

    def _document(self, document: Document, detail: str) -> int:
        return document.text_tokens + document.pages * 1_570
