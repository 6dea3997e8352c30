"""The count of a request, as a sum over its pieces. Each provider's rules are in a subclass."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from ctxfold.errors import FormatError
from ctxfold.formats.values import as_object, either, field, to_json
from ctxfold.messages import Json, Media, Message, Part, Request, Thinking
from ctxfold.text.patterns import lazy
from ctxfold.tokens import media as measure
from ctxfold.tokens.media import Document, Size
from ctxfold.tokens.schemas import Function, as_json, compact, split_tools
from ctxfold.tokens.text import Count

CHARACTERS_PER_SECRET_TOKEN = 4.8  # of text that is encrypted, and then base64
_SECRET = lazy(r'"(?:encrypted_\w{1,20}|signature|data)": "[\w+/=-]{200,}"')
_T = TypeVar("_T")

# The fields of a body, beside its tools, that add to the prompt.
_SETTINGS = frozenset(
    {"tool_choice", "thinking", "reasoning", "response_format", "text", "output_config", "output_format"}
)


class Counter:
    """`system + tools + sum(message)` is the request's count, or an upper bound of it.

    The rules here are those of a typical chat template, and serve open-weight and unknown models.
    """

    max_images = 500
    keeps_old_reasoning = True
    defers_tools = False
    thinking: Thinking = "bound"  # a name that we do not know may be an alias of the newest Claude

    per_request = 3
    per_message = 4
    per_call = 16
    per_argument = 0  # if set, each argument stands between tags of its own, and strings are free of JSON's escapes
    per_result = 6
    tool_prompt = 200
    audio_rate = 32  # tokens a second
    video_rate = 300

    def __init__(self, text: Count, margin: float) -> None:
        self.text = text
        self.margin = margin  # how far the provider's count may exceed ours, as a share
        self._systems, self._preambles = Recent[int](), Recent[int]()
        self._variants = Recent[Counter]()
        self.deferred: dict[str, int] = {}  # the tokens of each tool that the prompt has only where it is loaded

    def for_request(self, request: Request) -> Counter:
        """The counter of this request's messages, which may load its deferred tools."""
        deferred = list(filter(is_deferred, request.tools)) if self.defers_tools else []
        if not (deferred or self.deferred):
            return self

        def variant() -> Counter:
            counter = copy.copy(self)
            counter.deferred = {each.name: self._definition(each) for each in split_tools(deferred)[0]}
            return counter

        return self._variants.get(deferred, variant)

    def message(self, message: Message) -> int:
        tokens = self._framing(message) + self.once(message)
        try:
            for part in message.parts:
                tokens += self._part(part) + (self._attachments(part) if part.media else 0)
                for name in part.loads:
                    tokens += self.deferred.get(name, 0)
        except RecursionError:
            raise FormatError("A call or its result is nested too deeply.") from None
        return tokens

    def once(self, message: Message) -> int:
        """The message's share that is a hidden prompt, which a request has only once."""
        return 0

    def most_images(self, parts: Sequence[Part]) -> float:
        """How many images a request may have, if those of these parts are among them."""
        images = [media for part in parts for media in part.media if media.kind == "image"]
        return min(map(self._most_images_with, images), default=math.inf)

    def _most_images_with(self, image: Media) -> int:
        return self.max_images

    def system(self, request: Request) -> int:
        """The system prompt that the API carries outside the list."""
        content = [(part.text, part.media) for part in request.system]
        if not any(text or media for text, media in content):
            return 0
        return self._systems.get(content, lambda: self.message(Message("system", request.system)))

    def tools(self, request: Request) -> int:
        """The tools, and whatever else every request costs."""
        settings = {name: value for name, value in (request.settings or request.body).items() if name in _SETTINGS}
        opens_with_system = field(request.messages[0] if request.messages else None, "role") in ("system", "developer")
        content = (request.tools, settings, opens_with_system or any(part.text for part in request.system))
        try:
            return self._preambles.get(content, lambda: self.per_request + self._preamble(*content))
        except RecursionError:
            raise FormatError("The tools or the output schema are nested too deeply, or contain themselves.") from None

    def total(self, request: Request, messages: Sequence[Message]) -> int:
        """The sum, less what the provider leaves out of this very request."""
        tokens = self.system(request) + self.tools(request) + sum(map(self.for_request(request).message, messages))
        tokens -= sum(sorted(map(self.once, messages))[:-1])
        if self.reads_old_reasoning(request):
            return tokens
        turn = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
        return tokens - sum(self.reasoning(part) for message in messages[:turn] for part in message.parts)

    def reads_old_reasoning(self, request: Request) -> bool:
        return self.keeps_old_reasoning

    def _framing(self, message: Message) -> int:
        return self.per_message

    def _part(self, part: Part) -> int:
        match part.kind:
            case "reasoning":
                return self.reasoning(part)
            case "call":
                return self._call(part)
            case "result":
                return self.per_result + self.text(part.text)
            case "server_result" | "opaque":
                return self._json(part.text)
            case _:
                return self.text(part.text)

    def _json(self, text: str) -> int:
        """JSON in which the provider may have put encrypted text, such as the pages that a search found."""
        clear = _SECRET.sub("", text)
        return self.text(clear) + round((len(text) - len(clear)) / CHARACTERS_PER_SECRET_TOKEN)

    def _call(self, part: Part) -> int:
        tokens = self.per_call + self.text(part.name)
        if not self.per_argument:
            return tokens + self.text(part.text)
        for name, value in as_object(part.text).items():
            shown = value if isinstance(value, str) else to_json(value)
            tokens += self.per_argument + self.text(name) + self.text(shown)
        return tokens

    def reasoning(self, part: Part) -> int:
        """The part's share that is reasoning."""
        return self._json(part.text) if part.kind == "reasoning" else 0

    def _preamble(self, tools: Sequence[Json], settings: Json, has_system: bool) -> int:
        functions, others = split_tools(self._up_front(tools))
        declared = self._functions(functions, settings, has_system) if functions or others else 0
        return declared + sum(map(self._other_tool, others)) + self._settings(settings)

    def _up_front(self, tools: Sequence[Json]) -> Sequence[Json]:
        """What the prompt shows of the tools before any is loaded."""
        return [tool for tool in tools if not is_deferred(tool)] if self.defers_tools else tools

    def _functions(self, functions: list[Function], settings: Json, has_system: bool) -> int:
        return self.tool_prompt + sum(map(self._definition, functions))

    def _definition(self, function: Function) -> int:
        return self.text(as_json(function)) + 8

    def _other_tool(self, tool: Any) -> int:
        return self.text(compact(tool))

    def _settings(self, settings: Json) -> int:
        schema = output_schema(settings)
        return self.text(compact(schema)) if schema else 0

    def _attachments(self, part: Part) -> int:
        return sum(map(self._media, part.media))

    def _media(self, media: Media) -> int:
        match media.kind:
            case "image":
                return self._image(measure.image_size(media), media.detail)
            case "pdf":
                return self._document(measure.document(media, self.text), media.detail)
            case "audio" | "video":
                rate = self.audio_rate if media.kind == "audio" else self.video_rate
                return math.ceil((media.seconds or measure.seconds(media)) * rate)
            case _:
                return measure.file_tokens(media, self.text)

    def _image(self, size: Size, detail: str) -> int:
        return size.cells(28, 4_096)

    def _document(self, document: Document, detail: str) -> int:
        return document.text_tokens + document.pages * self._image(Size(952, 1232), "")


class DeepSeekCounter(Counter):
    per_call = 24
    per_argument = 15


def is_deferred(tool: Any) -> bool:
    if not isinstance(tool, dict):
        return False
    inner = tool.get("function") or tool.get("default_config")  # in a Chat gateway, or of an MCP server
    return bool(tool.get("defer_loading") or (inner and field(inner, "defer_loading")))


def output_schema(settings: Json) -> Any:
    """The JSON schema that the reply must follow, wherever the API puts it."""
    holder = field(either(settings, "text", "output_config"), "format") or field(settings, "output_format")
    return field(holder or field(settings.get("response_format"), "json_schema"), "schema")


class Recent(Generic[_T]):
    """What was made of the last few contents. Comparing with a private copy is far quicker than serialising."""

    def __init__(self, most: int = 8) -> None:
        self._most = most
        self._known: tuple[tuple[object, _T], ...] = ()

    def get(self, content: object, make: Callable[[], _T]) -> _T:
        for known, made in self._known:
            if known == content:
                return made
        made = make()
        self._known = ((copy.deepcopy(content), made), *self._known[: self._most - 1])
        return made
