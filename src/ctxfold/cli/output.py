"""Printing. What came from a transcript stays text: it can neither style nor drive the terminal."""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import typer

from ctxfold.errors import CtxfoldError

# Control characters but tab and newline, those that reorder a line, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    """The text with each character that a terminal would act on written as JSON would escape it."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    typer.echo(harmless(f"{text}\n").encode(), nl=False)


def note(text: str) -> None:
    print(harmless(text), file=sys.stderr)


def say_json(value: Any) -> None:
    """Indented for a person, and on one line for a program."""
    say(json.dumps(value, ensure_ascii=False, indent=2 if sys.stdout.isatty() else None))


def check_page(html: Path) -> None:
    if not os.path.isdir(html.parent) or os.path.isdir(html):
        raise CtxfoldError(f"Cannot write {html}: name a file in a folder that exists.")
    if html.suffix.lower() not in (".html", ".htm") and os.path.isfile(html):
        raise CtxfoldError(f"{html} exists and is not an HTML file. Name another with --html, such as report.html.")
