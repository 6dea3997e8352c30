"""Recognising the errors that a smaller or cleaner request can cure."""

from __future__ import annotations

import re
from typing import NamedTuple

_LONGEST_ERROR = 20_000  # characters read; some servers go on to echo the whole request

_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size_error|request_too_large"
    r"|maximum (?:context|prompt) length|context length is only|maximum model length"
    r"|exceeds? (?:the )?(?:model's )?(?:configured limit of|context (?:window|limit|length)|available context size)"
    r"|(?:prompt|input) is too long|exceeds the maximum number of tokens allowed"
    r"|longer than the model's context length|exceeded model token limit"
)


_NUMBER = r"(\d{1,12}(?:,\d{3}){0,3})"  # "#" in the phrases below

_LIMIT = (
    r"(?:context|prompt|model) length (?:is only|is|of) #",
    r"context (?:length|size) \(# tokens",
    r"configured limit of #",
    r"> # maximum",
    r"\d \+ \d{1,12} > #",
    r"tokens allowed \(?#",
    r"n_ctx\W{1,4}#",
    r"with # maximum context",
    r"model token limit: #",
)
_INPUT = (
    r"# (?:tokens )?(?:in the messages|in your prompt|from the input messages|of text input)",
    r"resulted in # tokens",
    r"# input tokens",
    r"too long: #",
    r"context limit: #",
    r"input token count \(#",
    r"n_prompt_tokens\W{1,4}#",
    r"(?:input|request) \(# tokens",
    r"prompt \(length #",
    r"contains # tokens",
)
_TOOLS = (r"# (?:in the functions|of tool input)",)
_OUTPUT = (
    r"# (?:tokens )?(?:in|for) the (?:completion|output)",
    r"# output tokens",
    r"context limit: \d+ \+ #",
    r"is too large: #",
)


class Overflow(NamedTuple):
    """The numbers in an overflow error, by the provider's count. Each is 0 if the error does not give it."""

    limit: int = 0
    input: int = 0
    output: int = 0  # the reservation, if the provider held it against the limit
    at_least: bool = False  # the server stopped counting, so `input` is a lower bound


def read_overflow(error: object) -> Overflow | None:
    """The overflow that an SDK's exception, a JSON body, bytes or text reports; None for any other error."""
    text = _text(error)
    if not re.search(_OVERFLOW, text):
        return None
    prompt = _first(_INPUT, text) + _first(_TOOLS, text)
    return Overflow(_first(_LIMIT, text), prompt, _first(_OUTPUT, text), "contains at least" in text)


def is_binding_error(error: object) -> bool:
    """Whether Anthropic refused a thinking block because what precedes it has changed."""
    return "bound to a different conversation" in _text(error)


def _text(error: object) -> str:
    text = error.decode(errors="replace") if isinstance(error, bytes | bytearray) else str(error)
    if body := getattr(error, "body", None):  # an error event in a stream has its code only here
        text = f"{text[:_LONGEST_ERROR]} {body}"
    # Go's JSON encoder escapes ">", and Python's repr may escape the apostrophe.
    return text[: 2 * _LONGEST_ERROR].lower().replace("\\u003e", ">").replace("\\'", "'")


def _first(phrases: tuple[str, ...], text: str) -> int:
    matches = (re.search(phrase.replace("#", _NUMBER), text) for phrase in phrases)
    return next((int(match[1].replace(",", "")) for match in matches if match), 0)
