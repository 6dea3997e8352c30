"""Each API's shapes and rules, in a package of its own."""

from ctxfold.formats.anthropic import Anthropic
from ctxfold.formats.base import Format
from ctxfold.formats.chat import Chat
from ctxfold.formats.converse import Converse
from ctxfold.formats.conversion import convert
from ctxfold.formats.gemini import Gemini
from ctxfold.formats.registry import FORMATS, detect, listed, named, read_charges, read_usage, register
from ctxfold.formats.responses import Responses
from ctxfold.formats.validation import broken_pairs, problems, take_call
from ctxfold.formats.values import plain

register(Chat(), Responses(), Anthropic(), Gemini(), Converse())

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
    "read_charges",
    "read_usage",
    "take_call",
]
