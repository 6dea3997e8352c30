"""The neutral, immutable message model.

One item of a provider's list is one `Message`. Each piece keeps the JSON that it was read from, so a
format can write an edited message back without losing fields that ctxfold does not know.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]
Kind = Literal["text", "call", "result", "reasoning", "media", "server_call", "server_result", "compaction", "opaque"]
# What a model asks of its reasoning behind a changed prefix. "bound": none may stay, since a signature covers all that
# came before it. "free": it may stay or go. "opening": the turn in progress must open with some. "required": so must
# every reply.
Thinking = Literal["bound", "free", "opening", "required"]


class Media(NamedTuple):
    """An image, document or recording. `data` is base64, and empty when the request only links to it."""

    kind: Literal["image", "pdf", "audio", "video", "file"]
    data: str = ""
    detail: str = ""
    seconds: float = 0  # of a recording, if the request says


class Part(NamedTuple):
    """One block of a message.

    `text` is what the model reads: the words, a call's arguments, a result's output, or the JSON of a
    block that ctxfold does not know. `id` pairs a call with its result.
    """

    kind: Kind
    text: str = ""
    id: str = ""
    name: str = ""
    media: tuple[Media, ...] = ()
    is_error: bool = False
    raw: Any = None
    edited: bool = False
    seal: str = ""  # of Claude's thinking: the signature or the redacted data, which holds all of it
    loads: tuple[str, ...] = ()  # the deferred tools whose definitions the provider shows here
    is_open: bool = False  # a call that runs in the background, or an interim result of one: more may come in any turn

    def saying(self, text: str) -> Part:
        """This part with `text` in place of its text and media."""
        return self._replace(text=text, media=(), loads=(), edited=True)

    @property
    def readable(self) -> str:
        """The text, with a call's arguments as plain values, free of JSON's escapes."""
        if self.kind != "call":
            return self.text
        try:
            return "\n".join(_leaves(json.loads(self.text)))
        except (ValueError, RecursionError):
            return self.text


class Message(NamedTuple):
    """A message that holds any result has the role "tool", whatever its API calls it."""

    role: Role
    parts: tuple[Part, ...]
    raw: Json | None = None

    @classmethod
    def of_text(cls, role: Role, text: str) -> Message:
        return cls(role, (Part("text", text),))

    def only(self, *kinds: Kind) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    def with_parts(self, parts: Sequence[Part]) -> Message:
        return self._replace(parts=tuple(parts))

    def changing(self, change: Callable[[Part], Part]) -> Message:
        """With each part changed; the message itself if none is."""
        parts = tuple(map(change, self.parts))
        return self if parts == self.parts else self._replace(parts=parts)

    @property
    def text(self) -> str:
        """The words and the results, without calls or reasoning."""
        return "\n".join([part.text for part in self.parts if part.kind in ("text", "result")])

    @property
    def full_text(self) -> str:
        """All that a reader needs: the words, the results, each call, and a label for each medium."""
        pieces = []
        for part in self.parts:
            if part.kind == "call":
                pieces.append(f"{part.name} {part.readable}")
            elif part.text and part.kind != "reasoning":
                pieces.append(part.text)
            pieces += [f"[{media.kind}]" for media in part.media]
        return "\n".join(pieces)


class Request(NamedTuple):
    """A request body, taken apart. `messages` are still as the caller gave them."""

    body: Json
    messages: Sequence[Any]
    model: str = ""
    system: tuple[Part, ...] = ()  # only what the API carries outside the list
    tools: Sequence[Json] = ()
    max_output: int = 0
    on_server: bool = False  # the provider holds the history, and the list is only what is new
    settings: Mapping[str, Any] = {}  # those that add to the prompt, if they are not at the top of the body


class Usage(NamedTuple):
    """`input` is the whole prompt, including what was read from the cache or written to it."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @classmethod
    def total(cls, usages: Sequence[Usage]) -> Usage:
        return cls(*map(sum, zip(*usages, strict=True)))

    def resized(self, input: int, cache_read: int) -> Usage:
        """The same call with another prompt. Where cache writes were billed, all that is not read is written."""
        cache_read = max(min(cache_read, input), 0)
        return Usage(input, cache_read, (input - cache_read) * bool(self.cache_write), self.output)


class Tool(NamedTuple):
    """A tool that ctxfold offers to the model."""

    name: str
    description: str
    parameters: Json


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value if isinstance(value, str) else json.dumps(value)
