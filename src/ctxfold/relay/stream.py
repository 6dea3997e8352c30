"""The one stream that a client sees, made from the upstream's streams for one or more rounds."""

from __future__ import annotations

from contextlib import suppress

from ctxfold.errors import FormatError
from ctxfold.formats.replies import Replies
from ctxfold.messages import Json
from ctxfold.relay import eventstream, sse

# What reading JSON of the wrong shape raises. The client gets such JSON as it came, to make of it what it can.
MISSHAPEN = (FormatError, LookupError, TypeError, AttributeError, ValueError, RecursionError)
_DONE = ([b"data:", b"[DONE]"], [b"data:[DONE]"])


def is_stream(content_type: str) -> bool:
    # Some servers send a stream without a type.
    return not content_type or "event-stream" in content_type or _is_binary(content_type)


class Stream:
    """Passes text on as it arrives, but holds back two things.

    A round's prelude waits until the provider has accepted the request, so that a refused one can be sent again. The
    end waits for `release`, so that the client cannot come back before the hidden rounds are stored.

    With `last_only`, the whole of a round waits for `release`, and so the client sees nothing of a hidden one.
    """

    def __init__(self, api: Replies, hidden: str | None, hides_usage: bool = False, last_only: bool = False) -> None:
        self._api, self._splice = api, api.splice(hidden)
        self._hides_usage, self._last_only = hides_usage, last_only

    def begin(self, may_continue: bool, content_type: str = "") -> None:
        if self._last_only:
            self._splice = self._api.splice(self._splice.hidden)
        self._may_continue = may_continue
        self._framing = eventstream if _is_binary(content_type) else sse
        self._frames = self._framing.Frames()
        self._prelude: list[bytes] = []
        self._end: list[bytes] = []
        self._is_accepted = self._is_sound = False
        self.refusal: Json | None = None  # an error that came in place of the round

    def feed(self, chunk: bytes) -> bytes:
        """What the client can have now."""
        return b"".join([self._take(frame) for frame in self._frames.feed(chunk)])

    def flush(self) -> bytes:
        """Call this at the end of the upstream's stream, which may lack its last blank line."""
        rest = self._frames.rest
        return self._take(rest) if rest.strip() else b""

    def release(self) -> bytes:
        return b"".join([*self._prelude, *self._end])

    @property
    def reply(self) -> Json | None:
        """The round, if it came to a proper end."""
        with suppress(*MISSHAPEN):
            return self._splice.reply() if self._is_sound and self._splice.has_ended else None
        return None

    @property
    def continues(self) -> bool:
        return self._is_sound and self._splice.has_ended and self._splice.continues

    def ending_with(self, status: int, content: bytes) -> bytes:
        """An error that came too late to be the response's status."""
        error = sse.object_in(content) or {}
        if "error" not in error:
            error = self._api.error(status, content.decode(errors="replace")[:2000])
        return self._frame_of(self._api.error_event(error), b"event: error" if self._api.names_events else b"")

    def _take(self, frame: bytes) -> bytes:
        if self._is_accepted:
            return self._pass(frame)
        event: Json | None = self._framing.event_in(frame)
        if event and _is_error(event):
            self.refusal = self.refusal or event
        if self.refusal or (event and self._splice.is_prelude(event)):
            self._prelude.append(frame)
            return b""
        if event is None:  # a comment, sent to keep the connection alive
            return frame
        self._is_accepted = self._is_sound = True
        self._splice.begin(self._may_continue)
        frames, self._prelude = [*self._prelude, frame], []
        return b"".join([self._pass(frame) for frame in frames])

    def _pass(self, frame: bytes) -> bytes:
        event: Json | None = self._framing.event_in(frame)
        if event is None:
            if frame.split() in _DONE:
                self._splice.close()
            frame = b"" if self.continues else frame
        else:
            self._is_sound &= not _is_error(event)
            self._splice.may_continue &= self._is_sound
            frame = self._rewritten(frame, event)
        may_be_hidden = self._last_only and self._may_continue
        if self._end or may_be_hidden or (self._splice.has_ended and not self.continues):
            self._end.append(frame)
            return b""
        return frame

    def _rewritten(self, frame: bytes, event: Json) -> bytes:
        try:
            shown = self._splice.shown(event)
        except MISSHAPEN:
            return frame
        if self._hides_usage and event.get("choices") == []:
            return b""
        return frame if shown == event else b"" if shown is None else self._frame_of(shown, frame)

    def _frame_of(self, event: Json, like: bytes) -> bytes:
        frame: bytes = self._framing.frame_of(event, like)
        return frame


def _is_binary(content_type: str) -> bool:
    return "amazon.eventstream" in content_type


def _is_error(event: Json) -> bool:
    return bool(event.get("error")) or event.get("type") in ("error", "response.failed")
