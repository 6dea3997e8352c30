"""Anthropic's replies: a list of blocks, each streamed under its index."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from ctxfold.formats.replies import Purpose, Replies, Splice, extend, joined
from ctxfold.formats.values import as_object, field
from ctxfold.messages import Json

_VERTEX = "/publishers/anthropic/models/"
# Bedrock's path serves every model in its own format. One that hides behind a profile is taken for Claude.
_BEDROCK = r"/model/(?P<model>[^?]*(claude|application-inference-profile|provisioned-model)[^?]*)"
_NO_INPUT = {"input_tokens": 0, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
_ERRORS = {403: "permission_error", 413: "request_too_large"}


class _Splice(Splice):
    _blocks_shown = 0

    def begin(self, may_continue: bool) -> None:
        super().begin(may_continue)
        self._message: Json = {}
        self._blocks: list[Json] = []
        self._open: dict[int, Json] = {}  # some gateways use an index again
        self._indexes: dict[int, int | None] = {}  # the client's index for each block, or None for ours

    def shown(self, event: Json) -> Json | None:
        match event["type"]:
            case "message_start":
                self._message = event["message"]
                return event if self.rounds == 1 else None
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                _add(self._open[event["index"]], event["delta"])
            case "content_block_stop":
                pass
            case "message_delta":
                return self._end(event)
            case kind:
                self.has_ended |= kind == "message_stop"
                return None if self.has_ended and self.continues else event
        index = self._indexes.get(event["index"])
        return None if index is None else {**event, "index": index}

    def reply(self) -> Json:
        blocks = joined(self._blocks)
        for block in blocks:
            if arguments := block.pop("partial_json", ""):
                block["input"] = as_object(arguments)
        return {**self._message, "content": blocks}

    def _start(self, index: int, block: Json) -> None:
        self._open[index], self._indexes[index] = dict(block), None
        self._blocks.append(self._open[index])
        if not (block["type"] == "tool_use" and self.is_ours(block["name"])):
            self._indexes[index] = self._blocks_shown
            self._blocks_shown += 1

    def _end(self, event: Json) -> Json | None:
        self.has_ended = True
        update = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
        usage = {**(self._message.get("usage") or {}), **update}
        self._message = {**self._message, **event["delta"], "usage": usage}
        if self.continues:
            return None
        if self.has_ours and not self.has_theirs:
            event = {**event, "delta": _without_calls(event["delta"])}
        # The client has the first round's input from `message_start`, and takes these numbers in its place.
        return event if self.rounds == 1 else {**event, "usage": _NO_INPUT | usage}


def _add(block: Json, delta: Json) -> None:
    for key, value in delta.items():
        if key == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif key != "type" and isinstance(value, str):
            extend(block, key, value)


def _add_input(usage: Json, tokens: int) -> None:
    """What the cache's reads are too few to give up is taken from its writes, and then from the rest."""
    for name in ("cache_read_input_tokens", "cache_creation_input_tokens", "input_tokens"):
        if tokens > 0 or usage.get(name):
            total = (usage.get(name) or 0) + tokens
            usage[name], tokens = max(total, 0), min(total, 0)


def _without_calls(ending: Json) -> Json:
    return {**ending, "stop_reason": "end_turn"} if ending.get("stop_reason") == "tool_use" else ending


class AnthropicReplies(Replies):
    paths: ClassVar[Mapping[str, Purpose]] = {
        r"/messages": "reply",
        r"/messages/count_tokens": "count",
        _VERTEX + "count-tokens:rawPredict": "count",
        _VERTEX + r"(?P<model>[^/:?]+):(raw|streamRaw)Predict": "reply",
        _BEDROCK + "/invoke(-with-response-stream)?": "reply",
    }
    splice = _Splice
    names_events = True

    def said(self, reply: Json, body: Json) -> list[Json]:
        # The model can write a blank text block, which the API then refuses as input.
        blocks = [block for block in reply["content"] if block["type"] != "text" or block["text"].strip()]
        return [{"role": "assistant", "content": blocks}]

    def merged(self, replies: Sequence[Json], hidden: str) -> Json:
        blocks = [block for reply in replies for block in reply["content"]]
        blocks = [block for block in blocks if (block["type"], block.get("name")) != ("tool_use", hidden)]
        whole = {**replies[-1], "content": blocks}
        return whole if any(block["type"] == "tool_use" for block in blocks) else _without_calls(whole)

    def can_say(self, body: Json) -> bool:
        return "bedrock" not in str(body.get("anthropic_version"))

    def saying(self, text: str, model: str, id: str) -> tuple[Json, list[Json]]:
        usage, ending = {**_NO_INPUT, "output_tokens": 0}, {"stop_reason": "end_turn", "stop_sequence": None}
        head = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": model, "usage": usage}
        return {**head, **ending, "content": [{"type": "text", "text": text}]}, [
            {"type": "message_start", "message": {**head, **dict.fromkeys(ending), "content": []}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]

    def add_cached(self, reply: Json, tokens: int) -> None:
        if not (usage := reply.get("message", reply).get("usage")):
            return
        for each in [usage, *(usage.get("iterations") or ())]:
            # What a `message_delta` leaves out stays as `message_start` gave it.
            if each.get("cache_read_input_tokens") is not None or reply.get("type") != "message_delta":
                _add_input(each, tokens)

    def can_recall(self, body: Json) -> bool:
        last = body["messages"][-1] if body["messages"] else {}
        content = field(last, "content")
        is_words = not isinstance(content, list) or all(field(block, "type") == "text" for block in content)
        return not (field(last, "role") == "assistant" and is_words)  # a prefill, and not a paused turn

    def wants_one_text(self, body: Json) -> bool:
        return bool(body.get("output_format") or field(body.get("output_config"), "format"))

    def following(self, body: Json, reply: Json) -> Json:
        if not (id := field(reply.get("container"), "id")):
            return body
        given = body.get("container")
        return {**body, "container": {**given, "id": id} if isinstance(given, dict) else id}

    def error(self, status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
