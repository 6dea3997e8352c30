"""Claude Code's session files: a tree of records, in which one reply takes a record for each of its blocks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ctxfold.messages import Json
from ctxfold.replay.receipts import LoggedRun, Receipt


def runs_in(records: list[Json]) -> list[LoggedRun]:
    """A run for the session, one more after each compaction, and one for each subagent."""
    if not any(map(_blocks, records)):
        return []
    return [run for thread in _threads(records) if (run := _run(_live(thread))).body["messages"]]


def _threads(records: list[Json]) -> Iterable[list[Json]]:
    threads: defaultdict[tuple[str, int], list[Json]] = defaultdict(list)
    agents: dict[str, str] = {}
    compactions: Counter[str] = Counter()
    messages: dict[str, Any] = {}
    for record in records:
        uuid = _text(record, "uuid")
        if not (uuid or _blocks(record)) or (uuid in messages and messages[uuid] == record.get("message")):
            continue  # a resumed session repeats its records
        agent = _text(record, "parent_tool_use_id")  # as `claude --output-format stream-json` marks a subagent
        if record.get("isSidechain"):
            agent = _text(record, "agentId") or agents.get(_text(record, "parentUuid")) or uuid
        if uuid:
            agents[uuid], messages[uuid] = agent, record.get("message")
        compactions[agent] += record.get("subtype") == "compact_boundary"
        threads[agent, compactions[agent]].append(record)
    return threads.values()


def _live(thread: list[Json]) -> list[Json]:
    """The records on the way to the last message, without the branches that the user went back on."""
    places: dict[str, int] = {}
    parents = []
    for index, record in enumerate(thread):
        parents.append(places.get(_text(record, "parentUuid"), index - 1))  # some parents are never written
        places[_text(record, "uuid") or f"line {index}"] = index
    live = set()
    index = max((index for index, record in enumerate(thread) if _blocks(record)), default=-1)
    while index >= 0:
        live.add(index)
        index = parents[index]
    # Parallel calls and their results stand on side branches of their own.
    replies = {_reply_id(thread[index]) for index in live} - {""}
    live |= {index for index, record in enumerate(thread) if _reply_id(record) in replies}
    waiting = {call for index in live for call in _ids(thread[index], "tool_use", "id")}
    waiting -= {call for index in live for call in _ids(thread[index], "tool_result", "tool_use_id")}
    for index, record in enumerate(thread):
        if answered := waiting.intersection(_ids(record, "tool_result", "tool_use_id")):
            live.add(index)
            waiting -= answered
    return [thread[index] for index in sorted(live) if _blocks(thread[index])]


def _run(records: list[Json]) -> LoggedRun:
    messages: list[Json] = []
    openers: dict[int, Json] = {}  # the first record of each reply, by its position
    usages: defaultdict[str, list[Any]] = defaultdict(list)
    replies: dict[str, Json] = {}
    models: Counter[str] = Counter()
    for record in records:
        role, reply = record["type"], _reply_id(record)
        if reply in replies:
            message = replies[reply]
        elif messages and messages[-1]["role"] == role:
            message = messages[-1]
        else:
            messages.append(message := {"role": role, "content": []})
            if role == "assistant":
                openers[len(messages) - 1] = record
        message["content"] += _blocks(record)
        if reply:
            replies[reply] = message
            usages[reply].append(record["message"].get("usage"))
        if model := _text(record["message"], "model"):
            models[model] += 1
    for message in messages:
        message["content"].sort(key=lambda block: block["type"] != "tool_result")
    body = {"model": max(models, key=models.__getitem__, default="claude"), "messages": messages}
    return LoggedRun(body, {at: _receipt(opener, usages[_reply_id(opener)]) for at, opener in openers.items()})


def _receipt(opener: Json, usages: list[Any]) -> Receipt:
    """Each record of a reply repeats its usage, and the last is the most complete."""
    given = [*reversed(usages), opener["message"].get("usage")]
    receipts = [Receipt.read(opener.get("timestamp"), usage) for usage in given]
    return next((each for each in receipts if each.usage), receipts[0])


def _blocks(record: Json) -> list[Json]:
    """Nothing for a record that the model never saw."""
    match record:
        case {"message": {"model": "<synthetic>"}}:
            return []
        case {"type": "user" | "assistant", "message": {"content": str(text)}} if text:
            return [{"type": "text", "text": text}]
        case {"type": "user" | "assistant", "message": {"content": list(blocks)}}:
            return [block for block in blocks if isinstance(block, dict) and "type" in block]
    return []


def _reply_id(record: Json) -> str:
    return _text(record["message"], "id") if record.get("type") == "assistant" and _blocks(record) else ""


def _ids(record: Json, kind: str, key: str) -> Iterator[str]:
    return (_text(block, key) for block in _blocks(record) if block["type"] == kind)


def _text(record: Json, key: str) -> str:
    return value if isinstance(value := record.get(key), str) else ""
