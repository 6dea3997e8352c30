"""Release 0.1.0 stored hidden rounds without a digest of the request. They return only where they tell nothing new."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ctxfold.conversation.recall import RECALL, text_of
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import as_object
from ctxfold.messages import Json, Part, Request
from ctxfold.text.patterns import lazy

_FRAMING = lazy(r"(?m)^#[\dh.]+(?: line \d+: |$)|^\[\d+ more characters: .*|^No line matches\.$|^Nothing matches\..*")
_WORD = lazy(r"(?<!\\)\w+")


class HeldText:
    """All the text of one request, and of the hidden rounds that it has been found to cover."""

    def __init__(self, api: Replies, request: Request) -> None:
        self._api, self._request = api, request

    def covers(self, messages: Sequence[Json], owed: Sequence[tuple[int, Json]]) -> bool:
        results = [{"role": "user", self._api.blocks_field: [block for _, block in owed]}] if owed else []
        for raw in (*messages, *results):
            parts = self._api.format.read(raw).parts
            if not all(piece in self._text for part in parts for piece in _pieces(part)):
                return False
            self._text += f"\n{text_of(parts)}"
        return True

    @cached_property
    def _text(self) -> str:
        parts = [part for raw in self._request.messages for part in self._api.format.read(raw).parts]
        return "\n".join(text for part in (*self._request.system, *parts) for text in (text_of([part]), part.readable))


def _pieces(part: Part) -> list[str]:
    if part.kind != "call":
        return [line.strip() for line in _FRAMING.sub("", part.text).split("\n")]
    if part.name != RECALL.name:
        return part.readable.split("\n")
    return [word for name in ("pattern", "query") for word in _WORD.findall(str(as_object(part.text).get(name, "")))]
