"""Anthropic's thinking signatures, which bind a block to everything that came before it.

A signature has three digests: of the prefix (less its thinking), of the thinking block that came last, and of the
block's own text. The second is why the oldest blocks may go, but none from the middle, and none may come back.
"""

import copy
import hashlib
import json
import re

SEALS = {"thinking": "signature", "redacted_thinking": "data"}
UNBOUND = re.compile(r"claude-(3|\w+-4|\w+-5(?!-\d\b))")  # these check only a block's own text


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def sign(body, text, redacted=False):
    """A thinking block that may come next, after all that `body` holds."""
    prefix = _Prefix(body)
    for message in body["messages"]:
        for block in blocks_of(message.get("content")):
            prefix.add(message["role"], block)
    return prefix.seal({"type": "redacted_thinking"} if redacted else {"type": "thinking", "thinking": text})


def signed(body):
    """A copy of `body` whose thinking is all signed, as if the provider had written it in this history."""
    body = copy.deepcopy(body)
    prefix = _Prefix(body)
    for message in body["messages"]:
        for block in blocks_of(message.get("content")):
            if block["type"] in SEALS:
                prefix.seal(block)
            prefix.add(message["role"], block)
    return body


def binding_problems(body):
    model, prefix = body.get("model", ""), _Prefix(body)
    if re.search("deepseek|kimi", model):
        return
    is_bound = not UNBOUND.search(model)
    for i, message in enumerate(body["messages"]):
        for j, block in enumerate(blocks_of(message.get("content"))):
            if block.get("type") in SEALS and (problem := prefix.problem(block, is_bound)):
                yield f"messages.{i}.content.{j}: Invalid `signature` in `thinking` block{problem}"
            prefix.add(message.get("role"), block)


class _Prefix:
    def __init__(self, body):
        self.hash = hashlib.sha256(_canonical([blocks_of(body.get("system")), body.get("tools") or []]))
        self.last_thinking = ""

    def add(self, role, block):
        if block.get("type") in SEALS:
            self.last_thinking = _digest(block.get(SEALS[block["type"]]))
        else:
            self.hash.update(_canonical([role, block]))

    def seal(self, block):
        digests = [self.hash.hexdigest()[:16], self.last_thinking, _digest(block.get("thinking"))]
        block[SEALS[block["type"]]] = ".".join(digests)
        return block

    def problem(self, block, is_bound):
        digests = str(block.get(SEALS[block["type"]])).split(".")
        if len(digests) != 3 or digests[2] != _digest(block.get("thinking")):
            return "."
        if is_bound and (digests[0] != self.hash.hexdigest()[:16] or self.last_thinking not in ("", digests[1])):
            return ". The block is bound to a different conversation."
        return ""


def _digest(value):
    return hashlib.sha256(_canonical(value)).hexdigest()[:16]


def _canonical(value):
    return json.dumps(_meaning(value), sort_keys=True).encode()


def _meaning(value):
    """The value without cache markers and null fields, which are no edit."""
    if isinstance(value, list):
        return [_meaning(item) for item in value]
    if isinstance(value, dict):
        return {key: _meaning(item) for key, item in value.items() if key != "cache_control" and item is not None}
    return value
