"""Rules that reach across a history: thinking, citations, images, and the changes that system messages make."""

import base64
import re
import struct
from itertools import pairwise

from .binding import SEALS, blocks_of

BUDGETED = re.compile(r"claude-(3-7|\w+-4(?!-[7-9]))")  # these take a budget for thinking
CITED = {"document_index": "document", "search_result_index": "search_result"}


def anthropic_features(body):
    blocks = [block for message in body["messages"] for block in _nested(blocks_of(message.get("content")))]
    yield from _thinking(body)
    yield from _citations(blocks)
    yield from _images(blocks)
    yield from _tool_changes(body, blocks)
    for block in blocks:
        if block.get("type") == "tool_result" and "status" in block and "is_error" in block:
            yield "`status` and `is_error` cannot be sent together"


def responses_features(items):
    kinds = [item.get("type") for item in items]
    if ("configuration_update", "configuration_update") in pairwise(kinds):
        yield "Consecutive 'configuration_update' items are not supported."
    if "compaction_trigger" in kinds[:-1]:
        yield "A 'compaction_trigger' must be the final input item."


def _nested(blocks):
    for block in blocks:
        yield block
        if isinstance(block.get("content"), list):
            yield from _nested(block["content"])


def _thinking(body):
    if (body.get("thinking") or {}).get("type") != "enabled":
        return
    model, turn, callers = body.get("model", ""), [], []
    for message in body["messages"]:
        kinds = [block.get("type") for block in blocks_of(message.get("content"))]
        if message["role"] == "user" and "tool_result" not in kinds:
            turn = []
        elif message["role"] == "assistant":
            turn.append(kinds)
            callers += [kinds] * ("tool_use" in kinds)
    if BUDGETED.search(model) and turn and turn[0][0] not in SEALS:
        yield "When `thinking` is enabled, a final `assistant` turn must start with a thinking block."
    if re.search("deepseek|kimi", model) and any("thinking" not in kinds for kinds in callers):
        yield "The `content[].thinking` in the thinking mode must be passed back to the API."


def _citations(blocks):
    pages = [block.get("url") for block in blocks if block.get("type") == "web_search_result"]
    for citation in (each for block in blocks if block.get("type") == "text" for each in block.get("citations") or ()):
        if citation["type"] == "web_search_result_location" and citation["url"] not in pages:
            yield "Could not find search result for citation index."
        for index in CITED.keys() & citation.keys():
            titles = [block.get("title") for block in blocks if block.get("type") == CITED[index]]
            if titles[citation[index] :][:1] != [citation.get("document_title", citation.get("title"))]:
                yield f"The citation's {index} does not lead to its source."


def _images(blocks):
    sides = [_longest_side(block["source"]) for block in blocks if block.get("type") == "image"]
    if max(sides, default=0) > (limit := 2_000 if len(sides) > 20 else 8_000):
        yield f"At least one of the image dimensions exceed max allowed size: {limit} pixels"


def _longest_side(source):
    data = source.get("data") or ""
    return max(struct.unpack(">II", base64.b64decode(data[:32])[16:24])) if data.startswith("iVBORw0KGgo") else 0


def _tool_changes(body, blocks):
    known = {tool.get("name") for tool in body.get("tools") or ()}
    for tool in (block["tool"] for block in blocks if block.get("type") in ("tool_addition", "tool_removal")):
        if tool.get("type") == "tool_definition":
            known.add(tool["definition"].get("name"))
        elif tool.get("type") == "tool_reference" and tool["name"] not in known:
            yield f"The tool {tool['name']} is neither declared nor defined earlier."
