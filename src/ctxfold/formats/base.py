"""What ctxfold needs to know of an API. A format reads, writes and validates; it never folds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from ctxfold.messages import Json, Message, Request, Tool


class Format(ABC):
    name: ClassVar[str]
    list_field: ClassVar[str]
    results_share_a_message: ClassVar[bool] = False
    text_may_follow_results: ClassVar[bool] = False  # within the message that holds them
    max_bytes: ClassVar[int]

    @abstractmethod
    def body(self, messages: Sequence[Any], system: Any = None, tools: Any = None) -> Json:
        """The request body for the arguments of `fit`."""

    @abstractmethod
    def unpack(self, body: Json) -> Request:
        """Take a body apart, in time that does not depend on the number of messages."""

    @abstractmethod
    def pack(self, request: Request, messages: list[Any]) -> Json:
        """A shallow copy of the body that holds these messages."""

    @abstractmethod
    def read(self, raw: Json) -> Message:
        """Raises `FormatError` for a malformed message, or one of another API."""

    @abstractmethod
    def write(self, message: Message) -> Json:
        """The JSON of a new or edited message, without cache markers.

        Parts may be new, edited, removed or reordered. Unknown fields of the rest are kept.
        """

    @abstractmethod
    def identity(self, raw: Json) -> Json:
        """The message without what is no edit, such as cache markers."""

    @abstractmethod
    def after_edit(self, messages: Sequence[Message]) -> list[Message | None]:
        """Make one round valid behind a changed prefix: each message itself, an edited copy, or None to drop it."""

    @abstractmethod
    def without_reasoning(self, messages: Sequence[Message]) -> list[Message | None]:
        """Like `after_edit`, with as little reasoning as the provider accepts, so that parts may be removed."""

    @abstractmethod
    def tool(self, tool: Tool) -> Json:
        """An item for the request's list of tools."""

    @abstractmethod
    def tool_names(self, request: Request) -> set[str]: ...

    def carry_markers(self, request: Request, view: list[Any], log_end: int) -> list[Any]:
        """The view with cache markers where they pay, if the caller uses any. `view[log_end]` ends the fold's text."""
        return view

    def with_compaction(self, body: Json, trigger: int) -> Json:
        """The body, asking the provider to compact at `trigger` tokens."""
        raise NotImplementedError
