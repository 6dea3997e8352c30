"""Chat Completions' replies: one message, streamed as deltas of its fields."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from ctxfold.formats.chat.deltas import TEXTS, Call, add, is_object, name_of
from ctxfold.formats.replies import PARAGRAPH, Purpose, Replies, Splice, joined, made_strict
from ctxfold.formats.values import field, without
from ctxfold.messages import Json, Tool

# What describes one text alone, and the ways in which vLLM and llama.cpp take a schema.
_OF_ONE_TEXT = ("logprobs", "audio", "structured_outputs", "guided_json", "json_schema", "grammar")


class _Splice(Splice):
    _has_text = False

    def begin(self, may_continue: bool) -> None:
        super().begin(may_continue)
        self._message: Json = {"role": "assistant", "content": None}
        self._usage: Json | None = None
        self._calls: list[Call] = []
        self._open: dict[int | None, Call] = {}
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
        calls = {"tool_calls": [call.whole() for call in self._calls]} if self._calls else {}
        return {"choices": [{"message": joined(self._message | calls)}], "usage": self._usage}

    def close(self) -> None:
        super().close()
        self.has_ours |= any(call.name == self.hidden for call in self._calls)

    def _choice(self, choice: Json) -> Json:
        given, reason = choice.get("delta") or {}, choice.get("finish_reason")
        self.has_ended |= bool(reason)
        delta = without(given, "tool_calls") if given.get("tool_calls") else dict(given)
        add(self._message, without(given, "tool_calls"))
        if delta.get("content") and isinstance(delta["content"], str):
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
        last = self._calls[-1] if self._calls else None
        at_index = last if piece.get("index") is None else self._open.get(piece["index"])
        call = at_index or last
        if not (call and call.goes_on_in(piece, call is at_index)):
            call = Call()
            self._calls.append(call)
        self._open[piece.get("index")] = call
        call.add(piece)
        if call.is_named:
            return [] if call.index is None else [{**piece, "index": call.index}]
        may_become_ours = not call.name or (str(self.hidden).startswith(call.name) and not call.has_arguments)
        return [] if may_become_ours and not call.is_custom else self._name(call)

    def _name(self, call: Call) -> list[Json]:
        call.is_named = True
        if self.is_ours(call.name):
            return []
        call.index = sum(other.index is not None for other in self._calls)
        return [{**call.so_far(), "index": call.index}]


def _acceptable(call: Json, position: int) -> Json:
    """A call as a server takes it back. It may have written one without an id, or cut its arguments short."""
    call = {**call, "id": call.get("id") or f"call{position:05}"}
    arguments = field(call.get("function"), "arguments") or ""
    if "function" in call and isinstance(arguments, str) and not is_object(arguments):
        call["function"] = {**call["function"], "arguments": "{}"}
    return call


def _without_calls(reason: str) -> str:
    return "stop" if reason == "tool_calls" else reason


class ChatReplies(Replies):
    paths: ClassVar[Mapping[str, Purpose]] = {r"/chat/completions": "reply", r"/api/chat": "foreign"}
    splice = _Splice
    most_tools = 128
    input_counts = ("usage.prompt_tokens", "usage.total_tokens", "usage.prompt_tokens_details.cached_tokens")

    def said(self, reply: Json, body: Json) -> list[Json]:
        message = dict(reply["choices"][0]["message"])
        message["tool_calls"] = [_acceptable(call, at) for at, call in enumerate(message.get("tool_calls") or ())]
        return [{key: value for key, value in message.items() if key == "content" or value not in (None, [])}]

    def merged(self, replies: Sequence[Json], hidden: str) -> Json:
        messages = [reply["choices"][0]["message"] for reply in replies]
        message, choice = without(messages[-1], "tool_calls"), dict(replies[-1]["choices"][0])
        for key in TEXTS:
            if texts := [each[key] for each in messages if each.get(key) and isinstance(each[key], str)]:
                message[key] = PARAGRAPH.join(texts)
        if calls := [call for call in messages[-1].get("tool_calls") or () if name_of(call) != hidden]:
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
        last = body["messages"][-1] if body["messages"] else {}
        is_prefilled = body.get("continue_final_message") or field(last, "prefix") or field(last, "partial")
        return bool(body.get("tools")) and body.get("n") in (None, 1) and not is_prefilled

    def wants_one_text(self, body: Json) -> bool:
        has_schema = field(body.get("response_format"), "type") not in (None, "text")
        return has_schema or any(map(body.get, _OF_ONE_TEXT))

    def offering(self, body: Json, tool: Tool) -> Json:
        if not all(field(each.get("function"), "strict") for each in body["tools"]):
            return super().offering(body, tool)
        ours = self.format.tool(made_strict(tool))
        return {**body, "tools": [*body["tools"], {**ours, "function": {**ours["function"], "strict": True}}]}

    def asking_for_usage(self, body: Json) -> Json:
        if not body.get("stream"):
            return body
        return {**body, "stream_options": {**(body.get("stream_options") or {}), "include_usage": True}}
