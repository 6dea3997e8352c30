"""One request and its response, with all the upstream calls that lie between."""

from __future__ import annotations

import secrets
from contextlib import aclosing, suppress

import httpx2

from ctxfold.messages import Json
from ctxfold.relay.attempt import Attempt
from ctxfold.relay.limits import Refusal
from ctxfold.relay.metrics import Tally
from ctxfold.relay.relay import Relay
from ctxfold.relay.responses import Head, Output, headers_but, rewritten
from ctxfold.relay.routes import Route
from ctxfold.relay.sessions import OWNER_HEADER, SESSION_HEADER, family_of
from ctxfold.relay.sse import frame_of, object_in, to_wire
from ctxfold.relay.stream import MISSHAPEN, Stream, is_stream
from ctxfold.relay.transport import Transport, read

_OF_THE_BODY = ("content-encoding", "content-md5", "content-digest", "repr-digest", "digest")


class Exchange:
    def __init__(self, relay: Relay, transport: Transport, route: Route, request: httpx2.Request, tally: Tally) -> None:
        tally.api, tally.session = route.api.format.name, family_of(request.headers)
        tally.is_call = route.purpose != "count"
        self._relay, self._transport, self._api = relay, transport, route.api
        self._request, self._tally = request, tally
        self._attempt = Attempt(relay, transport, route, request, tally)
        self._replies: list[Json] = []  # the hidden rounds so far
        self._stream: Stream | None = None
        self._has_begun = self._is_over = False

    def run(self) -> Output:
        """The response: its `Head`, then its body. Closing this closes the upstream's response."""
        return rewritten(self._run(), lambda: self._with_true_size if self._attempt.unreported else None)

    def _with_true_size(self, reply: Json) -> Json:
        with suppress(*MISSHAPEN):
            self._api.add_cached(reply, self._attempt.unreported)
        return reply

    async def _run(self) -> Output:
        try:
            await self._attempt.start()
            if self._attempt.answer is not None:
                for piece in self._answering(self._attempt.answer):
                    yield piece
            while not self._is_over:
                response = await self._send()
                try:
                    async with aclosing(self._round(response)) as pieces:
                        async for piece in pieces:
                            yield piece
                finally:
                    await self._transport.close(response)
        except Refusal as refusal:
            self._tally.notices["refused"] = str(refusal)
            error = to_wire(self._api.error(refusal.status, f"ctxfold: {refusal}"))
            for piece in self._ending(refusal.status, httpx2.Headers({"content-type": "application/json"}), error):
                yield piece
        except httpx2.RequestError as error:
            self._tally.failed(error)
            raise
        finally:
            self._tally.is_over = True
            self._relay.record(self._tally)

    async def _send(self) -> httpx2.Response:
        original, content = self._request, self._attempt.content
        stale = () if content is original.content else _OF_THE_BODY
        headers = httpx2.Headers(
            headers_but(original.headers, "content-length", "accept-encoding", OWNER_HEADER, SESSION_HEADER, *stale)
        )
        if self._relay.context.settings.compaction == "provider":
            for name, value in self._api.format.compaction_headers.items():
                headers[name] = ",".join([*headers.get_list(name), value])
        request = httpx2.Request("POST", original.url, headers=headers, content=content, extensions=original.extensions)
        return await self._transport.send(request)

    def _answering(self, text: str) -> list[Head | bytes]:
        whole, events = self._api.saying(text, self._tally.model, secrets.token_hex(12))
        is_streamed = self._tally.request and self._tally.request.body.get("stream")
        if not (is_streamed or self._request.url.params.get("alt") == "sse"):
            return self._ending(200, httpx2.Headers({"content-type": "application/json"}), to_wire(whole))
        names = [f"event: {event['type']}".encode() if self._api.names_events else b"" for event in events]
        frames = b"".join(map(frame_of, events, names)) + b"data: [DONE]\n\n" * ("choices" in whole)
        return self._ending(200, httpx2.Headers({"content-type": "text/event-stream"}), frames)

    def _round(self, response: httpx2.Response) -> Output:
        if not response.is_success:
            return self._failed(response)
        if not self._attempt.reads_reply:
            return self._unread(response)
        return self._streamed(response) if is_stream(_type_of(response)) else self._whole(response)

    async def _failed(self, response: httpx2.Response) -> Output:
        error = await read(self._transport, response)
        is_cured = await self._attempt.cure(error) or await self._attempt.withdraw_recall(response.status_code, error)
        if not self._retries(is_cured or (not self._has_begun and self._attempt.give_up(response.status_code))):
            for piece in self._ending(response.status_code, response.headers, error):
                yield piece

    async def _unread(self, response: httpx2.Response) -> Output:
        self._is_over = True
        yield self._head(response.status_code, response.headers)
        async for chunk in self._transport.chunks(response):
            yield chunk

    async def _whole(self, response: httpx2.Response) -> Output:
        content, hidden = await read(self._transport, response), self._attempt.hidden
        if reply := object_in(content):
            if self._retries(await self._attempt.observe(reply)):
                return
            if await self._goes_on(reply, self._attempt.may_continue):
                return
            if hidden and (self._replies or hidden.encode() in content):
                rounds = [reply] if self._attempt.shows_last_only else [*self._replies, reply]
                with suppress(*MISSHAPEN):
                    content = to_wire(self._api.merged(rounds, hidden))
        for piece in self._ending(response.status_code, response.headers, content):
            yield piece

    async def _streamed(self, response: httpx2.Response) -> Output:
        attempt = self._attempt
        stream = self._stream or Stream(self._api, attempt.hidden, attempt.hides_usage, attempt.shows_last_only)
        self._stream = stream
        stream.begin(attempt.may_continue, _type_of(response))
        async for chunk in self._transport.chunks(response):
            for piece in self._more(response, stream.feed(chunk)):
                yield piece
        for piece in self._more(response, stream.flush()):
            yield piece
        if stream.refusal and self._retries(await attempt.cure(to_wire(stream.refusal))):
            return
        if reply := stream.reply:
            await attempt.observe(reply)  # too late for this round to gain from a smaller view, but the next will
            if await self._goes_on(reply, stream.continues):
                return
        if stream.continues:
            raise Refusal(502, "The upstream's call to the recall tool could not be read.")
        self._is_over = True
        if not self._has_begun:
            yield self._head(response.status_code, response.headers)
        yield stream.release()

    async def _goes_on(self, reply: Json, may_continue: bool) -> bool:
        """Deal with a round's recalls. True if they were its only calls, so that the model must be asked again."""
        names = self._calls_in(reply) if self._attempt.hidden else set()
        only_recalls = names == {self._attempt.hidden}
        if only_recalls and may_continue:
            self._replies.append(reply)
            await self._attempt.carry_on(reply)
            return True
        if not only_recalls and (self._replies or self._attempt.hidden in names):
            await self._attempt.conclude(reply)
        return False

    def _retries(self, is_cured: bool) -> bool:
        self._tally.retries += is_cured
        return is_cured

    def _calls_in(self, reply: Json) -> set[str]:
        try:
            messages = [self._api.format.read(message) for message in self._api.said(reply, {})]
        except MISSHAPEN:
            return set()
        return {call.name for message in messages for call in message.only("call")}

    def _more(self, response: httpx2.Response, data: bytes) -> list[Head | bytes]:
        if not data:
            return []
        return [data] if self._has_begun else [self._head(response.status_code, response.headers), data]

    def _ending(self, status: int, headers: httpx2.Headers, content: bytes) -> list[Head | bytes]:
        self._is_over = True
        if self._stream and self._has_begun:
            self._tally.notices.setdefault("upstream-failed", f"A later round ended with status {status}.")
            return [self._stream.ending_with(status, content)]
        head = self._head(status, headers)
        head.headers.append((b"content-length", b"%d" % len(content)))
        return [head, content]

    def _head(self, status: int, headers: httpx2.Headers) -> Head:
        self._has_begun, self._tally.status = True, status
        ours = [(name.encode(), value.encode()) for name, value in self._tally.headers().items()]
        return Head(status, [*headers_but(headers, "content-length", "content-encoding"), *ours])


def _type_of(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", ""))
