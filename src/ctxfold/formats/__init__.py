"""Each API's shapes and rules."""

from ctxfold.formats.base import Format
from ctxfold.formats.conversion import convert
from ctxfold.formats.registry import FORMATS, detect, listed, named
from ctxfold.formats.validation import broken_pairs, problems, take_call
from ctxfold.formats.values import plain

__all__ = [
    "FORMATS",
    "Format",
    "broken_pairs",
    "convert",
    "detect",
    "listed",
    "named",
    "plain",
    "problems",
    "take_call",
]
