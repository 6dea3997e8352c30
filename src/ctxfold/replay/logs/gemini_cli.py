"""Gemini CLI's session files: messages that are written again as they change, among edits of their list."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from ctxfold.formats.values import field
from ctxfold.messages import Json
from ctxfold.replay.logs.values import objects_at, text_at
from ctxfold.replay.receipts import INHERITED, LoggedRun, Receipt

Messages = dict[str, Json]  # by id, in order

_COUNTS = {
    "input": "promptTokenCount",
    "cached": "cachedContentTokenCount",
    "output": "candidatesTokenCount",
    "thoughts": "thoughtsTokenCount",
}


def runs_in(records: list[Json]) -> list[LoggedRun]:
    """A run for the session, and one more after each compaction, and after each masking of old results."""
    if not any("sessionId" in record and "projectHash" in record for record in records):
        return []
    runs, messages, inherited = [], Messages(), set[str]()
    for record in records:
        match record:
            case {"id": str(id), "type": _}:
                messages[id] = record
            case {"$rewindTo": last}:
                messages = dict(takewhile(lambda item: item[0] != last, messages.items()))
            case _ if (edited := _edited(messages, record)) is not None:
                if _is_rewritten(messages, edited):
                    replies = [at for at, each in enumerate(messages.values(), 1) if "model" in each]
                    # The summary and its copies of the last steps are logged ahead of the edit.
                    runs.append(_run(list(messages.values())[: max(replies, default=0)], inherited))
                    inherited.update(messages, edited)
                messages = edited
    return [run for run in [*runs, _run(messages.values(), inherited)] if run.body["contents"]]


def _edited(messages: Messages, record: Json) -> Messages | None:
    match record:
        case {"$set": {"messages": _} as whole} | ({"messages": _} as whole):
            return {text_at(each, "id"): each for each in objects_at(whole, "messages")}
        case {"$patch": dict(patch)}:
            removed, order = (dict.fromkeys(_ids(patch.get(key))) for key in ("removeIds", "orderIds"))
            contents = {text_at(each, "id"): each.get("content") for each in [patch, *objects_at(patch, "updates")]}
            ids = [id for id in [*(id for id in messages if id not in order), *order] if id in messages]
            return {
                id: messages[id] | {"content": contents[id]} if contents.get(id) else messages[id]
                for id in ids
                if id not in removed
            }
    return None


def _is_rewritten(before: Messages, after: Messages) -> bool:
    """Whether the opening steps are gone, or a result has changed."""
    first = next((id for id, each in before.items() if each.get("type") == "gemini"), None)
    is_masked = any(_responses(each) != _responses(before[id]) for id, each in after.items() if id in before)
    return is_masked or (first is not None and first not in after)


def _run(messages: Iterable[Json], inherited: set[str]) -> LoggedRun:
    contents: list[Json] = []
    receipts: dict[int, Receipt] = {}
    models: Counter[str] = Counter()
    for role, parts, message in _turns(list(messages)):
        if not contents or contents[-1]["role"] != role:
            contents.append({"role": role, "parts": []})
        contents[-1]["parts"] += parts
        if role == "model":
            receipts.setdefault(
                len(contents) - 1, INHERITED if text_at(message, "id") in inherited else _receipt(message)
            )
            models.update(filter(None, [text_at(message, "model")]))
    return LoggedRun({"model": max(models, key=models.__getitem__, default="gemini"), "contents": contents}, receipts)


def _turns(messages: list[Json]) -> Iterator[tuple[str, list[Json], Json]]:
    """Older versions log a result only beside its call, and newer ones also in a message of its own."""
    answered = {text_at(response, "id") for message in messages for response in _responses(message)}
    for message in messages:
        parts, calls = _parts(message.get("content")), objects_at(message, "toolCalls")
        if not any("functionCall" in part for part in parts):
            parts += [{"functionCall": {key: each.get(key) for key in ("id", "name", "args")}} for each in calls]
        if parts and message.get("type") in ("user", "gemini"):
            yield "user" if message["type"] == "user" else "model", parts, message
        for call in calls:
            if text_at(call, "id") not in answered and (results := _parts(call.get("result"))):
                yield "user", results, message


def _parts(content: Any) -> list[Json]:
    """Without thoughts, which the client does not send back."""
    parts = [
        {"text": each} if isinstance(each, str) else each
        for each in (content if isinstance(content, list) else [content])
    ]
    return [part for part in parts if isinstance(part, dict) and not part.get("thought") and part != {"text": ""}]


def _responses(message: Json) -> list[Any]:
    return [part["functionResponse"] for part in objects_at(message, "content") if "functionResponse" in part]


def _ids(listed: Any) -> list[str]:
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []


def _receipt(reply: Json) -> Receipt:
    tokens = reply.get("tokens")
    usage = tokens and {name: field(tokens, key) for key, name in _COUNTS.items()}
    return Receipt.read(reply.get("timestamp"), usage)
