"""Conversations in the archive's own terms."""

from hashlib import blake2b

from ctxfold.archive import Head, Link, encode


def said(text, role="user"):
    return {"role": role, "content": text}


def links_of(scope, texts):
    links, parent = [], b""
    for text in texts:
        message = encode(said(text))
        links.append(Link(blake2b(encode(scope) + parent + message, digest_size=16).digest(), parent, message))
        parent = links[-1].key
    return links


def save(archive, scope, texts, start=0, system=(), records=()):
    """Commit the texts from `start` on, and return the branch's head."""
    links = links_of(scope, texts)
    prompts = tuple(encode(said(text, "system")) for text in system)
    head = Head(scope, links[-1].key if links else b"", len(prompts) + len(links), "chat", prompts)
    archive.commit(scope, links[start:], head, records)
    return head


def branches(archive, owner=None, conversation=None):
    """The texts of each stored branch, newest first."""
    return [[message["content"] for message in archive.history(head)] for head in archive.heads(owner, conversation)]


def order_lookups(steps=30):
    """A tool loop of about 200 tokens a step, as Chat messages."""
    messages = [said("You look up orders.", "system"), said("Which orders are late?")]
    for step in range(steps):
        function = {"name": "lookup", "arguments": f'{{"page": {step}}}'}
        rows = "\n".join(f"order A{step}-{row} 已发货 after {(step + row) % 9} days" for row in range(12))
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"call_{step}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"call_{step}", "content": rows},
        ]
    return messages
