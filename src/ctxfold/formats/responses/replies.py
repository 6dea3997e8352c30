"""The Responses API's replies: a list of items, which a stream gives one by one and then all again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ctxfold.formats.base import tools_of
from ctxfold.formats.replies import Purpose, Replies, Splice
from ctxfold.formats.values import field, without
from ctxfold.messages import Json, Request, Tool

_PRELUDE = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class _Splice(Splice):
    def __init__(self, hidden: str | None) -> None:
        super().__init__(hidden)
        self._earlier: list[Json] = []
        self._id = None
        self._items_shown = self._events_shown = 0

    def begin(self, may_continue: bool) -> None:
        if self.rounds:
            self._earlier.append(self.reply())
        super().begin(may_continue)
        self._response: Json = {}
        self._done: list[Json] = []
        self._indexes: dict[Any, int | None] = {}  # the client's index for each item, or None for ours

    def is_prelude(self, event: Json) -> bool:
        return event.get("type") in _PRELUDE

    def shown(self, event: Json) -> Json | None:
        shown = self._of_response(event) if "response" in event else self._of_item(event)
        if shown is None or "sequence_number" not in shown:
            return shown
        self._events_shown += 1
        is_renumbered = self.rounds > 1 or self.has_ours
        return {**shown, "sequence_number": self._events_shown - 1} if is_renumbered else shown

    def reply(self) -> Json:
        return {**self._response, "output": max(self._done, self._response.get("output") or [], key=len)}

    def _of_response(self, event: Json) -> Json | None:
        response = self._response = event["response"]
        self._id = self._id or response.get("id")
        self.has_ended = event["type"] in _ENDINGS
        if self.continues if self.has_ended else self.rounds > 1:
            return None
        if self.has_ended and (self.rounds > 1 or self.has_ours):
            # The SDK refuses a stream whose id changes.
            response = {**_merged([*self._earlier, self.reply()], self.hidden), "id": self._id}
        return {**event, "response": _not_offering(response, self.hidden)}

    def _of_item(self, event: Json) -> Json | None:
        item = event.get("item") or {}
        # llama.cpp leaves the index out.
        key = event.get("output_index", event.get("item_id") or item.get("id"))
        is_new = event["type"] == "response.output_item.added"  # some gateways use an index again
        if item and (is_new or key not in self._indexes):
            is_ours = _awaits_answer(item) and self.is_ours(item.get("name", ""))
            self._indexes[key] = None if is_ours else self._items_shown
            self._items_shown += not is_ours
        if event["type"] == "response.output_item.done":
            self._done.append(item)
        if key not in self._indexes:
            return event
        if self._indexes[key] is None:
            return None
        return {**event, "output_index": self._indexes[key]} if "output_index" in event else event


def _awaits_answer(item: Json) -> bool:
    is_clients = bool(item.get("call_id")) and item.get("execution") != "server"
    return is_clients or item["type"] in ("function_call", "mcp_approval_request")


def _merged(replies: Sequence[Json], hidden: str | None) -> Json:
    items = [item for reply in replies for item in reply["output"]]
    output = [item for item in items if (item["type"], item.get("name")) != ("function_call", hidden)]
    return {**replies[-1], "output": output}


def _not_offering(response: Json, hidden: str | None) -> Json:
    if not (hidden and response.get("tools")):
        return response
    return {**response, "tools": [tool for tool in response["tools"] if tool.get("name") != hidden]}


class ResponsesReplies(Replies):
    paths: ClassVar[Mapping[str, Purpose]] = {
        r"/responses": "reply",
        r"/responses/input_tokens": "count",
        r"/responses/compact": "compact",
    }
    splice = _Splice
    names_events = True
    link_field = "previous_response_id"
    input_counts = tuple(
        f"{holder}usage.{name}"
        for holder in ("", "response.")
        for name in ("input_tokens", "total_tokens", "input_tokens_details.cached_tokens")
    )

    def said(self, reply: Json, body: Json) -> list[Json]:
        items: list[Json] = reply["output"]
        is_lost = any(item["type"] == "reasoning" and not item.get("encrypted_content") for item in items)
        if is_lost and body.get("store") is False:  # the provider would look that reasoning up, and not find it
            return [without(item, "id") for item in items if item["type"] != "reasoning"]
        return items

    def merged(self, replies: Sequence[Json], hidden: str) -> Json:
        return _not_offering(_merged(replies, hidden), hidden)

    def saying(self, text: str, model: str, id: str) -> tuple[Json, list[Json]]:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "status": "completed", "content": [part]}
        details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0, **details}
        head = {"id": f"resp_{id}", "object": "response", "created_at": 0, "model": model}
        whole = {**head, "status": "completed", "output": [item], "usage": usage}
        at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        events: dict[str, Json] = {
            "created": {"response": {**head, "status": "in_progress", "output": []}},
            "output_item.added": {"output_index": 0, "item": {**item, "status": "in_progress", "content": []}},
            "content_part.added": {**at, "part": {**part, "text": ""}},
            "output_text.delta": {**at, "delta": text},
            "output_item.done": {"output_index": 0, "item": item},
            "completed": {"response": whole},
        }
        numbered = enumerate(events.items())
        return whole, [{"type": f"response.{kind}", "sequence_number": at, **fields} for at, (kind, fields) in numbered]

    def can_recall(self, body: Json) -> bool:
        return not body.get("background")

    def wants_one_text(self, body: Json) -> bool:
        return field(field(body.get("text"), "format"), "type") not in (None, "text")

    def tool_names(self, request: Request) -> set[str]:
        # For newer models, Codex declares its tools in the first item.
        added = [item for item in request.messages[:1] if field(item, "type") == "additional_tools"]
        return super().tool_names(request._replace(tools=[*request.tools, *(tools_of(added[0]) if added else ())]))

    def offering(self, body: Json, tool: Tool) -> Json:
        if body.get("tools"):
            return super().offering(body, tool)
        first, *rest = body["input"]
        return {**body, "input": [super().offering(first, tool), *rest]}

    def error_event(self, error: Json) -> Json:
        detail = error["error"] if isinstance(error.get("error"), dict) else error
        return {**error, "type": "error", "code": detail.get("code"), "message": detail.get("message")}
