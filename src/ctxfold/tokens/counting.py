"""Choosing a model's counter, and counting whatever the caller has."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Hashable
from typing import Any

from ctxfold import formats
from ctxfold.errors import FormatError
from ctxfold.tokens.claude import ClaudeCounter, estimate_for
from ctxfold.tokens.counter import Counter, DeepSeekCounter
from ctxfold.tokens.gemini import GeminiCounter
from ctxfold.tokens.models import bare_name
from ctxfold.tokens.openai import OpenAICounter
from ctxfold.tokens.text import Count, Tokenizer, adapted, vocabulary

_OPENAI = re.compile(r"(chat)?gpt-|o\d(-|$)|codex|computer-use")
_EARLY_OPENAI = re.compile(r"gpt-(3|4(-|$))")
_NEEDS_ITS_THINKING = re.compile("deepseek|kimi|minimax|glm|qwen|doubao|mimo")
_OPEN_WEIGHT = {
    "qwen|qwq": "qwen3",
    "deepseek(?!.*llama)": "deepseek_v3",
    "codellama|llama-?2": "llama2",
    "llama": "llama3",
    "mistral[-:]7b|mixtral": "mistral_v2",
    "stral": "mistral_v3",
    "glm": "glm4",
    "kimi|moonshot": "kimi",
    "gemma": "gemma3",
    "phi-?4": "phi4",
}

# How far a provider's count may exceed ours, by what we know of its tokenizer.
_PUBLIC, _ESTIMATED, _UNKNOWN = 0.05, 0.12, 0.2


def count_tokens(
    content: Any, model: str | None = None, *, format: str | None = None, tokenizer: Tokenizer | None = None
) -> int:
    """Count a text, a list of messages or a whole request body, as the model's provider would.

    Without `model`, a request's own is used, or else the API's usual one: GPT-4o, Claude or Gemini.
    """
    if isinstance(content, str):
        return counter_for(model or "gpt-4o", "chat", tokenizer).text(content)
    if isinstance(content, list | tuple):
        api = formats.named(format) if format else formats.detect({}, content, model or "")
        content = api.body(content)
    elif isinstance(content, dict):
        api = formats.named(format) if format else formats.detect(content, formats.listed(content), model or "")
    else:
        raise FormatError(f"count_tokens takes a text, a list of messages or a request, not {type(content).__name__}.")
    request = api.unpack(content)
    counter = counter_for(model or request.model or api.usual_model, api.name, tokenizer)
    messages = []
    for index, raw in enumerate(request.messages):
        try:
            messages.append(api.read(formats.plain(raw)))
        except FormatError as error:
            raise FormatError(f"Message {index}: {error}") from None
    first = max((index for index, message in enumerate(messages) if api.starts_afresh(message)), default=0)
    turn = max((index for index, message in enumerate(messages) if message.role in ("user", "tool")), default=0)
    read = [
        each for index, each in enumerate(messages) if index >= first and not (index < turn and api.is_passing(each))
    ]
    return counter.total(request, read)


def counter_for(model: str, format_name: str = "chat", tokenizer: Tokenizer | None = None) -> Counter:
    """The model's counter. The model decides the rules; the format does only if there is no model."""
    build: Callable[..., Counter] = _build if isinstance(tokenizer, Hashable) else _build.__wrapped__
    usual = formats.named(format_name).usual_model
    # Anyone may serve OpenAI's APIs, so those say nothing of the model.
    return build(model or ("" if _OPENAI.match(usual) else usual), format_name, tokenizer)


@functools.lru_cache(maxsize=256)
def _build(model: str, format_name: str, tokenizer: Tokenizer | None) -> Counter:
    name = bare_name(model)
    text, margin = _text_counting(name) if tokenizer is None else (adapted(tokenizer), _PUBLIC)
    if _OPENAI.match(name):
        return OpenAICounter(text, _PUBLIC if "gpt-oss" in name else 0.0, name, is_chat=format_name != "responses")
    if "claude" in name:
        return ClaudeCounter(text, margin, name)
    if "gemini" in name:
        return GeminiCounter(text, margin, name)
    counter = (DeepSeekCounter if "deepseek" in name else Counter)(text, margin)
    if _NEEDS_ITS_THINKING.search(name):
        counter.thinking = "required"
    return counter


def _text_counting(name: str) -> tuple[Count, float]:
    if _OPENAI.match(name):
        return vocabulary("cl100k_base" if _EARLY_OPENAI.match(name) else "o200k_base"), 0.0
    if "claude" in name:
        return estimate_for(name).counting(), _ESTIMATED
    if "gemini" in name:
        return vocabulary("gemma3"), _PUBLIC
    public = next((known for pattern, known in _OPEN_WEIGHT.items() if re.search(pattern, name)), None)
    return (vocabulary(public), _PUBLIC) if public else (vocabulary("o200k_base"), _UNKNOWN)
