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
