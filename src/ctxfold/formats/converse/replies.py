"""Converse's replies: a list of blocks, each streamed under its index. An event is `{its type: its payload}`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from ctxfold.formats.replies import Purpose, Replies, Splice, extend, joined
from ctxfold.formats.values import as_object, field
from ctxfold.messages import Json, Tool

_INDEX = "contentBlockIndex"


class _Splice(Splice):
    _blocks_shown = 0

    def begin(self, may_continue: bool) -> None:
        super().begin(may_continue)
        self._ending: Json = {}
        self._blocks: dict[int, Json] = {}
        self._indexes: dict[int, int] = {}  # the client's index for each block that it sees

    def is_prelude(self, event: Json) -> bool:
        return "messageStart" in event

    def shown(self, event: Json) -> Json | None:
        [(kind, payload)] = event.items()
        if kind == "messageStart":
            return event if self.rounds == 1 else None
        if _INDEX in payload:
            index = self._take(payload)
            return None if index is None else {kind: {**payload, _INDEX: index}}
        self._ending |= payload
        self.has_ended |= kind == "messageStop"
        if self.has_ended and self.continues:
            return None
        return {kind: _without_calls(payload)} if self.has_ours and not self.has_theirs else event

    def reply(self) -> Json:
        return _with_blocks(self._ending, [_whole(joined(block)) for block in self._blocks.values() if block])

    def _take(self, payload: Json) -> int | None:
        """Only some kinds of block have an event for their start."""
        if (index := payload[_INDEX]) not in self._blocks:
            block = self._blocks[index] = joined(payload.get("start") or {})
            if not (_awaits_answer(block) and self.is_ours(block["toolUse"]["name"])):
                self._indexes[index] = self._blocks_shown
                self._blocks_shown += 1
        _add(self._blocks[index], payload.get("delta") or {})
        return self._indexes.get(index)


def _add(block: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, str):
            extend(block, key, value)
        elif key == "citation":
            block.setdefault("citations", []).append(value)
        elif key == "toolResult":
            block[key].setdefault("content", []).extend(value)
        else:
            _add(block.setdefault(key, {}), value)


def _whole(block: Json) -> Json:
    match block:
        case {"toolUse": call}:
            return {"toolUse": {**call, "input": as_object(call.get("input", ""))}}
        case {"reasoningContent": thought} if "redactedContent" not in thought:
            return {"reasoningContent": {"reasoningText": {"text": "", **thought}}}
        case {"citations": citations}:
            return {"citationsContent": {"content": [{"text": block.get("text", "")}], "citations": citations}}
    return block


def _awaits_answer(block: Json) -> bool:
    return "toolUse" in block and block["toolUse"].get("type") != "server_tool_use"


def _blocks_of(reply: Json) -> list[Json]:
    return list(reply["output"]["message"]["content"])


def _with_blocks(reply: Json, blocks: list[Json]) -> Json:
    return {**reply, "output": {"message": {"role": "assistant", "content": blocks}}}


def _without_calls(ending: Json) -> Json:
    return {**ending, "stopReason": "end_turn"} if ending.get("stopReason") == "tool_use" else ending


class ConverseReplies(Replies):
    paths: ClassVar[Mapping[str, Purpose]] = {r"/model/(?P<model>[^?]+)/converse(-stream)?": "reply"}
    splice = _Splice
    input_counts = tuple(
        f"{holder}usage.{name}" for holder in ("", "metadata.") for name in ("cacheReadInputTokens", "totalTokens")
    )

    def said(self, reply: Json, body: Json) -> list[Json]:
        # The model can write a blank text block, which the API then refuses as input.
        return [{"role": "assistant", "content": [one for one in _blocks_of(reply) if one.get("text", "?").strip()]}]

    def merged(self, replies: Sequence[Json], hidden: str) -> Json:
        blocks = [one for reply in replies for one in _blocks_of(reply) if field(one.get("toolUse"), "name") != hidden]
        whole = _with_blocks(replies[-1], blocks)
        return whole if any(map(_awaits_answer, blocks)) else _without_calls(whole)

    def can_say(self, body: Json) -> bool:
        return False

    def can_recall(self, body: Json) -> bool:
        return bool(body.get("messages")) and field(body["messages"][-1], "role") != "assistant"  # a prefill

    def wants_one_text(self, body: Json) -> bool:
        return bool(field(body.get("outputConfig"), "textFormat"))

    def offering(self, body: Json, tool: Tool) -> Json:
        return {**body, "toolConfig": super().offering(body["toolConfig"], tool)}

    def error(self, status: int, message: str) -> Json:
        return {"__type": "ValidationException" if status < 500 else "ServiceUnavailableException", "message": message}

    def error_event(self, error: Json) -> Json:
        return error if "error" in error else {"error": error}
