"""What ctxfold needs to know of an API. A format reads, writes and validates; it never folds."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.formats.blocks import essence, joined, markers_on, read_content, unmarked, with_marker
from ctxfold.formats.values import field, plain, tokens_at, without, wrong
from ctxfold.messages import Json, Message, Part, Request, Thinking, Tool, Usage

if TYPE_CHECKING:
    from ctxfold.formats.replies import Replies

MOST_MARKERS = 4
_MARKED_TAIL = 3  # clients keep their moving cache markers on the last few messages


class Signs(NamedTuple):
    """What only this API's requests have, so that any one of them gives it away."""

    roles: tuple[str, ...] = ()
    message_fields: tuple[str, ...] = ()
    item_types: tuple[str, ...] = ()  # if there are any, so does each item that has a type and no role
    blocks: Mapping[str, str] = {}  # each type of block, with a field that it must have
    block_fields: tuple[str, ...] = ()  # of a block that has no type
    tool_fields: tuple[str, ...] = ()
    tool_type: str = ""  # of a tool that has no API's fields
    body_fields: tuple[str, ...] = ()
    body_pair: tuple[str, ...] = ()  # fields that count only together
    in_place_of_list: Mapping[str, type] = {}  # fields, each of a type, that make the list of messages optional


class Format(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    usual_model: ClassVar[str]  # what a request that names none is counted as
    signs: ClassVar[Signs]
    list_field: ClassVar[str]
    results_share_a_message: ClassVar[bool] = False
    text_may_follow_results: ClassVar[bool] = False  # within the message that holds them
    max_bytes: ClassVar[int]
    system_field: ClassVar[str] = "system"
    parts_are_items: ClassVar[bool] = False  # each call, result and piece of reasoning is a message of its own
    results_follow_at_once: ClassVar[bool] = True
    joins_turns: ClassVar[bool] = False  # neighbouring messages of one role are one turn
    user_goes_first: ClassVar[bool] = False
    refuses_empty: ClassVar[bool] = False
    takes_markers: ClassVar[bool] = True  # for the prompt cache
    compaction_headers: ClassVar[Mapping[str, str]] = {}  # what a body from `with_compaction` must be sent with

    def listed(self, body: Json) -> Sequence[Any]:
        """The body's messages as a list, whatever shorthand the API allows."""
        if not isinstance(body, dict):
            raise wrong("A request", "an object", body)
        messages = body.get(self.list_field)
        if isinstance(messages, list | tuple):
            return messages
        raise wrong(f'In {self.title} requests, "{self.list_field}"', "a list", messages)

    def body(self, messages: Sequence[Any], system: Any = None, tools: Any = None) -> Json:
        """The request body for the arguments of `fit`."""
        extras = {self.system_field: system, "tools": tools}
        return {self.list_field: messages, **{key: value for key, value in extras.items() if value}}

    @abstractmethod
    def unpack(self, body: Json) -> Request:
        """Take a body apart, in time that does not depend on the number of messages."""

    def _request(self, body: Json, read_block: Callable[[Json], Part], *limit_fields: str) -> Request:
        """`unpack` for a body with everything at its top level."""
        messages = self.listed(body)
        prompt = {self.system_field: plain(body.get(self.system_field) or None)}
        system = read_content(prompt, self.system_field, read_block)
        limit = output_limit(next(filter(None, map(body.get, limit_fields)), 0))
        return Request(body, messages, str(body.get("model") or ""), system, tools_of(body), limit)

    def pack(self, request: Request, messages: list[Any]) -> Json:
        """A shallow copy of the body that holds these messages."""
        body = request.body
        if request.messages is not body.get(self.list_field) and messages == request.messages:
            return dict(body)  # the caller's shorthand still says it all
        return {**body, self.list_field: messages}

    @abstractmethod
    def read(self, raw: Json) -> Message:
        """Raises `FormatError` for a malformed message, or one of another API."""

    @abstractmethod
    def write(self, message: Message) -> Json:
        """The JSON of a new or edited message, without cache markers.

        Parts may be new, edited, removed or reordered. Unknown fields of the rest are kept. Reasoning, compaction
        and a server's own calls and results are written as they came, or not at all: an edit to one is ignored.
        """

    def identity(self, raw: Json) -> Json:
        """The message without what is no edit, such as cache markers."""
        return essence(raw)

    @abstractmethod
    def after_edit(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        """Make one round valid behind a changed prefix: each message itself, an edited copy, or None to drop it."""

    @abstractmethod
    def without_reasoning(self, messages: Sequence[Message], thinking: Thinking = "bound") -> list[Message | None]:
        """Like `after_edit`, with as little reasoning as the provider accepts, so that parts may be removed."""

    @abstractmethod
    def tool(self, tool: Tool) -> Json:
        """An item for the request's list of tools."""

    @abstractmethod
    def usage(self, usage: Any) -> Usage | None:
        """Read a reply's usage, if it is in this API's shape."""

    def cached_for_an_hour(self, usage: Any) -> int:
        """The tokens that were written to the cache at the price for an hour."""
        return tokens_at(field(usage, "cache_creation"), "ephemeral_1h_input_tokens")

    def replies(self) -> Replies | None:
        """What the relay needs. Without it, the format serves `fit` and `fit_request` alone."""
        return None

    def is_likely(self, body: Json, messages: Sequence[Any], model: str) -> bool:
        """Whether to choose this format for a request that shows no API's signs."""
        return False

    def starts_afresh(self, message: Message) -> bool:
        """Whether the provider reads nothing ahead of this message."""
        return False

    def is_passing(self, message: Message) -> bool:
        """Whether this is a system message whose text is read only until the next message from the user's side."""
        return False

    def is_report(self, message: Message) -> bool:
        """Whether the API says that this message in the user's role is another agent's, and so no request."""
        return False

    def merged_system(self, messages: Sequence[Message]) -> list[Message]:
        """System messages from all over a history, as messages that may stand in a row and leave the same in force.

        Some have lost their text, and are given for the sake of their fields.
        """
        runs = groupby((message for message in messages if message.parts), _fields)
        return [joined(list(run)) for _, run in runs]

    def tool_names(self, request: Request) -> set[str]:
        return names_of(request.tools)

    def carries_text(self, part: Part) -> bool:
        """Whether the model would read a text put in place of this result, or of this call's result."""
        return True

    def answer(self, call: Part, text: str) -> Part:
        """A new result, of the kind that this call needs."""
        return Part("result", text, call.id, call.name)

    def bridge(self, text: str, like: Sequence[Message]) -> Message:
        """A short assistant turn that is valid among these messages."""
        return Message.of_text("assistant", text)

    def own_problems(self, messages: Sequence[Message]) -> list[str]:
        """Breaches of the rules that only this API has."""
        return []

    def carry_markers(self, request: Request, view: list[Any], ends: Sequence[int]) -> list[Any]:
        """The view with cache markers where they pay, if the caller uses any.

        `ends` are the messages that end a prefix which is likely to come again, the most likely first.
        """
        if not self.takes_markers:
            return view
        if not view or not request.messages or (not ends and view[-1] is request.messages[-1]):
            return view
        ahead = markers_on([*request.tools, *[part.raw for part in request.system]])
        automatic = [{"cache_control": setting}] if (setting := request.body.get("cache_control")) else []
        recent = markers_on(request.messages[-_MARKED_TAIL:])
        if not (ahead or automatic or recent or markers_on(view[: max(ends, default=-1) + 1])):
            return view

        view = list(view)
        spare = MOST_MARKERS - len(ahead) - len(automatic)
        if (last := markers_on(request.messages[-1:])) and not markers_on(view[-1:]):
            self._mark_end(view, last[-1], spare)
        used = len(markers_on(view))
        for end in reversed(ends):
            if used > spare and (ours := markers_on([view[end]])):
                # A view that was fed back brings our markers with it, and the caller now needs the place.
                view[end], used = unmarked(plain(view[end])), used - len(ours)
        for end in ends:
            if used < spare and not markers_on([view[end]]):
                # Longer lifetimes must come first, and a copy of its neighbour keeps that order.
                after, before = markers_on(view[end:]) + automatic, recent + ahead + markers_on(view[:end])
                view[end], used = self.marked(plain(view[end]), after[0] if after else before[-1]), used + 1
        return view

    def _mark_end(self, view: list[Any], marker: Json, spare: int) -> None:
        marked = [index for index, message in enumerate(view) if markers_on([message])]
        if marked and len(markers_on(view)) >= spare:
            view[marked[-1]] = unmarked(plain(view[marked[-1]]))
        view[-1] = self.marked(plain(view[-1]), marker)

    def marked(self, message: Json, marker: Json) -> Json:
        """The message with a marker, such as {"cache_control": {...}}, at its end."""
        return with_marker(message, marker)

    def with_compaction(self, body: Json, trigger: int) -> Json:
        """The body, asking the provider to compact at `trigger` tokens."""
        raise CtxfoldError(f'The {self.title} API has no compaction of its own. Use compaction="ctxfold".')


def _fields(message: Message) -> Json:
    return without(essence(message.raw or {}), "content", "id", "type", "status")


def tools_of(body: Json, key: str = "tools") -> Sequence[Json]:
    """The declared tools, copied only if some are SDK objects."""
    tools = body.get(key) or ()
    if not isinstance(tools, list | tuple):
        raise wrong(f'"{key}"', "a list", tools)
    if all(isinstance(tool, dict) for tool in tools):
        return tools
    copies: list[Json] = plain(tools)
    if not all(isinstance(tool, dict) for tool in copies):
        raise FormatError(f'Each item of "{key}" must be an object.')
    return copies


def names_of(tools: Iterable[Any]) -> set[str]:
    return {name for tool in tools if isinstance(name := field(tool, "name"), str)}


def output_limit(limit: Any) -> int:
    if limit and not isinstance(limit, int | float):
        raise wrong("The limit on output tokens", "a number", limit)
    if isinstance(limit, float) and not math.isfinite(limit):  # JSON's 1e999 is read as infinity
        raise FormatError(f"The limit on output tokens must be finite, but it is {limit}.")
    return max(int(limit or 0), 0)  # llama.cpp takes -1 for no limit
