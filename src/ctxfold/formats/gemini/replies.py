"""Gemini's replies: a list of parts, streamed as whole replies that each hold the next few."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from ctxfold.formats.gemini import UNSIGNED, any_case
from ctxfold.formats.replies import Purpose, Replies, Splice, extend, joined
from ctxfold.formats.values import without
from ctxfold.messages import Json, Tool

_MODEL = r"/(?:tunedM|m)odels/(?P<model>[^/:?]+):"
_STATUSES = {403: "PERMISSION_DENIED", 502: "UNAVAILABLE", 503: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED"}


class _Splice(Splice):
    def begin(self, may_continue: bool) -> None:
        super().begin(may_continue)
        self._last: Json = {}
        self._parts: list[Json] = []
        self._owes_signature = False

    def shown(self, event: Json) -> Json | None:
        self._last |= event
        if not event.get("candidates"):
            return None if self.continues else event
        candidate, given = event["candidates"][0], _parts_of(event)
        for part in given:
            self._keep(part)
        parts = self.visible(given)
        self.has_ended |= bool(candidate.get("finishReason"))
        if self.continues:
            event = {**without(event, "usageMetadata"), "candidates": [without(candidate, "finishReason")]}
        elif parts == given:
            return event
        return _with_parts(event, parts) if parts or (self.has_ended and not self.continues) else None

    def reply(self) -> Json:
        return _with_parts(self._last, joined(self._parts))

    def visible(self, parts: Sequence[Json]) -> list[Json]:
        kept = []
        for part in parts:
            if "functionCall" not in part:
                kept.append(part)
            elif self.is_ours(part["functionCall"].get("name", "")):
                self._owes_signature |= "thoughtSignature" in part and not self.has_theirs
            else:
                # Only the first call is signed. If that was ours, the client's copy must still be valid on its own.
                kept.append({"thoughtSignature": UNSIGNED, **part} if self._owes_signature else part)
                self._owes_signature = False
        return kept

    def _keep(self, part: Json) -> None:
        last = self._parts[-1] if self._parts else {}
        if "text" in part and "text" in last and without(part, "text") == without(last, "text"):
            extend(last, "text", part["text"])
        elif part != {"text": ""}:
            self._parts.append(dict(part))


def _parts_of(reply: Json) -> list[Json]:
    return list(((reply.get("candidates") or [{}])[0].get("content") or {}).get("parts") or ())


def _with_parts(reply: Json, parts: list[Json]) -> Json:
    candidate = (reply.get("candidates") or [{}])[0]
    return {**reply, "candidates": [{**candidate, "content": {"role": "model", "parts": parts or [{"text": ""}]}}]}


class GeminiReplies(Replies):
    paths: ClassVar[Mapping[str, Purpose]] = {
        _MODEL + "generateContent": "reply",
        _MODEL + r"streamGenerateContent(?=\?(.*&)?alt=sse)": "reply",
        _MODEL + "streamGenerateContent": "blind",
    }
    splice = _Splice
    blocks_field = "parts"
    most_tools = 512
    input_counts = tuple(f"usageMetadata.{name}TokenCount" for name in ("prompt", "total", "cachedContent"))

    def said(self, reply: Json, body: Json) -> list[Json]:
        return [{"role": "model", "parts": _parts_of(reply)}]

    def merged(self, replies: Sequence[Json], hidden: str) -> Json:
        splice, parts = _Splice(hidden), []
        for reply in replies:
            splice.begin(may_continue=False)
            parts += splice.visible(_parts_of(reply))
        return _with_parts(replies[-1], parts)

    def saying(self, text: str, model: str, id: str) -> tuple[Json, list[Json]]:
        head = {"responseId": id, "modelVersion": model, "candidates": [{"index": 0, "finishReason": "STOP"}]}
        whole = _with_parts(head, [{"text": text}])
        return whole, [whole]

    def can_recall(self, body: Json) -> bool:
        calling = any_case(any_case(body, "tool_config"), "function_calling_config")
        has_one = any_case(any_case(body, "generation_config"), "candidate_count") in (None, 1)
        return has_one and not any_case(calling, "stream_function_call_arguments")

    def wants_one_text(self, body: Json) -> bool:
        config = any_case(body, "generation_config")
        has_schema = any_case(config, "response_mime_type") not in (None, "text/plain")
        return has_schema or any(any_case(config, name) for name in ("response_format", "response_logprobs"))

    def offering(self, body: Json, tool: Tool) -> Json:
        # Vertex refuses a second list of functions, so ours joins the client's.
        tools = list(body["tools"]) if isinstance(body["tools"], list) else [body["tools"]]
        fields = ("functionDeclarations", "function_declarations")
        at, field = [(at, field) for at, each in enumerate(tools) for field in fields if each.get(field)][-1]
        tools[at] = {**tools[at], field: [*tools[at][field], *self.format.tool(tool)["functionDeclarations"]]}
        return {**body, "tools": tools}

    def error(self, status: int, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INVALID_ARGUMENT")}}
