"""Recognising the errors that a smaller or cleaner request can cure."""

from __future__ import annotations

import re
from typing import NamedTuple

_LONGEST_ERROR = 20_000  # characters read; some servers go on to echo the whole request
_SAME_MESSAGE = 200  # characters

_OVERFLOW = (
    r"context[_ ]?(?:length|window|size)[_ ]?(?:has been |was |is )?exceed|exceed_context_size_error|request_too_large",
    r"maximum (?:context|prompt|model|input) (?:length|limit)|context length is only|configured context size is",
    r"exceed(?:s|ed)? (?:the )?(?:model's )?(?:max(?:imum)? )?(?:available )?context (?:window|limit|length|size)",
    r"(?:longer|greater) than the (?:model's )?context length|when context (?:the )?overflows",
    r"\b(?:prompt|input) (?:is )?too long|prompt exceeds max length|(?:prompt|输入) ?超长",
    r"too many (?:input|total text) (?:tokens|bytes)|prompt has too many tokens|too many tokens: (?:total|size)",
    r"exceeds? the (?:configured limit of|maximum number of tokens allowed|maximum allowed (?:input )?length)",
    r"prompt token count of \d+ exceeds|model_max_prompt_tokens_exceeded|tokens_limit_reached",  # GitHub
    r"exceeded model token limit|total message size \d+ exceeds",  # Kimi
    r"range of input length should be",  # DashScope
    r"exceeds? max message tokens|input length \d+ exceeds the maximum length",  # Ark
    r"(?:must be less than|exceeded) max_(?:seq_len|prompt_tokens|total_tokens)",  # SiliconFlow
    r"reduce the length of the messages",  # Groq and Cerebras
    r"`inputs` (?:tokens \+ `max_new_tokens` must be|must have less than)",  # Text Generation Inference
    r"request payload size exceeds",  # Gemini
)
# These may come with one of the phrases above, as when LiteLLM takes them for an overflow. No fold cures them.
_OTHER_LIMITS = (
    r"rate[_ ]?limit(?:[_ ]?(?:error|exceeded|reached))|throttling|tokens per (?:min|day)|please wait before trying"
    r"|string_above_max_length|range of max_tokens|max_tokens: \d+ > \d+"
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
    r"context length \(#\)",
    r"context (?:length of only|size is|limit is|window limit \() ?#",
    r"input length (?:should be \[\d+, ?|of |is )#",
    r"maximum (?:allowed )?length \(?#",
    r"max_(?:seq_len|prompt_tokens|total_tokens) \(#",
    r"(?:exceeds the limit of|limit is|max input tokens[=:]) ?#",
    r"(?:`max_new_tokens` must be <=|`inputs` must have less than) #",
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
    r"(?:contains|prompt has) # tokens",
    r"(?:input length|prompt_tokens|number of input tokens) \(?#\)? (?:tokens\) )?(?:exceeds|must|has)",
    r"(?:prompt token count of|current length is|request input token count:) #",
    r"given: #",
    r"got=#",
)
_TOOLS = (r"# (?:in the functions|of tool input)",)
_OUTPUT = (
    r"# (?:tokens )?(?:in|for) the (?:completion|output)",
    r"# output tokens",
    r"context limit: \d+ \+ #",
    r"is too large: #",
    r"and # `max_new_tokens`",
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
    if not (found := re.search("|".join(_OVERFLOW), text)):
        return None
    # Only the words near it count, since the rest may be an echo of the request.
    if re.search(_OTHER_LIMITS, text[: found.end() + _SAME_MESSAGE]):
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
    # JSON may escape ">" and Chinese, and Python's repr the apostrophe.
    text = text[: 2 * _LONGEST_ERROR].lower().replace("\\'", "'")
    return re.sub(r"\\u([0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)), text)


def _first(phrases: tuple[str, ...], text: str) -> int:
    matches = (re.search(phrase.replace("#", _NUMBER), text) for phrase in phrases)
    return next((int(match[1].replace(",", "")) for match in matches if match), 0)
