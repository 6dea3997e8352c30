"""Codex's rollout files: Responses items, among events and settings."""

from __future__ import annotations

from ctxfold import formats
from ctxfold.messages import Json
from ctxfold.state.speaker import words_of


def runs_in(records: list[Json]) -> list[Json]:
    """A run for the session, and one more after each compaction."""
    settings: Json = {}
    runs: list[list[Json]] = [[]]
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
            case "compacted", {"message": str(summary)}:
                turns = [item for item in runs[-1] if item.get("role") in ("developer", "user")]
                runs.append([*turns, {"type": "message", "role": "user", "content": summary}])
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(count)}:
                while count > 0 and runs[-1]:
                    count -= _is_turn(runs[-1].pop())
    return [{**settings, "input": items} for items in runs if items]


def _is_turn(item: Json) -> bool:
    return item.get("role") == "user" and bool(words_of(formats.named("responses").read(item), None))
