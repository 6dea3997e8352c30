"""Counting plain text. This is the only module that knows the tokenizer library."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any, NamedTuple, Protocol

import splintr

from ctxfold.errors import CtxfoldError
from ctxfold.text.patterns import lazy

Count = Callable[[str], int]


class Encoder(Protocol):
    def encode(self, text: str, /) -> Any: ...


Tokenizer = Callable[[str], Any] | Encoder

_BYTES_PER_ID = 4
# Short pieces that end where no token of Gemma's goes on; a hard cut, which may add a token, only where there is none.
_PIECES = lazy(r".{1,300}(?:\Z|(?<=\w)(?= )|(?<=\n)(?!\n)|(?<=。)(?=\w))|.{1,4000}", re.DOTALL)
# The library needs up to 200 bytes for each character of one unbroken run, so a huge text is counted in slices.
_SLICE = 1 << 20
_SEAM = lazy(r"[A-Za-z](?= )|\n(?=[^\W\d_])")  # no token of OpenAI's goes on after this
_OPENAI = ("o200k_base", "cl100k_base")


@functools.cache
def vocabulary(name: str) -> Count:
    """Counts with a bundled vocabulary. A special token that is spelled out is ordinary text."""
    tokenizer = splintr.Tokenizer.from_pretrained(name)
    flat, ordinary = tokenizer.encode_flat, tokenizer.encode_ordinary
    boundary = len(ordinary(""))

    def count(text: str) -> int:
        try:
            return len(ordinary(text)) - boundary
        except UnicodeEncodeError:
            # Servers read a lone surrogate as U+FFFD or as "?".
            return max(count(_well_formed(text)), count(text.encode(errors="replace").decode()))

    def count_quickly(text: str) -> int:
        if len(text) > _SLICE:
            return sum(map(count_quickly, _slices(text)))
        # The flat form builds no Python ints, but it matches special tokens. All of OpenAI's open with "<|".
        try:
            return count(text) if "<|" in text else len(flat(text)) // _BYTES_PER_ID
        except UnicodeEncodeError:
            return count(text)

    def count_in_pieces(text: str) -> int:
        # Gemma merges over the whole text at once, which is slow.
        return sum(map(count, _PIECES.findall(text))) if len(text) > 300 else count(text)

    return count_quickly if name in _OPENAI else count_in_pieces if name == "gemma3" else count


def _slices(text: str) -> Iterator[str]:
    """Each ends at a seam, or with a hard cut where half a million characters have none."""
    start = 0
    while start < len(text):
        seam = _SEAM.search(text, start + _SLICE // 2, start + _SLICE)
        end = seam.end() if seam else start + _SLICE
        yield text[start:end]
        start = end


class Estimate(NamedTuple):
    """A tokenizer that is not public, as weights on what is quick to measure."""

    per_token: float  # of o200k_base
    per_wide_byte: float  # each byte of UTF-8 after a character's first, which tells scripts apart
    per_character: float  # other than a space
    per_line: float

    def counting(self) -> Count:
        base = vocabulary("o200k_base")
        per_token, per_wide_byte, per_character, per_line = self

        def count(text: str) -> int:
            wide = 0 if text.isascii() else len(text.encode(errors="surrogatepass")) - len(text)
            shape = per_character * (len(text) - text.count(" ")) + per_line * text.count("\n")
            return round(per_token * base(text) + per_wide_byte * wide + shape)

        return count


def adapted(tokenizer: Tokenizer) -> Count:
    """Counts with a user's tokenizer, which may give a number or the tokens."""
    # tiktoken's `encode` raises on a special token that is spelled out.
    encode = getattr(tokenizer, "encode_ordinary", None) or getattr(tokenizer, "encode", tokenizer)
    if isinstance(tokenizer, str) or not callable(encode):
        raise CtxfoldError(f"tokenizer must be a function or have an encode method, but it is {tokenizer!r:.40}.")
    return lambda text: _length(encode(_well_formed(text))) if text else 0


def _length(tokens: object) -> int:
    if isinstance(tokens, Sized) and not isinstance(tokens, str | Mapping):
        return len(tokens)
    if isinstance(tokens, int) and tokens >= 0:
        return tokens
    raise CtxfoldError(f"The tokenizer must return a count or a list of tokens, but it returned {tokens!r:.40}.")


def _well_formed(text: str) -> str:
    """The text as a server decodes it: surrogates pair up, and a lone one becomes U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
