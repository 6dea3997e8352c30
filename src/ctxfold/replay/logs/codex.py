"""Codex's rollout files: Responses items, among events and settings."""

from __future__ import annotations

from typing import Any

from ctxfold import formats
from ctxfold.messages import Json
from ctxfold.replay.receipts import INHERITED, LoggedRun, Receipt
from ctxfold.state.speaker import words_of


def runs_in(records: list[Json]) -> list[LoggedRun]:
    """A run for the session, and one more after each compaction."""
    settings: Json = {}
    runs: list[list[Json]] = [[]]
    inherited = _its_parents(records)
    for record in records:
        match record.get("type"), record.get("payload"):
            case "session_meta", {"base_instructions": {"text": str(text)}} | {"instructions": str(text)}:
                settings["instructions"] = text
            case "turn_context", {"model": str(model)}:
                settings["model"] = model
            case "response_item", {"type": str(kind)} if kind != "ghost_snapshot":  # that one is never sent
                runs[-1].append(record["payload"])
            case "compacted", {"replacement_history": list(items)}:
                runs.append([item for item in items if isinstance(item, dict) and item.get("type") != "ghost_snapshot"])
                inherited += map(id, items)
            case "compacted", {"message": str(summary)}:
                turns = [item for item in runs[-1] if item.get("role") in ("developer", "user")]
                runs.append([*turns, {"type": "message", "role": "user", "content": summary}])
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(count)}:
                while count > 0 and runs[-1]:
                    count -= _is_turn(runs[-1].pop())
    receipts = _receipts(records) | dict.fromkeys(inherited, INHERITED)
    return [
        LoggedRun(
            {**settings, "input": items},
            {position: receipts[id(item)] for position, item in enumerate(items) if id(item) in receipts},
        )
        for items in runs
        if items
    ]


def _its_parents(records: list[Json]) -> list[int]:
    """The identities of the items that a subagent's log repeats from its parent's."""
    start, found = 0, []
    for record in records:
        match record:
            case {"type": "session_meta", "payload": {"subagent_history_start_ordinal": int(ordinal)}}:
                start = max(start, ordinal)
            case {"type": "response_item", "ordinal": int(ordinal), "payload": item} if ordinal < start:
                found.append(id(item))
    return found


def _receipts(records: list[Json]) -> dict[int, Receipt]:
    """By the identity of each reply's first item. A call's count may come before its items, or after them."""
    times: dict[int, Any] = {}
    usages: dict[int, Json] = {}
    reply: int | None = None  # the latest, until a new request begins
    early: Json | None = None  # a count that waits for its reply
    last_counts, is_replying = None, False
    for record in records:
        match record.get("type"), record.get("payload"):
            case "response_item", dict(item) if _is_the_models(item):
                if not is_replying:
                    times[reply := id(item)] = record.get("timestamp")
                    if early:
                        usages[reply], early = early, None
                is_replying = True
            case ("response_item", {"role": _}) | ("compacted", _):
                reply, early, is_replying = None, None, False
            case "response_item", {"type": kind} if kind != "ghost_snapshot":
                is_replying = False
            case "turn_context", _ if not is_replying:
                reply = None
            case "event_msg", {"type": "token_count", "info": {"last_token_usage": dict(last)} as info}:
                counts = last, info.get("total_token_usage")
                if counts == last_counts or last.get("input_tokens") == 0:
                    continue  # it is repeated with each update of the rate limits, and estimated after a compaction
                last_counts = counts
                if reply is None or reply in usages:
                    early = _as_the_api_has_it(last)
                else:
                    usages[reply] = _as_the_api_has_it(last)
    return {reply: Receipt.read(time, usages.get(reply)) for reply, time in times.items()}


def _is_the_models(item: Json) -> bool:
    return item.get("role") == "assistant" or str(item.get("type")).endswith(("reasoning", "_call"))


def _as_the_api_has_it(usage: Json) -> Json:
    details = {
        "cached_tokens": usage.get("cached_input_tokens"),
        "cache_write_tokens": usage.get("cache_write_input_tokens"),
    }
    return {**usage, "input_tokens_details": details}


def _is_turn(item: Json) -> bool:
    return item.get("role") == "user" and bool(words_of(formats.named("responses").read(item), None))
