"""Chat Completions' replies: one message, streamed as deltas of its fields."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from ctxfold.formats.replies import PARAGRAPH, Purpose, Replies, Splice, extend, joined
from ctxfold.formats.values import without
from ctxfold.messages import Json

_TEXTS = ("content", "reasoning_content", "reasoning", "refusal")
_GROWING = (*_TEXTS, "name", "arguments", "input")


class _Call:
    def __init__(self) -> None:
        self.fields: Json = {}
        self.is_named = False
        self.index: int | None = None  # the client's, if it sees this call


class _Splice(Splice):
    _has_text = False

    def begin(self, may_continue: bool) -> None:
        super().begin(may_continue)
        self._message: Json = {"role": "assistant", "content": None}
        self._usage: Json | None = None
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}
        self._finished: dict[int | None, bool] = {}
        self._gap = PARAGRAPH if self._has_text else ""

    def shown(self, event: Json) -> Json | None:
        self._usage = event.get("usage") or self._usage
        if self.rounds == 1:
            self._id = event.get("id")
        elif self._id:
            event = {**event, "id": self._id}
        if not event.get("choices"):
            return None if self.continues else event
        if self.hidden is None:  # there may be several choices
            self._finished |= {choice.get("index"): bool(choice.get("finish_reason")) for choice in event["choices"]}
            self.has_ended |= all(self._finished.values())
            return event
        choice = self._choice(event["choices"][0])
        if choice == event["choices"][0] and not self.continues:
            return event
        if not (choice.get("delta") or choice.get("finish_reason")):
            return None
        return {**(without(event, "usage") if self.continues else event), "choices": [choice]}

    def reply(self) -> Json:
        calls = {"tool_calls": [{"type": "function", **call.fields} for call in self._calls]} if self._calls else {}
        return {"choices": [{"message": joined(self._message | calls)}], "usage": self._usage}

    def _choice(self, choice: Json) -> Json:
        given, reason = choice.get("delta") or {}, choice.get("finish_reason")
        self.has_ended |= bool(reason)
        delta = without(given, "tool_calls") if given.get("tool_calls") else dict(given)
        _add(self._message, without(given, "tool_calls"))
        if delta.get("content"):
            delta["content"], self._gap, self._has_text = self._gap + delta["content"], "", True
        if self.rounds > 1:
            delta.pop("role", None)
        calls = [shown for piece in given.get("tool_calls") or () for shown in self._call(piece)]
        calls += [shown for call in self._calls if reason and not call.is_named for shown in self._name(call)]
        if calls:
            delta["tool_calls"] = calls
        if reason and self.has_ours and not self.has_theirs:
            choice = {**choice, "finish_reason": None if self.continues else _without_calls(reason)}
        return {**choice, "delta": delta} if delta != given else choice

    def _call(self, piece: Json) -> list[Json]:
        call = self._open.get(piece.get("index"))
        # Some servers give every call the same index, or none.
        if call is None or (piece.get("id") and call.fields.get("id") not in (None, piece["id"])):
            call = self._open[piece.get("index")] = _Call()
            self._calls.append(call)
        _add(call.fields, without(piece, "index"))
        if call.is_named:
            return [] if call.index is None else [{**piece, "index": call.index}]
        function = joined(call.fields.get("function") or {})
        may_become_ours = str(self.hidden).startswith(function.get("name", "")) and not function.get("arguments")
        return [] if may_become_ours and "custom" not in call.fields else self._name(call)

    def _name(self, call: _Call) -> list[Json]:
        call.is_named = True
        fields = joined(call.fields)
        if self.is_ours(_name_of(fields)):
            return []
        call.index = sum(other.index is not None for other in self._calls)
        return [{**fields, "index": call.index}]


def _add(holder: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict):
            _add(holder.setdefault(key, {}), value)
        elif isinstance(value, list):
            holder.setdefault(key, []).extend(value)
        elif key in _GROWING and isinstance(value, str):
            extend(holder, key, value)
        elif value:
            holder[key] = value


def _name_of(call: Json) -> str:
    return str((call.get("function") or {}).get("name", ""))


def _without_calls(reason: str) -> str:
    return "stop" if reason == "tool_calls" else reason


class ChatReplies(Replies):
    paths: ClassVar[Mapping[str, Purpose]] = {r"/chat/completions": "reply", r"/api/chat": "foreign"}
    splice = _Splice
    input_counts = ("usage.prompt_tokens", "usage.total_tokens", "usage.prompt_tokens_details.cached_tokens")

    def said(self, reply: Json, body: Json) -> list[Json]:
        message = reply["choices"][0]["message"]
        return [{key: value for key, value in message.items() if key == "content" or value not in (None, [])}]

    def merged(self, replies: Sequence[Json], hidden: str) -> Json:
        messages = [reply["choices"][0]["message"] for reply in replies]
        message, choice = without(messages[-1], "tool_calls"), dict(replies[-1]["choices"][0])
        for key in _TEXTS:
            if texts := [each[key] for each in messages if each.get(key) and isinstance(each[key], str)]:
                message[key] = PARAGRAPH.join(texts)
        if calls := [call for call in messages[-1].get("tool_calls") or () if _name_of(call) != hidden]:
            message["tool_calls"] = calls
        else:
            message["content"] = message.get("content") or ""
            choice["finish_reason"] = _without_calls(choice.get("finish_reason") or "stop")
        return {**replies[-1], "choices": [{**choice, "message": message}]}

    def saying(self, text: str, model: str, id: str) -> tuple[Json, list[Json]]:
        usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        head = {"id": f"chatcmpl-{id}", "created": 0, "model": model, "usage": usage}
        choice, message = {"index": 0, "finish_reason": "stop"}, {"role": "assistant", "content": text}
        whole = {**head, "object": "chat.completion", "choices": [{**choice, "message": message}]}
        return whole, [{**head, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}]

    def can_recall(self, body: Json) -> bool:
        return bool(body.get("tools")) and body.get("n") in (None, 1)

    def asking_for_usage(self, body: Json) -> Json:
        if not body.get("stream"):
            return body
        return {**body, "stream_options": {**(body.get("stream_options") or {}), "include_usage": True}}
