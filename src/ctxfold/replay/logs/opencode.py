"""opencode's sessions, as `opencode export` writes them: messages, with each call and its result in one part."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import Any

from ctxfold.formats.values import field
from ctxfold.messages import Json
from ctxfold.replay.logs import turns
from ctxfold.replay.logs.values import objects_at, text_at
from ctxfold.replay.receipts import INHERITED, LoggedRun, Receipt

# What the client sends in place of these parts.
_SUMMARY_REQUEST = "What did we do so far?"
_CLEARED, _INTERRUPTED = "[Old tool result content cleared]", "[Tool execution was interrupted]"


def runs_in(records: list[Json]) -> list[LoggedRun]:
    """A run for each session, and one more after each compaction, and after each clearing of old results."""
    runs: list[LoggedRun] = []
    for record in records:
        match record:
            case {"info": {"id": str()} as session, "messages": [{"info": _, "parts": _}, *_]}:
                undone = field(session.get("revert"), "messageID")
                messages = [each for each in objects_at(record, "messages") if isinstance(each.get("info"), dict)]
                live = takewhile(lambda each: not undone or each["info"].get("id") != undone, messages)  # noqa: B023
                runs += _runs(list(filter(_is_sent, live)), _time(session, "created"))
    return [run for run in runs if run.body["messages"]]


def _runs(messages: list[Json], began: float) -> Iterator[LoggedRun]:
    clearings = sorted(_time(part.get("state"), "compacted") for each in messages for part in _parts(each, "tool"))
    context: list[Json] = []
    for index, message in enumerate(messages):
        info, now = message["info"], _time(message["info"], "created")
        if info.get("summary") is True and context and (asked := _parts(context[-1], "compaction")):
            yield _run(context[:-1], began)
            tail = asked[0].get("tail_start_id")
            kept = dropwhile(lambda each: each["info"].get("id", "") != tail, messages[: index - 1])  # noqa: B023
            context, began = [context[-1], message, *kept], now + 1
            continue
        if info.get("role") == "assistant" and bisect_right(clearings, began) < bisect_left(clearings, now):
            yield _run(context, began)
            began = now
        context.append(message)
    yield _run(context, began)


def _is_sent(message: Json) -> bool:
    """A reply that failed is not, unless the person stopped it once it had said something."""
    error = message["info"].get("error")
    return not error or (field(error, "name") == "MessageAbortedError" and bool(_parts(message, "text", "tool")))


def _run(messages: list[Json], began: float) -> LoggedRun:
    """Replies from before `began` were calls of another run, or of the session that this one was forked from."""
    said = turns.Turns()
    for message in messages:
        info, parts = message["info"], objects_at(message, "parts")
        blocks = [block for part in parts for block in _blocks(part)]
        if info.get("role") == "assistant":
            receipt = INHERITED if _time(info, "created") < began else _receipt(info)
            said.add("assistant", blocks, receipt, info.get("modelID"))
            said.add("user", [_result(part, began) for part in _parts(message, "tool")])
        else:
            said.add("user", blocks)
    return said.run()


def _blocks(part: Json) -> list[Json]:
    match part:
        case {"type": "text", "text": words} if not part.get("ignored"):
            return turns.text(words)
        case {"type": "reasoning", "text": str(words)}:
            return [turns.thinking(words, field(field(part.get("metadata"), "anthropic"), "signature"))]
        case {"type": "tool"}:
            return [turns.call(text_at(part, "callID"), text_at(part, "tool"), field(part.get("state"), "input"))]
        case {"type": "compaction"}:
            return turns.text(_SUMMARY_REQUEST)
        case {"mime": str(mime), "url": str(url)} if url.startswith(("data:image/", "data:application/pdf")):
            return [turns.medium(mime, url.partition(",")[2])]
    return []


def _result(part: Json, now: float) -> Json:
    state = part.get("state")
    is_error = field(state, "status") != "completed"
    if is_error:
        blocks = turns.text(text_at(state, "error") or _INTERRUPTED)
    elif 0 < _time(state, "compacted") < now:
        blocks = turns.text(_CLEARED)
    else:
        media = [block for each in objects_at(state, "attachments") for block in _blocks(each)]
        blocks = turns.text(field(state, "output")) + media
    return turns.result(text_at(part, "callID"), blocks, is_error)


def _receipt(info: Json) -> Receipt:
    match usage := info.get("tokens"):
        case {"input": uncached, "output": int(output), "reasoning": int(reasoning), "cache": dict(cache)}:
            usage = turns.usage(uncached, cache.get("read"), cache.get("write"), output + reasoning)
    return Receipt.read(_time(info, "created") / 1_000, usage)


def _parts(message: Json, *kinds: str) -> list[Json]:
    return [part for part in objects_at(message, "parts") if part.get("type") in kinds]


def _time(holder: Any, event: str) -> float:
    """In milliseconds, or 0."""
    return time if type(time := field(field(holder, "time"), event)) in (int, float) else 0
