"""Messages in Anthropic's shape, which also serve the clients that log in a shape of their own."""

from __future__ import annotations

from collections import Counter
from typing import Any

from ctxfold.messages import Json
from ctxfold.replay.receipts import LoggedRun, Receipt


class Turns:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self._receipts: dict[int, Receipt] = {}
        self._models: Counter[str] = Counter()

    def add(self, role: str, blocks: list[Json], receipt: Receipt | None = None, model: Any = None) -> None:
        """Blocks in the last message's role join it."""
        if not blocks:
            return
        if not self.messages or self.messages[-1]["role"] != role:
            self.messages.append({"role": role, "content": []})
        self.messages[-1]["content"] += blocks
        if receipt:
            self._receipts.setdefault(len(self.messages) - 1, receipt)
        if model and isinstance(model, str):
            self._models[model] += 1

    def run(self, **fields: Any) -> LoggedRun:
        for message in self.messages:
            message["content"].sort(key=lambda block: block["type"] != "tool_result")
        fields["model"] = max(self._models, key=self._models.__getitem__, default=fields.get("model"))
        body = {name: value for name, value in fields.items() if value}
        return LoggedRun(body | {"messages": self.messages}, self._receipts)


def text(words: Any) -> list[Json]:
    return [{"type": "text", "text": words}] if isinstance(words, str) and words.strip() else []


def thinking(words: str, signature: Any) -> Json:
    return {"type": "thinking", "thinking": words, "signature": signature if isinstance(signature, str) else ""}


def medium(mime: str, data: str) -> Json:
    kind = "image" if mime.startswith("image/") else "document"
    return {"type": kind, "source": {"type": "base64", "media_type": mime, "data": data}}


def call(id: str, name: str, arguments: Any) -> Json:
    return {"type": "tool_use", "id": id, "name": name, "input": arguments if isinstance(arguments, dict) else {}}


def result(id: str, blocks: list[Json], is_error: bool) -> Json:
    return {"type": "tool_result", "tool_use_id": id, "content": blocks, "is_error": is_error}


def usage(uncached: Any, read: Any, written: Any, output: Any, for_an_hour: Any = None) -> Json:
    """Nothing for the zeros that a client logs when a reply breaks off."""
    lifetimes = {} if for_an_hour is None else {"cache_creation": {"ephemeral_1h_input_tokens": for_an_hour}}
    counts = {"input_tokens": uncached, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    return {**counts, "output_tokens": output, **lifetimes} if any(counts.values()) else {}
