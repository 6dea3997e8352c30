"""What the relay needs to know of an API beyond its format: how a reply is written, whole and as a stream."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from ctxfold.errors import FormatError
from ctxfold.formats.base import Format
from ctxfold.formats.values import field, field_at
from ctxfold.messages import Json, Request, Tool

# "reply": the model answers, and we read along. "count" and "compact": the endpoint gets what the model would.
# "blind": the model answers in a form that we do not read. "foreign": a conversation that we cannot fold.
Purpose = Literal["reply", "count", "compact", "blind", "foreign"]

PARAGRAPH = "\n\n"  # between the texts of two rounds, where an API has only one text


class Splice(ABC):
    """Joins the streams of several rounds into one, leaving out the calls to the tool named `hidden`."""

    def __init__(self, hidden: str | None) -> None:
        self.hidden = hidden
        self.may_continue = False
        self.rounds = 0

    def begin(self, may_continue: bool) -> None:
        """Call this ahead of each round's events."""
        self.may_continue = may_continue
        self.rounds += 1
        self.has_ours = self.has_theirs = self.has_ended = False

    @property
    def continues(self) -> bool:
        """Whether another round will follow, so that the client must not see this one end."""
        return self.may_continue and self.has_ours and not self.has_theirs

    def is_ours(self, name: str) -> bool:
        """Note a call that the relay or the client must answer."""
        ours = name == self.hidden
        self.has_ours |= ours
        self.has_theirs |= not ours
        return ours

    def close(self) -> None:
        """The stream is over, which some gateways say without an event that gives the reason."""
        self.has_ended = True

    def is_prelude(self, event: Json) -> bool:
        """Whether this event can come before the provider has accepted the request."""
        return False

    @abstractmethod
    def shown(self, event: Json) -> Json | None:
        """Take in an event, and return it as the client should see it, if at all. The event is not changed."""

    @abstractmethod
    def reply(self) -> Json:
        """This round so far, as the reply that a request without streaming would have had."""


class Replies(ABC):
    paths: ClassVar[Mapping[str, Purpose]]  # patterns for the end of a path, which may name the `model`
    splice: ClassVar[type[Splice]]
    blocks_field: ClassVar[str] = "content"
    names_events: ClassVar[bool] = False
    most_tools: ClassVar[int | None] = None
    link_field: ClassVar[str] = ""  # names the reply that a request goes on from, where the provider holds the history
    input_counts: ClassVar[tuple[str, ...]] = ()  # the paths, in a reply or an event, that count cached input

    def __init__(self, format: Format) -> None:
        self.format = format

    @abstractmethod
    def said(self, reply: Json, body: Json) -> list[Json]:
        """The reply to `body`, as messages of a history."""

    @abstractmethod
    def merged(self, replies: Sequence[Json], hidden: str) -> Json:
        """The rounds as one ordinary reply, without calls to `hidden`. Its usage is the last round's."""

    def can_say(self, body: Json) -> bool:
        """Whether the relay can write the reply to this request. It writes none of Bedrock's binary streams."""
        return True

    def saying(self, text: str, model: str, id: str) -> tuple[Json, list[Json]]:
        """A reply of the relay's own, which costs nothing: whole, and as the events of a stream."""
        raise FormatError(f"The relay cannot write a reply of {self.format.title}.")

    def add_cached(self, reply: Json, tokens: int) -> None:
        """Change the usage in a reply or an event, as if so many more or fewer tokens had been read from the cache."""
        for path in self.input_counts:
            *way, name = path.split(".")
            holder = field_at(reply, *way)
            if isinstance(field(holder, name), int):
                holder[name] = max(holder[name] + tokens, 0)

    def can_recall(self, body: Json) -> bool:
        """Whether this request has one reply, which the relay will see, and which starts a turn of its own."""
        return True

    def wants_one_text(self, body: Json) -> bool:
        """Whether text from a hidden round would spoil the reply, as it would one that must match a schema."""
        return False

    def tool_names(self, request: Request) -> set[str]:
        return self.format.tool_names(request)

    def offering(self, body: Json, tool: Tool) -> Json:
        return {**body, "tools": [*body["tools"], self.format.tool(tool)]}

    def following(self, body: Json, reply: Json) -> Json:
        """The body with what a round must take over from this one, apart from its messages."""
        return body

    def asking_for_usage(self, body: Json) -> Json:
        return body

    def error(self, status: int, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def error_event(self, error: Json) -> Json:
        """The body of an error, as the event that ends a stream."""
        return error


def made_strict(tool: Tool) -> Tool:
    """For servers that want all tools strict or none. Not all of them know `null`, so an unused argument is empty."""
    schema = {**tool.parameters, "required": list(tool.parameters["properties"]), "additionalProperties": False}
    return Tool(tool.name, f"{tool.description} Leave unused arguments empty, or 0.", schema)


class Pieces(list[str]):
    """A text that is still arriving."""


def extend(holder: Json, key: str, piece: str) -> None:
    if not isinstance(holder.get(key), Pieces):
        holder[key] = Pieces([holder.get(key) or ""])
    holder[key].append(piece)


def joined(value: Any) -> Any:
    """A copy with each `Pieces` as one string."""
    if isinstance(value, Pieces):
        return "".join(value)
    if isinstance(value, list):
        return [joined(item) for item in value]
    return {key: joined(item) for key, item in value.items()} if isinstance(value, dict) else value
