"""Each API's shapes and rules."""

from ctxfold.formats.base import Format
from ctxfold.formats.conversion import convert
from ctxfold.formats.registry import FORMATS, detect, listed, named
from ctxfold.formats.validation import problems, take_call
from ctxfold.formats.values import plain

__all__ = ["FORMATS", "Format", "convert", "detect", "listed", "named", "plain", "problems", "take_call"]
