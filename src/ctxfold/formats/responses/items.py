"""The blocks of Responses, and its many kinds of item that are not messages."""

from __future__ import annotations

from typing import NamedTuple

from ctxfold.formats import blocks
from ctxfold.formats.values import as_object, field, object_at, objects_at, string_at, to_json, without
from ctxfold.messages import Json, Media, Message, Part, Role


class _ClientTool(NamedTuple):
    """A kind of call that the client runs."""

    arguments: str  # the field that holds them
    output_type: str
    carries_text: bool = True


_CLIENT_TOOLS = {
    "function_call": _ClientTool("arguments", "function_call_output"),
    "custom_tool_call": _ClientTool("input", "custom_tool_call_output"),
    "shell_call": _ClientTool("action", "shell_call_output"),
    "local_shell_call": _ClientTool("action", "local_shell_call_output"),
    "apply_patch_call": _ClientTool("operation", "apply_patch_call_output"),
    "computer_call": _ClientTool("action", "computer_call_output", carries_text=False),
    "tool_search_call": _ClientTool("arguments", "tool_search_output", carries_text=False),
    "video_read_call": _ClientTool("", "video_read_call_output", carries_text=False),
    "video_metadata_call": _ClientTool("", "video_metadata_call_output", carries_text=False),
}
_BY_OUTPUT = {tool.output_type: tool for tool in _CLIENT_TOOLS.values()}
_SERVER_CALLS = ("program", "clock_call", "mcp_approval_request")
_SERVER_OUTPUTS = ("program_output", "clock_call_output")
_NOTICES = ("additional_tools", "configuration_update", "current_time_reminder", "reasoning_deadline")
_ENVELOPE = ("type", "id", "call_id", "status")
_SAMPLES_PER_CHARACTER = 6 / 16  # of raw 16-bit audio in base64
_BLANK_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


def read_block(block: Json) -> Part:
    kind = block.get("type")
    if kind in blocks.TEXT_TYPES or kind in ("summary_text", "reasoning_text"):
        return Part("text", string_at(block, "text"), "", "", (), False, block)
    if kind == "refusal":
        return Part("text", string_at(block, "refusal"), raw=block)
    if kind in ("input_image", "computer_screenshot"):
        media = blocks.media_at(string_at(block, "image_url", ""), "image", string_at(block, "detail", ""))
    elif kind == "input_file":
        media = blocks.file_of(block)
    elif kind == "input_audio" and "input_audio" in block:
        media = blocks.media_of("audio", string_at(object_at(block, kind), "data"))
    elif kind == "input_audio":
        media = blocks.media_at(string_at(block, "audio_url", ""), "audio")
        if isinstance(rate := field(block.get("format"), "sample_rate"), int) and rate > 0:
            media = media._replace(seconds=len(media.data) * _SAMPLES_PER_CHARACTER / rate)
    else:
        return blocks.opaque(block, "responses")
    return Part("media", media=(media,), raw=block)


def read(item: Json) -> Message:
    kind = string_at(item, "type", "item_reference")
    on_server = item.get("execution") == "server" or (kind.startswith("tool_search") and not item.get("call_id"))
    role: Role = "assistant"
    if kind in _CLIENT_TOOLS and not on_server:
        part = _read_call(item, kind)
    elif kind in _BY_OUTPUT and not on_server:
        role, part = "tool", _read_result(item, kind)
    elif kind == "reasoning":
        texts = [blocks.read_output(item, key, read_block)[0] for key in ("content", "summary")]
        part = Part("reasoning", texts[0] or texts[1], raw=item)
    elif kind == "compaction" and item.get("encrypted_content"):
        part = Part("compaction", raw=item)
    elif kind == "mcp_approval_response":
        # Part of the reply, so never shrunk. A refusal ends the exchange; after an approval, the next mcp_call does.
        request_id, text = string_at(item, "approval_request_id"), to_json(without(item, *_ENVELOPE))
        part = Part("opaque" if item.get("approve") else "server_result", text, request_id, raw=item)
    elif kind in _SERVER_CALLS or kind in _SERVER_OUTPUTS or kind.endswith("_call") or on_server:
        part = _read_server_item(item, kind)
    else:
        role = "system" if kind in _NOTICES or kind == "compaction_trigger" else role
        part = Part("opaque", to_json(blocks.outgoing(item)), raw=item)
    return Message(role, (part,), item)


def _arguments_field(item: Json) -> str:
    return "actions" if item.get("actions") else _CLIENT_TOOLS[item["type"]].arguments


def _read_call(item: Json, kind: str) -> Part:
    key = _arguments_field(item)
    arguments = item.get(key) if key else without(item, *_ENVELOPE)
    text = arguments if isinstance(arguments, str) else to_json(arguments or {})
    name = string_at(item, "name") if kind in ("function_call", "custom_tool_call") else kind.removesuffix("_call")
    return Part("call", text, string_at(item, "call_id"), name, raw=item, is_open=bool(item.get("async")))


def _read_result(item: Json, kind: str) -> Part:
    output, failed = item.get("output"), item.get("status") == "failed"
    media: tuple[Media, ...]
    if kind == "shell_call_output":
        runs = objects_at(item, "output")
        streams = [string_at(run, stream, "") for run in runs for stream in ("stdout", "stderr")]
        text, media = "\n".join(filter(None, streams)), ()
        failed = any(field(run.get("outcome"), "exit_code") != 0 for run in runs)
    elif kind == "computer_call_output":
        text, media = "", read_block(object_at(item, "output")).media
    elif kind == "video_read_call_output":
        text, media = "", (blocks.media_of("video"),)
    elif kind == "tool_search_output" or isinstance(output, dict):
        text, media = to_json(output or item.get("tools")), ()
    else:
        text, media = blocks.read_output(item, "output", read_block)
    # A local shell's output names its call in "id", and a function's output may name none.
    call_id = string_at(item, "call_id", "") or string_at(item, "id", "" if item.get("name") else None)
    return Part("result", text, call_id, string_at(item, "name", ""), media, failed, item)


def _read_server_item(item: Json, kind: str) -> Part:
    """Most hosted tools put call and result in one item, which then waits for nothing, like a result."""
    pair_id = str(item.get("approval_request_id") or item.get("call_id") or item.get("id") or "")
    name, details = str(item.get("name") or kind.removesuffix("_call")), without(blocks.outgoing(item), *_ENVELOPE)
    if kind == "image_generation_call" and details.get("result"):
        image = blocks.media_of("image", string_at(item, "result"))
        return Part("server_result", to_json(without(details, "result")), pair_id, name, (image,), raw=item)
    waits = kind in _SERVER_CALLS or (kind in _CLIENT_TOOLS and bool(item.get("call_id")))
    return Part("server_call" if waits else "server_result", to_json(details), pair_id, name, raw=item)


def write(part: Part) -> Json:
    if not blocks.is_rewritten(part):
        return dict(part.raw)
    if part.kind == "call":
        return _with_arguments(part.raw or {"type": "function_call", "call_id": part.id, "name": part.name}, part.text)
    return _with_output(part.raw or {"type": "function_call_output", "call_id": part.id}, part)


def _with_arguments(item: Json, text: str) -> Json:
    key = _arguments_field(item)
    old = item.get(key)
    if isinstance(old, dict):
        # A built-in tool's arguments have a fixed shape: values may change, fields may not.
        new = as_object(text)
        return {**item, key: {name: new.get(name, value) if name != "type" else value for name, value in old.items()}}
    return {**item, key: text} if key and not isinstance(old, list) else item


def _with_output(item: Json, part: Part) -> Json:
    kind = item["type"]
    if kind == "shell_call_output":
        outcome = {"type": "exit", "exit_code": int(part.is_error)}
        if part.is_error and item.get("output"):
            outcome = item["output"][-1].get("outcome", outcome)
        return {**item, "output": [{"stdout": part.text, "stderr": "", "outcome": outcome}]}
    if kind == "apply_patch_call_output":
        return {**item, "status": "failed" if part.is_error else "completed", "output": part.text}
    if kind == "computer_call_output":
        return {**item, "output": {"type": "computer_screenshot", "image_url": _BLANK_SCREEN}}
    if kind == "tool_search_output":
        return {**item, "tools": []}
    return {**item, "output": part.text} if _BY_OUTPUT[kind].carries_text else item


def carries_text(part: Part) -> bool:
    item = part.raw if part.kind in ("call", "result") and part.raw else {}
    tool = _CLIENT_TOOLS.get(item.get("type", "")) or _BY_OUTPUT.get(item.get("type", ""))
    return (tool is None or tool.carries_text) and field(item.get("caller"), "type") != "program"


def answer(call: Part, text: str) -> Part:
    kind = (call.raw or {}).get("type", "function_call")
    item = {"type": _CLIENT_TOOLS[kind].output_type, "id" if kind == "local_shell_call" else "call_id": call.id}
    item |= {key: call.raw[key] for key in ("caller", "execution") if field(call.raw, key)}
    return Part("result", text, call.id, call.name, raw=item, edited=True)
