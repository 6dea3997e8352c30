import hashlib

from ctxfold.entries import Entry
from ctxfold.messages import Message


def history(*messages):
    """Entries from messages, or from strings that a user and an assistant say in turn."""
    entries, key = [], b""
    for position, message in enumerate(messages):
        if isinstance(message, str):
            message = Message.of_text(("user", "assistant")[position % 2], message)
        key = hashlib.sha256(key + ascii(message).encode()).digest()
        words = message.text if message.role == "user" else ""
        entries.append(Entry(message, 0, position, str(position), key, words))
    return entries


def refs(hits):
    return [str(hit.ref) for hit in hits]
