"""Gemini's generateContent: the REST body in either spelling, and the arguments of Google's SDK."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ctxfold.entries import TAGS
from ctxfold.errors import FormatError
from ctxfold.formats import blocks
from ctxfold.formats.base import Format, Signs, names_of, output_limit
from ctxfold.formats.gemini import shorthand
from ctxfold.formats.registry import api_of_message, refuse_foreign
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import (
    as_object,
    either,
    field,
    object_at,
    objects_at,
    plain,
    string_at,
    to_json,
    tokens_at,
    without,
    wrong,
)
from ctxfold.messages import Json, Media, Message, Part, Request, Thinking, Tool, Usage

UNSIGNED = "skip_thought_signature_validator"  # the signature that Gemini accepts on a call that it did not make


class Gemini(Format):
    name = "gemini"
    title = "Gemini"
    usual_model = "gemini"
    signs = Signs(
        roles=("model",), message_fields=("parts",), tool_fields=("functionDeclarations", "function_declarations")
    )
    list_field = "contents"
    system_field = "systemInstruction"
    results_share_a_message = True
    max_bytes = 100_000_000
    user_goes_first = True
    refuses_empty = True
    takes_markers = False

    def listed(self, body: Json) -> Sequence[Any]:
        contents = field(body, "contents")
        return super().listed(body) if contents is None else shorthand.contents(contents)

    def body(self, messages: Sequence[Any], system: Any = None, tools: Any = None) -> Json:
        return super().body(
            messages, {"parts": [{"text": system}]} if system and isinstance(system, str) else system, tools
        )

    def unpack(self, body: Json) -> Request:
        messages = self.listed(body)
        config = body.get("config")
        system = any_case(body, "system_instruction") or any_case(config, "system_instruction")
        turns = plain(shorthand.contents(system)) if system else ()
        return Request(
            body,
            messages,
            str(body.get("model") or "").rpartition("models/")[2],
            tuple(_read_part(part) for turn in turns for part in _parts_of(turn)),
            shorthand.tools(body.get("tools") or field(config, "tools") or []),
            output_limit(any_case(config or any_case(body, "generation_config"), "max_output_tokens")),
        )

    def read(self, raw: Json) -> Message:
        if not isinstance(raw, dict):
            raise wrong("A message", "an object", raw)
        role = raw.get("role") or "user"
        if "parts" not in raw and role != "model":  # the model can return a turn without any
            refuse_foreign(api_of_message(raw) or ("chat" if "content" in raw else ""), self.name)
            raise wrong('"parts"', "a list", None)
        if role not in ("user", "model", "function", "tool"):
            raise FormatError(f'"role" must be user or model, but it is {role!r:.40}.')
        parts = tuple([_read_part(part) for part in _parts_of(raw)])
        return blocks.message_of("assistant" if role == "model" else "user", parts, raw)

    def write(self, message: Message) -> Json:
        raw = without(message.raw or {}, *TAGS)
        if message.role != "tool" or not raw:
            raw["role"] = "model" if message.role == "assistant" else "user"
        return {**raw, "parts": [_write_part(part) for part in message.parts]}

    def identity(self, raw: Json) -> Json:
        parts = [_canonical(part, 1) for part in _parts_of(raw)]
        clean = {**_canonical(raw), "role": raw.get("role") or "user", "parts": parts}
        return raw if clean == raw else clean

    def after_edit(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        return [_signed(message) for message in messages]

    def without_reasoning(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        kept = map(blocks.without_reasoning, messages)
        return [_signed(message) if message else None for message in kept]

    def is_likely(self, body: Json, messages: Sequence[Any], model: str) -> bool:
        # The SDK's strings and loose parts have no role.
        return "gemini" in model and "messages" not in body and not any(field(one, "role") for one in messages)

    def usage(self, usage: Any) -> Usage | None:
        if either(usage, "promptTokenCount", "prompt_token_count") is None:
            return None
        answer = tokens_at(usage, "candidatesTokenCount", "candidates_token_count")
        return Usage(
            tokens_at(usage, "promptTokenCount", "prompt_token_count"),
            tokens_at(usage, "cachedContentTokenCount", "cached_content_token_count"),
            output=answer + tokens_at(usage, "thoughtsTokenCount", "thoughts_token_count"),
        )

    def replies(self) -> Replies:
        from ctxfold.formats.gemini.replies import GeminiReplies

        return GeminiReplies(self)

    def tool(self, tool: Tool) -> Json:
        declaration = {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
        return {"functionDeclarations": [declaration]}

    def tool_names(self, request: Request) -> set[str]:
        return names_of(
            one for tool in request.tools for one in objects_at(tool, _spelling(tool, "function_declarations"))
        )

    def own_problems(self, messages: Sequence[Message]) -> list[str]:
        return [
            f"Message {index} makes a call straight after another model turn."
            for index in range(1, len(messages))
            if messages[index].only("call") and messages[index - 1].role == "assistant"
        ]


@lru_cache(maxsize=256)
def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def any_case(holder: Any, name: str) -> Any:
    """A field, in snake case or camel case."""
    value = field(holder, _camel(name))
    return field(holder, name) if value is None else value


def _spelling(holder: Json, name: str) -> str:
    return name if holder.get(name) is not None else _camel(name)


def _canonical(holder: Json, depth: int = 0) -> Json:
    """In camel case and without nulls or tags, down to `depth`: deeper keys are the user's data."""
    clean = {_camel(key): value for key, value in holder.items() if value is not None and key not in TAGS}
    if depth:
        clean |= {key: _canonical(value, depth - 1) for key, value in clean.items() if isinstance(value, dict)}
    return clean


def _parts_of(turn: Json) -> Sequence[Json]:
    parts = turn.get("parts")
    return [parts] if isinstance(parts, dict) else objects_at(turn, "parts")


def _read_part(part: Json) -> Part:
    if part.get("text") is not None:
        if len(part) > 1 and (any_case(part, "function_call") or any_case(part, "function_response")):
            raise FormatError("A part holds either text, a function call or a function response, not two of them.")
        return Part("reasoning" if part.get("thought") else "text", string_at(part, "text"), "", "", (), False, part)
    if part.get(key := _spelling(part, "function_call")) is not None:
        call = object_at(part, key)
        name = string_at(call, "name")
        return Part("call", to_json(call.get("args") or {}), string_at(call, "id", "") or name, name, raw=part)
    if part.get(key := _spelling(part, "function_response")) is not None:
        return _read_result(part, object_at(part, key))
    if media := _read_media(part):
        return Part("media", media=media, raw=part)
    if code := any_case(part, "executable_code") or any_case(part, "tool_call"):
        return Part("server_call", to_json(code), str(field(code, "id") or "code"), raw=part)
    if outcome := any_case(part, "code_execution_result") or any_case(part, "tool_response"):
        return Part("server_result", to_json(outcome), str(field(outcome, "id") or "code"), raw=part)
    rest = without(_canonical(part), "thought", "thoughtSignature")
    return blocks.opaque(rest, Gemini.name)._replace(raw=part) if rest else Part("reasoning", raw=part)


def _read_media(part: Json) -> tuple[Media, ...]:
    blob = any_case(part, "inline_data") or any_case(part, "file_data")
    if not isinstance(blob, dict):
        return ()
    # Only a link to a video site goes without a type.
    mime_type = str(any_case(blob, "mime_type") or "video")
    level = str(field(any_case(part, "media_resolution"), "level") or "")
    media = blocks.media_of(mime_type, string_at(blob, "data", ""), level.removeprefix("MEDIA_RESOLUTION_").lower())
    clip = any_case(part, "video_metadata")
    return (media._replace(seconds=max(_offset(clip, "end_offset") - _offset(clip, "start_offset"), 0)),)


def _offset(clip: Any, name: str) -> float:
    seconds = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)s", str(any_case(clip, name)))
    return float(seconds[1]) if seconds else 0


def _read_result(part: Json, result: Json) -> Part:
    response, name = result.get("response") or {}, string_at(result, "name")
    values = list(response.values()) if isinstance(response, dict) else [response]
    text = values[0] if len(values) == 1 and isinstance(values[0], str) else to_json(response)
    media = tuple(one for inner in objects_at(result, "parts") for one in _read_media(inner))
    return Part("result", text, string_at(result, "id", "") or name, name, media, bool(field(response, "error")), part)


def _write_part(part: Part) -> Json:
    raw: Json = part.raw or {}
    if not blocks.is_rewritten(part):
        return raw
    new = {"name": part.name} if part.id in ("", part.name) else {"id": part.id, "name": part.name}
    if part.kind == "call":
        key = _spelling(raw, "function_call")
        return {**raw, key: {**(raw.get(key) or new), "args": as_object(part.text)}}
    if part.kind == "result":
        key = _spelling(raw, "function_response")
        response = {"error" if part.is_error else "output": part.text}
        return {**raw, key: {**without(raw.get(key) or new, "parts"), "response": response}}
    if part.kind != "text":
        raw = {key: value for key, value in raw.items() if _camel(key) == "thoughtSignature"}
    return {**raw, "text": part.text}


def _signed(message: Message) -> Message:
    """Gemini 3 requires a signature on the first call of each step, and a fold can bring any step into its check."""
    first = next(iter(message.only("call")), None)
    if first is None or any_case(first.raw, "thought_signature"):
        return message
    raw = _write_part(first)
    key = "thought_signature" if "function_call" in raw else "thoughtSignature"
    signed = first._replace(raw={**raw, key: UNSIGNED}, edited=False)
    return message.with_parts([signed if part is first else part for part in message.parts])
