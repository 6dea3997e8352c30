"""Claude Code's session files: a tree of records, in which one reply takes a record for each of its blocks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ctxfold.formats.values import field
from ctxfold.messages import Json
from ctxfold.replay.logs import turns
from ctxfold.replay.logs.values import objects_at, text_at
from ctxfold.replay.receipts import INHERITED, LoggedRun, Receipt


def runs_in(records: list[Json]) -> list[LoggedRun]:
    """A run for the session, one more after each compaction, and one for each subagent."""
    if not any(map(_blocks, records)):
        return []
    runs, prompts = [], _prompts(records)
    earlier: dict[str, list[Json]] = {}  # each agent's last stretch
    for (agent, _), thread in _threads(records).items():
        live = _live(thread)
        place, kept = _kept(live, earlier.get(agent, []))
        earlier[agent] = [*live[:place], *kept, *live[place:]]
        prompt = next((prompts[id(record)] for record in live if id(record) in prompts), {})
        runs.append(_run(earlier[agent], set(map(id, kept)), prompt))
    return [run for run in runs if run.body["messages"]]


def _prompts(records: list[Json]) -> dict[int, Json]:
    """The system prompt and tools, which newer versions log, by the identity of each reply's records."""
    prompts, latest = {}, dict[str, Json]()
    for record in records:
        agent = text_at(record, "agentId")
        if record.get("type") == "api-request-shape":
            latest[agent] = {name: objects_at(record.get("shape"), name) for name in ("system", "tools")}
        elif record.get("type") == "assistant" and agent in latest:
            prompts[id(record)] = latest[agent]
    return prompts


def _kept(live: list[Json], earlier: list[Json]) -> tuple[int, list[Json]]:
    """The earlier records that a compaction keeps beside its summary, and their place."""
    ours, theirs = ([record.get("uuid") for record in each] for each in (live, earlier))
    match live and field(live[0].get("compactMetadata"), "preservedSegment"):
        case {"anchorUuid": anchor, "headUuid": head, "tailUuid": tail} if anchor in ours and head in theirs:
            end = theirs.index(tail) + 1 if tail in theirs else None
            return ours.index(anchor) + 1, earlier[theirs.index(head) : end]
    return 0, []


def _threads(records: list[Json]) -> dict[tuple[str, int], list[Json]]:
    threads: defaultdict[tuple[str, int], list[Json]] = defaultdict(list)
    agents: dict[str, str] = {}
    compactions: Counter[str] = Counter()
    messages: dict[str, Any] = {}
    for record in records:
        uuid = text_at(record, "uuid")
        if not (uuid or _blocks(record)) or (uuid in messages and messages[uuid] == record.get("message")):
            continue  # a resumed session repeats its records
        agent = text_at(record, "parent_tool_use_id")  # as `claude --output-format stream-json` marks a subagent
        if record.get("isSidechain"):
            agent = text_at(record, "agentId") or agents.get(text_at(record, "parentUuid")) or uuid
        if uuid:
            agents[uuid], messages[uuid] = agent, record.get("message")
        compactions[agent] += record.get("subtype") == "compact_boundary"
        threads[agent, compactions[agent]].append(record)
    return threads


def _live(thread: list[Json]) -> list[Json]:
    """The records on the way to the last message, without the branches that the user went back on."""
    places: dict[str, int] = {}
    parents = []
    for index, record in enumerate(thread):
        parents.append(places.get(text_at(record, "parentUuid"), index - 1))  # some parents are never written
        places[text_at(record, "uuid") or f"line {index}"] = index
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
    return [thread[index] for index in sorted(live)]


def _run(records: list[Json], inherited: set[int], prompt: Json) -> LoggedRun:
    """A reply's records are joined, even where the results of its first calls stand between them."""
    groups: dict[str | int, list[Json]] = {}
    for record in filter(_blocks, records):
        groups.setdefault(_reply_id(record) or id(record), []).append(record)
    said = turns.Turns()
    for group in groups.values():
        first, blocks = group[0], [block for record in group for block in _blocks(record)]
        if first["type"] == "assistant":
            receipt = INHERITED if id(first) in inherited else _receipt(group)
            said.add("assistant", blocks, receipt, first["message"].get("model"))
        else:
            said.add("user", blocks)
    return said.run(model="claude", **prompt)


def _receipt(reply: list[Json]) -> Receipt:
    """Each record of a reply repeats its usage, and the last is the most complete."""
    receipts = [Receipt.read(reply[0].get("timestamp"), each["message"].get("usage")) for each in reversed(reply)]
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
        case {"type": "attachment"}:  # reminders, rule files and the like
            return [block for each in objects_at(record, "rendered") for block in turns.text(each.get("content"))]
    return []


def _reply_id(record: Json) -> str:
    return text_at(record["message"], "id") if record.get("type") == "assistant" and _blocks(record) else ""


def _ids(record: Json, kind: str, key: str) -> Iterator[str]:
    return (text_at(block, key) for block in _blocks(record) if block["type"] == kind)
