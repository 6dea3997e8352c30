"""The dimensions, pages and duration of media. What is only linked, or unreadable, gets an assumed size."""

from __future__ import annotations

import base64
import binascii
import io
import math
from typing import NamedTuple

from ctxfold.messages import Media
from ctxfold.tokens.text import Count

_SAMPLED_PAGES = 6  # extracting text is slow, so a long document's is scaled up from these
_ASSUMED_SECONDS = 30.0
_SPARSEST_RECORDING = {"audio": 2_000, "video": 20_000}  # bytes a second


class Size(NamedTuple):
    width: float
    height: float

    def within(self, longer: float, shorter: float = math.inf) -> Size:
        """Scaled down, never up, until neither side is over its limit."""
        scale = min(1, longer / max(self), shorter / min(self))
        return Size(max(round(self.width * scale), 1), max(round(self.height * scale), 1))

    def cells(self, side: float, most: float = math.inf) -> int:
        """How many squares cover the image, once it is scaled down to need at most `most`."""
        return int(min(math.ceil(self.width / side) * math.ceil(self.height / side), most))


class Document(NamedTuple):
    pages: int
    text_tokens: int


_ASSUMED_SIZE = Size(2048, 1536)
_ASSUMED_DOCUMENT = Document(pages=2, text_tokens=1_500)


def decoded(data: str) -> bytes:
    """The bytes of standard or URL-safe base64, or none if it is neither."""
    try:
        return base64.urlsafe_b64decode(data + "==")
    except (binascii.Error, ValueError):
        return b""


def image_size(media: Media) -> Size:
    return measured(media) or _ASSUMED_SIZE


def measured(media: Media) -> Size | None:
    import imagesize  # type: ignore[import-untyped]

    size = Size(*imagesize.get(io.BytesIO(decoded(media.data))))
    return size if min(size) > 0 else None


def document(media: Media, count: Count) -> Document:
    if not media.data:
        return _ASSUMED_DOCUMENT
    import pypdf

    try:
        pages = pypdf.PdfReader(io.BytesIO(decoded(media.data))).pages
        sample = range(0, len(pages), math.ceil(len(pages) / _SAMPLED_PAGES))
        tokens = sum(count(pages[number].extract_text()) for number in sample)
        return Document(len(pages), tokens * len(pages) // len(sample))
    except Exception:  # a damaged file can fail in any way, and the provider may still read it
        return _ASSUMED_DOCUMENT


def seconds(media: Media) -> float:
    from tinytag import TinyTag, TinyTagException

    recording = decoded(media.data)
    longest = len(recording) / _SPARSEST_RECORDING[media.kind] or _ASSUMED_SECONDS
    try:
        header = TinyTag.get(file_obj=io.BytesIO(recording), tags=False)
    except TinyTagException:
        return longest
    # A recording that was streamed to its file claims the greatest length that a header can hold.
    held = len(recording) * 8 / (header.bitrate * 1_000) if header.bitrate and media.kind == "audio" else math.inf
    return min(header.duration or longest, held)


def file_tokens(media: Media, count: Count) -> int:
    """A file of any other type: its text, if it is text."""
    try:
        return count(decoded(media.data).decode()) or _ASSUMED_DOCUMENT.text_tokens
    except UnicodeDecodeError:
        return _ASSUMED_DOCUMENT.text_tokens
