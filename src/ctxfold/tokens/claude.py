"""Anthropic's rules. Its tokenizers are not public, so text is estimated."""

from __future__ import annotations

import re
from typing import Any

from ctxfold.formats.values import either, field, to_json
from ctxfold.messages import Json, Media, Message, Part, Request, Thinking
from ctxfold.tokens.counter import CHARACTERS_PER_SECRET_TOKEN, Counter, output_schema
from ctxfold.tokens.media import Document, Size, measured
from ctxfold.tokens.schemas import Function, as_json, compact
from ctxfold.tokens.text import Count, Estimate

_VERSION = re.compile(r"(?<!\d)(\d)(?:[-.](\d))?(?!\d)")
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
_LONGEST_SIDE, _LONGEST_SIDE_AMONG_MANY = 8_000, 2_000  # pixels
_FEW_IMAGES = 20


def version_of(model: str) -> float:
    """4.5 for "claude-sonnet-4-5". A name without a number is taken for the newest."""
    number = _VERSION.search(model)
    return float(f"{number[1]}.{number[2] or 0}") if number else 5


def _thinking_of(model: str) -> Thinking:
    version = version_of(model)
    if not _VERSION.search(model) or version >= (5.1 if "fable" in model or "mythos" in model else 5.5):
        return "bound"
    return "free" if version >= 4.7 else "opening"  # which goes with a budget for thinking


def estimate_for(model: str) -> Estimate:
    return _LATE_TOKENIZER if version_of(model) >= 4.7 else _EARLY_TOKENIZER


class ClaudeCounter(Counter):
    per_call = 28
    per_argument = 13
    per_result = 14
    defers_tools = True

    def __init__(self, text: Count, margin: float, model: str) -> None:
        super().__init__(text, margin)
        self._version = version = version_of(model)
        self.per_request = 2 if version >= 4.8 else 3
        self.max_images = 600 if version >= 4.6 else 100
        self.keeps_old_reasoning = version >= (4.5 if "opus" in model else 5.5 if "haiku" in model else 4.6)
        self.thinking = _thinking_of(model)

    def _framing(self, message: Message) -> int:
        return 1 if message.role == "system" else self.per_message

    def _part(self, part: Part) -> int:
        return super()._part(part) + (_DOCUMENT_TAGS if _source(part) else 0)

    def once(self, message: Message) -> int:
        sources = filter(None, map(_source, message.parts))
        is_cited = any(field(field(source, "citations"), "enabled") for source in sources)
        return _CITATIONS_PROMPT if is_cited else 0

    def _most_images_with(self, image: Media) -> int:
        side = max(measured(image) or (0,))
        return 0 if side > _LONGEST_SIDE else _FEW_IMAGES if side > _LONGEST_SIDE_AMONG_MANY else self.max_images

    def reads_old_reasoning(self, request: Request) -> bool:
        edits = field(request.body.get("context_management"), "edits")
        kept = [field(edit, "keep") for edit in edits] if isinstance(edits, list) else []
        return self.keeps_old_reasoning or "all" in kept or {"type": "all"} in kept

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
        return (forced if is_forced else free) + sum(map(self._definition, functions))

    def _definition(self, function: Function) -> int:
        return self.text(as_json(function)) + 4

    def _other_tool(self, tool: Any) -> int:
        if listed := field(tool, "tools"):  # of an MCP server
            return self.text(compact(listed))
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


def _source(part: Part) -> Any:
    """The block of a document or of a search result, in either API that serves Claude."""
    if part.kind != "media":
        return None
    is_source = field(part.raw, "type") in ("document", "search_result")
    return part.raw if is_source else either(part.raw, "document", "searchResult")
