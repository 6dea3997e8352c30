"""The trajectories of SWE-agent and mini-swe-agent: messages, with the agent's bookkeeping mixed in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ctxfold.formats.values import field, parsed
from ctxfold.messages import Json
from ctxfold.replay.receipts import LoggedRun, Receipt


def runs_in(records: list[Json]) -> list[LoggedRun]:
    runs = []
    for record in records:
        match record:
            case {"history": list(history), "trajectory": _}:
                messages = [_chat_message(entry) for entry in history if isinstance(entry, dict)]
                runs.append(LoggedRun({**_model_in(record.get("replay_config")), "messages": messages}, {}))
            case {"messages": list(entries), "info": dict(info)} if "trajectory_format" in record or "config" in info:
                runs.append(_mini_run(entries, info))
    return runs


def _mini_run(entries: list[Any], info: Json) -> LoggedRun:
    messages: list[Json] = []
    receipts = {}
    for entry in entries:
        if isinstance(entry, dict) and isinstance(extra := entry.get("extra"), dict):
            usage = field(extra.get("response"), "usage") or entry.get("usage")
            receipts[len(messages)] = Receipt.read(extra.get("timestamp"), usage)
        messages += _sent(entry)
    list_field = "input" if any("role" not in message for message in messages) else "messages"
    return LoggedRun({**_model_in(info.get("config")), list_field: messages}, receipts)


def _chat_message(entry: Json) -> Json:
    message = {key: entry[key] for key in ("role", "content", "tool_calls") if entry.get(key) is not None}
    match entry:
        case {"role": "tool", "tool_call_ids": [call, *_]}:
            message["tool_call_id"] = call
    return message


def _sent(entry: Any) -> Iterator[Json]:
    match entry:
        case {"role": "exit"}:
            pass
        case {"object": "response", "output": list(items)}:
            yield from (item for item in items if isinstance(item, dict))
        case dict():
            yield {key: value for key, value in entry.items() if key != "extra"}


def _model_in(config: Any) -> Json:
    match parsed(config):
        case {"agent": {"model": {"name": str(model)}}} | {"model": {"model_name": str(model)}}:
            return {"model": model}
    return {}
