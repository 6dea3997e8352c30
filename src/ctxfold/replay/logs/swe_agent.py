"""The trajectories of SWE-agent and mini-swe-agent: messages, with the agent's bookkeeping mixed in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ctxfold.formats.values import parsed
from ctxfold.messages import Json


def runs_in(records: list[Json]) -> list[Json]:
    bodies = []
    for record in records:
        match record:
            case {"history": list(history), "trajectory": _}:
                messages = [_chat_message(entry) for entry in history if isinstance(entry, dict)]
                bodies.append({**_model_in(record.get("replay_config")), "messages": messages})
            case {"messages": list(entries), "info": dict(info)} if "trajectory_format" in record or "config" in info:
                messages = [message for entry in entries for message in _sent(entry)]
                field = "input" if any("role" not in message for message in messages) else "messages"
                bodies.append({**_model_in(info.get("config")), field: messages})
    return bodies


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
