"""Bedrock's Converse: its own rules, and the Anthropic request that it makes of a body, which has to be valid too."""

import base64
import re
from itertools import pairwise

from .binding import sign

BLOCKS = {"text", "image", "document", "video", "audio", "toolUse", "toolResult", "guardContent", "cachePoint"}
BLOCKS |= {"reasoningContent", "citationsContent", "searchResult", "toolAddition", "toolRemoval"}


def reasoning(body, text):
    """A reasoning block that may come next, after all that `body` holds."""
    signature = sign(as_anthropic(body), text)["signature"]
    return {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}


def converse_problems(body):
    messages = body["messages"]
    blocks = [block for message in messages for block in message["content"]]
    roles = [message["role"] for message in messages if message["role"] != "system"]
    if any(one == other for one, other in pairwise(roles)):
        yield "A conversation must alternate between user and assistant roles."
    if "modelId" in body and not body.get("toolConfig") and any("toolUse" in block for block in blocks):
        yield "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    names = [block["document"]["name"] for block in blocks if "document" in block]
    if len(set(names)) < len(names):
        yield "Messages can't contain duplicate document names."
    for i, message in enumerate(messages):
        yield from (f"messages.{i}.content: {problem}" for problem in _content(message, body.get("modelId", "")))


def _content(message, model):
    content = message["content"]
    kinds = [kind for block in content for kind in block]
    if len(kinds) != len(content) or not BLOCKS.issuperset(kinds):
        yield f"each block must set exactly one of the union's members, not {kinds}"
    if "document" in kinds and "text" not in kinds:
        yield "A text block must be included when using documents."
    if message["role"] != "user" and {"image", "document"} & set(kinds):
        yield "Only the user's messages can include images and documents."
    if re.search("llama|mistral", model) and {"text", "toolResult"} <= set(kinds):
        yield "Conversation blocks and tool result blocks cannot be provided in the same turn."
    for before, block in pairwise([{}, *content]):
        is_extracted = before.get("document", {}).get("format", "pdf") != "pdf"
        if "cachePoint" in block and (not before or is_extracted or "reasoningContent" in before):
            yield "A cache point must follow a block that can be cached."
        if (call := block.get("toolUse")) and not re.fullmatch(r"[\w.:-]{1,64}", call["toolUseId"]):
            yield "toolUseId failed to satisfy its pattern"
        if (result := block.get("toolResult")) and result.get("status") == "error" and not result["content"]:
            yield "toolResult cannot be empty when status value is error."


def as_anthropic(body):
    messages = [{"role": each["role"], "content": _blocks(each["content"], each["role"])} for each in body["messages"]]
    return {
        **body.get("additionalModelRequestFields", {}),
        "model": body.get("modelId", ""),
        "system": _blocks(body.get("system", [])),
        "tools": _blocks(body.get("toolConfig", {}).get("tools", [])),
        "messages": messages,
    }


def _blocks(content, role="user"):
    blocks = []
    for block in content:
        if "cachePoint" not in block:
            blocks += [_block(kind, value, role) for kind, value in block.items()]
        elif blocks:
            blocks[-1]["cache_control"] = block["cachePoint"]
    return blocks


def _block(kind, value, role):
    match kind:
        case "text":
            return {"type": "text", "text": value}
        case "toolSpec" | "systemTool":
            return dict(value)
        case "toolUse":
            return {**value, "type": value.get("type", "tool_use"), "id": value["toolUseId"]}
        case "toolResult":
            kind = "system_tool_result" if role == "assistant" else "tool_result"
            return {"type": kind, "tool_use_id": value["toolUseId"], "content": _blocks(value["content"])}
        case "reasoningContent" if "reasoningText" in value:
            said = value["reasoningText"]
            return {"type": "thinking", "thinking": said["text"], "signature": said.get("signature")}
        case "reasoningContent":
            return {"type": "redacted_thinking", "data": _bytes(value["redactedContent"]).decode("latin-1")}
        case "citationsContent":
            places = [(each.get("title"), *each["location"].values()) for each in value["citations"]]
            cited = [
                {"type": "location", "title": title, "document_index": at["documentIndex"]} for title, at in places
            ]
            return {"type": "text", "text": "".join(each["text"] for each in value["content"]), "citations": cited}
        case "guardContent":
            [(kind, guarded)] = value.items()
            return _block(kind, guarded["text"] if kind == "text" else guarded, role)
        case "image" | "document" | "video" | "audio" if "bytes" in value["source"]:
            data = base64.b64encode(_bytes(value["source"]["bytes"])).decode()
            return {**value, "type": kind, "title": value.get("name"), "source": {"type": "base64", "data": data}}
    return {"type": kind, "value": value}


def _bytes(blob):
    return base64.b64decode(blob, validate=True) if isinstance(blob, str) else bytes(blob)
