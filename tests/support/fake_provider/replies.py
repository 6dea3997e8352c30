"""What a scripted model says, and how each API writes it: whole, as a stream, or as an error."""

import base64
import json
from typing import NamedTuple

from .binding import sign
from .converse import reasoning


class Call(NamedTuple):
    name: str
    arguments: dict


class Reply(NamedTuple):
    text: str = ""
    calls: tuple = ()
    thinking: str = ""


class Failure(NamedTuple):
    status: int
    message: str
    code: str | None = None


class Usage(NamedTuple):
    input: int
    cached: int
    output: int
    written: int = 0


def error(api, failure):
    status, message, code = failure
    kind = "invalid_request_error" if status < 500 else "api_error"
    if api == "anthropic":
        return {"type": "error", "error": {"type": kind, "message": message}}
    if api == "gemini":
        name = "INVALID_ARGUMENT" if status < 500 else "INTERNAL"
        return {"error": {"code": status, "message": message, "status": name}}
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def overflow(api, tokens, window):
    message = {
        "chat": f"This model's maximum context length is {window} tokens. However, your messages resulted in "
        f"{tokens} tokens. Please reduce the length of the messages.",
        "responses": "Your input exceeds the context window of this model. Please adjust your input and try again.",
        "anthropic": f"prompt is too long: {tokens} tokens > {window} maximum",
        "gemini": f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).",
    }
    message["converse"] = f"The model returned the following errors: {message['anthropic']}"
    return Failure(400, message[api], "context_length_exceeded")


def _pieces(text, size=12):
    return [text[start : start + size] for start in range(0, len(text), size)]


def _chat(body, reply, usage, id):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
    for n, (name, arguments) in enumerate(reply.calls):
        call = {
            "id": f"call_{id}_{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        message.setdefault("tool_calls", []).append(call)
    return {
        "id": f"chatcmpl-{id}",
        "object": "chat.completion",
        "created": 1,
        "model": body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {"cached_tokens": usage.cached},
        },
    }


def _chat_events(body, whole):
    head = {**whole, "object": "chat.completion.chunk", "usage": None}
    message = whole["choices"][0]["message"]
    deltas = [{"role": "assistant"}]
    for field in ("reasoning_content", "content"):
        deltas += [{field: piece} for piece in _pieces(message.get(field) or "")]
    for index, call in enumerate(message.get("tool_calls", [])):
        pieces = [{**call, "function": {**call["function"], "arguments": ""}}]
        pieces += [{"function": {"arguments": piece}} for piece in _pieces(call["function"]["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]}]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield {**head, "choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def _responses(body, reply, usage, id):
    output = []
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        output.append({"type": "reasoning", "id": f"rs_{id}", "summary": summary, "encrypted_content": f"sealed{id}"})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {"type": "message", "id": f"msg_{id}", "role": "assistant", "status": "completed", "content": content}
        )
    for n, (name, arguments) in enumerate(reply.calls):
        ids = {"id": f"fc_{id}_{n}", "call_id": f"call_{id}_{n}"}
        output.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)})
    return {
        "id": f"resp_{id}",
        "object": "response",
        "created_at": 1,
        "model": body.get("model"),
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": body.get("tools") or [],
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cached},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input + usage.output,
        },
    }


def _responses_events(body, whole):
    begun = {**whole, "status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": begun}), ("in_progress", {"response": begun})]
    for index, item in enumerate(whole["output"]):
        events += [(kind, {**fields, "output_index": index}) for kind, fields in _item_events(item)]
    events.append(("completed", {"response": whole}))
    for number, (kind, fields) in enumerate(events):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _item_events(item):
    at = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": {**item, "arguments": ""}}
        yield from (("function_call_arguments.delta", {**at, "delta": piece}) for piece in _pieces(item["arguments"]))
        yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
    elif item["type"] == "message":
        at, part = {**at, "content_index": 0}, item["content"][0]
        yield "output_item.added", {"item": {**item, "status": "in_progress", "content": []}}
        yield "content_part.added", {**at, "part": {**part, "text": ""}}
        yield from (("output_text.delta", {**at, "delta": piece, "logprobs": []}) for piece in _pieces(part["text"]))
        yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**at, "part": part}
    else:
        yield "output_item.added", {"item": {**item, "summary": [], "encrypted_content": None}}
    yield "output_item.done", {"item": item}


def _anthropic(body, reply, usage, id):
    content = [sign(body, reply.thinking)] if reply.thinking else []
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for n, (name, arguments) in enumerate(reply.calls):
        content.append({"type": "tool_use", "id": f"toolu_{id}_{n}", "name": name, "input": arguments})
    return {
        "id": f"msg_{id}",
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cached - usage.written,
            "cache_creation_input_tokens": usage.written,
            "cache_read_input_tokens": usage.cached,
            "output_tokens": usage.output,
        },
    }


def _anthropic_events(body, whole):
    begun = {**whole, "content": [], "stop_reason": None, "usage": {**whole["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        if kind == "tool_use":
            blank = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(json.dumps(block["input"]))]
        else:
            blank, deltas = {kind: ""}, [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
        if kind == "thinking":
            blank["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **blank}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": whole["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}


def _gemini(body, reply, usage, id):
    parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
    if reply.text:
        parts.append({"text": reply.text})
    for n, (name, arguments) in enumerate(reply.calls):
        signature = {} if n else {"thoughtSignature": base64.b64encode(f"sealed{id}".encode()).decode()}
        parts.append({"functionCall": {"name": name, "args": arguments}, **signature})
    return {
        "responseId": id,
        "modelVersion": body.get("model"),
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": usage.input,
            "cachedContentTokenCount": usage.cached,
            "candidatesTokenCount": usage.output,
            "totalTokenCount": usage.input + usage.output,
        },
    }


def _gemini_events(body, whole):
    parts = whole["candidates"][0]["content"]["parts"]
    chunks = [[{**part, "text": piece}] for part in parts for piece in _pieces(part.get("text", ""))]
    if calls := [part for part in parts if "functionCall" in part]:
        chunks.append(calls)
    for n, chunk in enumerate(chunks, 1):
        end = {"finishReason": "STOP"} if n == len(chunks) else {}
        yield {**whole, "candidates": [{"index": 0, "content": {"role": "model", "parts": chunk}, **end}]}


def _converse(body, reply, usage, id):
    content = [reasoning(body, reply.thinking)] if reply.thinking else []
    if reply.text:
        content.append({"text": reply.text})
    for n, (name, arguments) in enumerate(reply.calls):
        content.append({"toolUse": {"toolUseId": f"tooluse_{id}_{n}", "name": name, "input": arguments}})
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if reply.calls else "end_turn",
        "usage": {
            "inputTokens": usage.input - usage.cached - usage.written,
            "cacheReadInputTokens": usage.cached,
            "cacheWriteInputTokens": usage.written,
            "outputTokens": usage.output,
            "totalTokens": usage.input + usage.output,
        },
        "metrics": {"latencyMs": 1},
    }


def _converse_events(body, whole):
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(whole["output"]["message"]["content"]):
        at = {"contentBlockIndex": index}
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            yield {"contentBlockStart": {**at, "start": start}}
            deltas = [{"toolUse": {"input": piece}} for piece in _pieces(json.dumps(call["input"]))]
        elif "text" in block:
            deltas = [{"text": piece} for piece in _pieces(block["text"])]
        else:
            thought = block["reasoningContent"]["reasoningText"]
            deltas = [{"reasoningContent": {"text": piece}} for piece in _pieces(thought["text"])]
            deltas.append({"reasoningContent": {"signature": thought["signature"]}})
        yield from ({"contentBlockDelta": {**at, "delta": delta}} for delta in deltas)
        yield {"contentBlockStop": at}
    yield {"messageStop": {"stopReason": whole["stopReason"]}}
    yield {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}}


WHOLE = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini, "converse": _converse}
EVENTS = {
    "chat": _chat_events,
    "responses": _responses_events,
    "anthropic": _anthropic_events,
    "gemini": _gemini_events,
    "converse": _converse_events,
}


def frames(api, body, whole):
    """The server-sent events of a reply."""
    for event in EVENTS[api](body, whole):
        name = f"event: {event['type']}\n" if api in ("responses", "anthropic") else ""
        data = event if isinstance(event, str) else json.dumps(event)
        yield (f"{name}data: {data}" + ("\r\n\r\n" if api == "gemini" else "\n\n")).encode()
