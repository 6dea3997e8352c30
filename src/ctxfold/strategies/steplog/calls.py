"""A call as a heading and a body, and the files that it is about.

Which files change is a guess, from how tools are named and from the shell's ways of writing.
"""

from __future__ import annotations

import re
from typing import Any

from ctxfold.strategies.steplog import records

HEADING = 160  # characters, past which short arguments go in the body

_OLD_TEXT = re.compile(r"old(?:$|_|[A-Z])|original")
_NEW_TEXT = re.compile(r"new_?(?i:str|text|content|code|source)")
_FILE = re.compile(r"(?<![\w.@-])[\w@-][\w.@-]*\.[A-Za-z][A-Za-z0-9]{0,4}(?![\w./(])")
_WRITING_TOOL = re.compile(r"write|edit|replace|patch|create|insert|append|save|delete", re.IGNORECASE)
_LOOKING = re.compile(r"(?:^|[= ])(?:view|read)(?: |$)")  # an editor's command
_PATH = r"""['"]?([\w./@~-]{1,200}+)"""
_COMMANDS = {
    ">": re.compile(rf"(?<![-=<>2])>>? ?{_PATH}"),
    "tee ": re.compile(rf"\btee (?:-a )?{_PATH}"),
    "sed -i": re.compile(rf" {_PATH} ?(?:$|&&|;)"),
    "cp ": re.compile(rf"\bcp (?:-\w+ )?\S+ {_PATH}"),
    "mv ": re.compile(rf"\bmv (?:-\w+ )?\S+ {_PATH}"),
    "git ": re.compile(rf"git (?:checkout|restore) (?:\S+ )??(?:-- )?{_PATH}(?: ?$| &&|;)"),
}
_BODIES = {
    "open(": re.compile(rf"""open\({_PATH}['"], ?['"][wa]"""),
    " File: ": re.compile(rf"\*\*\* (?:Update|Add|Delete) File: {_PATH}"),
    "+++ ": re.compile(rf"\+\+\+ {_PATH}"),
}


def is_old_text(key: str) -> bool:
    """Does this argument hold what an edit takes out?"""
    return bool(_OLD_TEXT.match(key))


def parted(arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The short arguments as one line, and the others. Without a heading, the body's first line has to serve."""
    brief: list[str] = []
    rest: dict[str, Any] = {}
    room = HEADING
    for key, value in arguments.items():
        if room > 0 and records.is_plain(value) and not is_old_text(key) and not _NEW_TEXT.match(key):
            text = records.spelled(value)
            is_plain_enough = len(arguments) == 1 or (not brief and not rest and "/" in text)
            brief.append(text if is_plain_enough else f"{records.label(key)}={text}")
            room -= len(brief[-1])
        else:
            rest[key] = value
    heading = " ".join(brief)
    if next(iter(arguments), None) in rest and not files_in(heading):
        return "", rest  # a long command tells more than its options do
    return heading, rest


def files_in(text: str) -> set[str]:
    """Files go by their last component, since a run reaches one file by many paths."""
    return set(_FILE.findall(text))


def files_changed(tool: str, heading: str, body: str, named: set[str]) -> set[str]:
    written = _paths(_BODIES, body)
    if _WRITING_TOOL.search(tool) and not _LOOKING.search(heading):
        return named | written
    return _paths(_COMMANDS, heading) | written


def _paths(patterns: dict[str, re.Pattern[str]], text: str) -> set[str]:
    paths = [path for hint, pattern in patterns.items() if hint in text for path in pattern.findall(text)]
    return files_in(" ".join(paths))
