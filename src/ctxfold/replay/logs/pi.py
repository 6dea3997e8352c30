"""pi's session files: a tree of entries, each with a message or a change to the context."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from ctxfold.formats.values import field
from ctxfold.messages import Json
from ctxfold.replay.logs import turns
from ctxfold.replay.logs.values import objects_at, text_at
from ctxfold.replay.receipts import INHERITED, LoggedRun, Receipt

_SUMMARIES = {
    "compaction": "The conversation history before this point was compacted into the following summary:",
    "branch_summary": "The following is a summary of a branch that this conversation came back from:",
}


def runs_in(records: list[Json]) -> list[LoggedRun]:
    """A run for the session, and one more after each compaction."""
    header = next((record for record in records if record.get("type") == "session" and "cwd" in record), None)
    if not header:
        return []
    path = _live([record for record in records if record is not header])
    forked_at = text_at(header, "timestamp") if header.get("parentSession") else ""
    inherited = {id(entry) for entry in path if text_at(entry, "timestamp") < forked_at}
    runs, context = [], list[Json]()
    for index, entry in enumerate(path):
        if entry.get("type") == "compaction":
            runs.append(_run(context, inherited))
            kept = [each for each in _kept_by(entry, path[:index], records) if each.get("type") != "compaction"]
            context = [*filter(_is_system, context), entry, *(each for each in kept if not _is_system(each))]
            inherited.update(map(id, kept))
        else:
            context.append(entry)
    return [run for run in [*runs, _run(context, inherited)] if run.body["messages"]]


def _live(entries: list[Json]) -> list[Json]:
    """The entries on the way to the last one. Old files have no ids, and no branches."""
    places = {text_at(entry, "id"): index for index, entry in enumerate(entries) if text_at(entry, "id")}
    path, index = [], len(entries) - 1
    while index >= 0:
        path.append(entry := entries[index])
        is_root = entry.get("parentId", "") is None
        index = -1 if is_root else min(places.get(text_at(entry, "parentId"), index), index - 1)
    return path[::-1]


def _kept_by(compaction: Json, earlier: list[Json], records: list[Json]) -> Iterator[Json]:
    match compaction:
        case {"firstKeptEntryIndex": int(index)} if 0 <= index < len(records):
            return dropwhile(lambda entry: entry is not records[index], earlier)
    return dropwhile(lambda entry: entry.get("id", "") != compaction.get("firstKeptEntryId"), earlier)


def _is_system(entry: Json) -> bool:
    return bool(field(entry.get("message"), "role") == "system")


def _run(entries: list[Json], inherited: set[int]) -> LoggedRun:
    edits = {
        text_at(each, "targetId"): each.get("replacement")
        for each in entries
        if "targetId" in each and "replacement" in each
    }
    said = turns.Turns()
    for entry in entries:
        if (edit := edits.get(text_at(entry, "id"), {})) is None:
            continue
        message = entry.get("message", entry)
        blocks = _blocks(field(edit, "content") or field(message, "content"))
        match message:
            case {"type": "compaction" | "branch_summary" as kind, "summary": str(summary)}:
                said.add("user", turns.text(f"{_SUMMARIES[kind]}\n\n<summary>\n{summary}\n</summary>"))
            case {"role": "user" | "custom" | "hookMessage"} | {"type": "custom_message"}:
                said.add("user", blocks)
            case {"role": "assistant"} if message.get("stopReason") not in ("error", "aborted"):  # never sent again
                receipt = INHERITED if id(entry) in inherited else _receipt(entry)
                said.add("assistant", blocks, receipt, message.get("model"))
            case {"role": "toolResult", "toolCallId": str(call)}:
                said.add("user", [turns.result(call, blocks, bool(message.get("isError")))])
            case {"role": "bashExecution", "command": command, "output": output}:
                if not message.get("excludeFromContext"):
                    said.add("user", turns.text(f"Ran `{command}`\n```\n{output}\n```"))
    return said.run(**_prompt([entry["message"] for entry in entries if _is_system(entry)]))


def _prompt(changes: list[Json]) -> Json:
    """The system prompt and the tools, which each system message amends."""
    sections: Json = {}
    tools: Json = {}
    for number, change in enumerate(changes):
        sections[f"message {number}"] = "\n".join(text_at(block, "text") for block in _blocks(change.get("content")))
        sections |= given if isinstance(given := change.get("sections"), dict) else {}
        tools |= {text_at(tool, "name"): None for tool in objects_at(change, "toolsRemoved")}
        tools |= {text_at(tool, "name"): tool for tool in objects_at(change, "toolsAdded")}
    return {
        "system": "\n\n".join(text for text in sections.values() if text and isinstance(text, str)),
        "tools": [
            {"name": name, "description": text_at(tool, "description"), "input_schema": tool.get("parameters") or {}}
            for name, tool in tools.items()
            if tool
        ],
    }


def _blocks(content: Any) -> list[Json]:
    blocks = turns.text(content)
    for block in content if isinstance(content, list) else ():
        match block:
            case {"type": "text", "text": words}:
                blocks += turns.text(words)
            case {"type": "thinking", "thinking": str(words)}:
                blocks.append(turns.thinking(words, block.get("thinkingSignature")))
            case {"type": "image", "mimeType": str(mime), "data": str(data)}:
                blocks.append(turns.medium(mime, data))
            case {"type": "toolCall", "id": str(id), "name": str(name)}:
                blocks.append(turns.call(id, name, block.get("arguments")))
    return blocks


def _receipt(entry: Json) -> Receipt:
    usage = entry.get("message", entry).get("usage")
    counts = (field(usage, name) for name in ("input", "cacheRead", "cacheWrite", "output", "cacheWrite1h"))
    return Receipt.read(entry.get("timestamp"), turns.usage(*counts))
