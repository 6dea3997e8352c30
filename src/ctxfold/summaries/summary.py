"""The structured summary, read from whatever shape a model gives it: labelled lines, Markdown or JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ctxfold.formats.values import parsed, to_json
from ctxfold.text.patterns import lazy

# Each field's items, one line each.
Summary = dict[str, list[str]]

# Each field's label, and what the model is asked to put there.
FIELDS = {
    "Goal": "what the user wants now",
    "Context": "where the work stands",
    "Done": "what was done, and its result",
    "Pending": "what is left to do",
    "Decisions": "what was chosen or ruled out, and why",
    "Key data": "values that later steps need",
    "Entities": "people, files, orders and the like",
    "Open questions": "what is still unknown",
    "Constraints": "the user's rules and approvals, as exact quotations",
    "Preferences": "the user's tastes, as exact quotations",
    "Refs": "the steps worth reading again",
}
QUOTED = ("Constraints", "Preferences")

_ALIASES = {label.lower(): label for label in FIELDS} | {
    alias: label
    for label, aliases in {
        "Goal": "goals,目标,核心意图",
        "Context": "背景,上下文",
        "Done": "completed,已完成",
        "Pending": "pending items,next steps,未完成,待办",
        "Decisions": "key decisions,决策,关键决策,决定,重要决定",
        "Key data": "key facts,关键数据",
        "Entities": "实体,关键实体",
        "Open questions": "待确认,待解决的问题",
        "Constraints": "approvals,user constraints,约束",
        "Preferences": "user preferences,偏好,用户偏好",
        "Refs": "references,引用",
    }.items()
    for alias in aliases.split(",")
}
_BULLET = lazy(r"(?:[-*•+]|\d{1,2}[.)]) ")
_NOTHING = {"", "none", "n/a", "nothing", "none yet", "-", "...", "无", "暂无", *FIELDS.values()}


def parse(reply: str) -> Summary:
    """The fields that hold something, in the order of `FIELDS`. Text outside any field is ignored."""
    found: Summary = {}
    for label, item in _json_items(reply) or _labelled_items(reply):
        if (item := " ".join(item.split())).lower().strip(".。()<>") not in _NOTHING:
            found.setdefault(label, []).append(item)
    return {label: list(dict.fromkeys(found[label])) for label in FIELDS if label in found}


def is_prose(reply: str) -> bool:
    """Whether the reply follows no form. One label, after some text, may be chance."""
    opens_a_form = reply.startswith(("{", "[{", "<", "```")) or any(_labelled_items(reply.partition("\n")[0]))
    return not opens_a_form and len(dict(_json_items(reply) or _labelled_items(reply))) < 2


def render(summary: Summary) -> str:
    lines = []
    for label, items in summary.items():
        if len(items) == 1:
            lines.append(f"{label}: {items[0]}")
        elif items:
            lines += [f"{label}:", *(f"- {item}" for item in items)]
    return "\n".join(lines)


def _label(name: str) -> str | None:
    return _ALIASES.get(name.strip("#*_-` ").replace("_", " ").lower())


def _labelled_items(reply: str) -> Iterator[tuple[str, str]]:
    label = None
    for line in map(str.strip, reply.splitlines()):
        name, *rest = re.split("[:：]", line, maxsplit=1)
        if named := _label(name):
            label, line = named, "".join(rest).removeprefix("**").strip()
        if label and not line.startswith("```"):
            yield label, line[bullet.end() :] if (bullet := _BULLET.match(line)) else line


def _json_items(reply: str) -> list[tuple[str, str]]:
    fields = parsed(reply[reply.find("{") : reply.rfind("}") + 1])
    if not isinstance(fields, dict):
        return []
    items = [(label, item) for name, value in fields.items() if (label := _label(name)) for item in _texts(value)]
    # A labelled summary may itself quote one JSON object.
    return items if len(dict(items)) > len(dict(_labelled_items(reply))) else []


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [f"{name}: {', '.join(_texts(item))}" for name, item in value.items()]
    items = value if isinstance(value, list) else [value]
    return [item if isinstance(item, str) else to_json(item) for item in items if item is not None]
