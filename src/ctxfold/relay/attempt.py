"""What to send upstream for one request: the fitted view, or a fallback that is reported."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import httpx2

from ctxfold.conversation.recall import RECALL
from ctxfold.errors import BudgetError, CtxfoldError, FormatError, StoreError
from ctxfold.formats import read_usage
from ctxfold.messages import Json
from ctxfold.relay.body import Body
from ctxfold.relay.limits import Refusal
from ctxfold.relay.metrics import Notice, Tally, log
from ctxfold.relay.opening import Opening
from ctxfold.relay.recall_rounds import RecallRounds
from ctxfold.relay.relay import Relay
from ctxfold.relay.routes import Route
from ctxfold.relay.servers import Server
from ctxfold.relay.sse import object_in, to_wire
from ctxfold.relay.stream import MISSHAPEN
from ctxfold.relay.transport import Transport
from ctxfold.tokens.overflow import Overflow, is_binding_error, read_overflow

MOST_RETRIES = 3
USUAL_WINDOW = 200_000  # which a client may take a larger one to be
NEAR_THE_WINDOW = 0.7  # below where any client compacts

_INVALID = (400, 422)
_STRANDED_REASONING = re.compile(rb"without its required (following|'reasoning') item")
_FOREIGN = "ctxfold does not fold requests to this path. Use one that it knows, such as /v1/chat/completions."


class Attempt:
    """`content` is always what should go upstream next. Methods raise `Refusal` where nothing should."""

    def __init__(self, relay: Relay, transport: Transport, route: Route, request: httpx2.Request, tally: Tally) -> None:
        self._relay, self._transport, self._route, self._request, self._tally = relay, transport, route, request, tally
        self._format = route.api.format
        self._on_fit = relay.expect_fit()
        self._rounds: RecallRounds | None = None
        self._opening: Opening | None = None
        self._body: Body | None = None
        self._server = Server()
        self.content = request.content
        self.hidden: str | None = None  # the tool whose calls the client must not see
        self.reads_reply = False
        self.hides_usage = False  # we asked for it, and the client did not

    @property
    def may_continue(self) -> bool:
        return bool(self.hidden and self._rounds and self._rounds.may_continue)

    @property
    def shows_last_only(self) -> bool:
        return bool(self._rounds and self._rounds.shows_last_only)

    @property
    def answer(self) -> str | None:
        """Our own reply, if nothing is to be sent."""
        return self._opening.answer if self._opening else None

    @property
    def unreported(self) -> int:
        """Tokens to add to the usage, so that a client near its window learns the size of its own history."""
        if not (self._opening and self._opening.is_a_clients and self.reads_reply):
            return 0
        tally, window = self._tally, min(self._opening.window or 0, USUAL_WINDOW)
        is_near = max(tally.history_tokens, tally.tokens) > NEAR_THE_WINDOW * window
        return tally.history_tokens - tally.tokens if is_near else 0

    async def start(self) -> None:
        if self._route.purpose == "foreign":
            self._fall_back("not-folded", self._route.obstacle or _FOREIGN, strict_status=400)
            return
        try:
            encoding = self._request.headers.get("content-encoding", "")
            self._body = Body(self.content, encoding, self._relay.memo, self._tally.owner)
            request = self._format.unpack(self._body.fields)
        except FormatError as error:
            self._fall_back("not-understood", str(error))
            return
        if self._route.purpose == "count" and len(request.messages) < 2:
            return  # the client is measuring a text, such as a file that it may read
        tally = self._tally
        tally.model, tally.request = self._route.model or request.model, request
        if not self._route.model:  # no local server speaks Gemini, the API that names the model in its path
            self._server = await self._relay.servers.behind(self._request, tally.model, self._transport)
        self.reads_reply = self._route.purpose == "reply"
        if self._server.truncates and not self._relay.shadow:
            body = self._route.api.asking_for_usage(request.body)
            self.hides_usage, request = body != request.body, request._replace(body=body)
        self._opening = Opening(self._relay, self._route, request, self._request.headers, self._server)
        await self._advance(partial(self._opening.rounds, tally))
        tally.is_answered = self.answer is not None
        self.hidden = RECALL.name if self._rounds and self._rounds.offers_recall else None

    def give_up(self, status: int) -> bool:
        """Whether `content` is now the request as it came, because the provider would not take ours."""
        self._tally.notices.pop("view-refused", None)  # then the request itself was at fault
        if not self._relay.is_launched or status not in _INVALID or self.content is self._request.content:
            return False
        self._fall_back("view-refused", "The provider refused the view, so the request was sent as it came.")
        return True

    async def cure(self, error: bytes | Overflow) -> bool:
        """Whether `content` has changed in a way that may escape this error."""
        is_about_thinking = isinstance(error, bytes) and (is_binding_error(error) or _STRANDED_REASONING.search(error))
        is_curable = is_about_thinking or isinstance(error, Overflow) or read_overflow(error)
        if not is_curable or self._relay.shadow or self._tally.retries >= MOST_RETRIES:
            return False
        failed = self.content
        if rounds := self._rounds:
            await self._advance(partial(rounds.refit, error))
        if is_about_thinking:
            self.content = self._without_reasoning() if self.content == failed else self.content
            self._tally.notices["thinking-dropped"] = "The provider refused earlier thinking."
        return self.content != failed

    async def withdraw_recall(self, status: int, error: bytes) -> bool:
        """Whether `content` is now without our tool and our rounds, because they may be what was refused."""
        if not ((rounds := self._rounds) and rounds.may_have_caused(status, error)):
            return False
        await self._advance(rounds.withdraw)
        self._tally.notices["recall-withdrawn"] = "The provider refused the request, so it was sent without recall."
        return True

    async def observe(self, reply: Json) -> bool:
        """Note a round's usage. True if the server dropped part of the view, and `content` is now smaller."""
        try:
            usage = read_usage(reply)
        except (CtxfoldError, *MISSHAPEN):
            return False
        tally, opening = self._tally, self._opening
        tally.spent(reply, opening.window if opening else None)
        if opening and opening.awaits_sealed_summary:
            with suppress(CtxfoldError, TimeoutError):  # the client's summary then stays as it is
                await self._work(partial(opening.file_sealed_summary, reply))
        if overflow := self._server.truncation(tally.tokens, usage.input):
            tally.notices["truncated"] = f"The server read {usage.input} of about {tally.tokens} tokens."
            return await self.cure(overflow)
        is_as_fitted = self._rounds or tally.tokens == tally.history_tokens  # in the shadow, only before a fold
        if tally.fit and is_as_fitted:
            tally.store_usage = tally.fit.observe_in_memory(usage)
        if not self._relay.replies_first:
            await self._store_usage()
        return False

    async def _store_usage(self) -> None:
        job, self._tally.store_usage = self._tally.store_usage, None
        if job:
            with suppress(TimeoutError):
                await self._work(job)

    async def carry_on(self, reply: Json) -> None:
        await self._store_usage()
        if rounds := self._rounds:
            await self._advance(partial(rounds.carry_on, reply))

    async def conclude(self, reply: Json) -> None:
        """The client gets its reply whatever happens here. Its next request copes without the hidden rounds."""
        if rounds := self._rounds:
            try:
                await self._work(partial(rounds.conclude, reply))
            except (StoreError, TimeoutError) as error:
                self._tally.notices["store-failed"] = f"The hidden rounds were not stored. {error}"
            except MISSHAPEN:
                self._tally.notices["not-understood"] = "The upstream's reply has an unknown shape."
            self._tally.recalls = rounds.recalls

    async def _work(self, job: Callable[[], None]) -> None:
        await self._transport.work(job, self._relay.seconds_for(0))

    async def _advance(self, step: Callable[[], RecallRounds | None]) -> None:
        """Take a step that gives the rounds with a new fit, or None if they have none."""
        seconds = self._relay.seconds_for(len(self._request.content))
        try:
            if rounds := await self._transport.work(step, seconds, is_fit=True):
                self._take(rounds)
        except TimeoutError:
            self._fall_back("too-slow", f"Fitting took over {seconds:.0f} s. Is the store slow?", strict_status=503)
        except StoreError as error:
            self._fall_back("store-failed", str(error), strict_status=503)
        except FormatError as error:
            self._fall_back("not-understood", str(error))
        except CtxfoldError as error:
            if not self._relay.is_launched:
                raise Refusal(400, str(error)) from error
            self._fall_back("fit-failed", str(error))
        except Exception as error:
            log.exception("ctxfold could not fit this request.")
            self._fall_back("fit-failed", f"ctxfold failed with {type(error).__name__}.", strict_status=500)

    def _take(self, rounds: RecallRounds) -> None:
        fit, tally, restored = rounds.fit, self._tally, self._opening and self._opening.restored
        report = fit.report
        if self._body and not self._relay.shadow:
            fields = fit.request
            self._rounds = rounds
            self.content = self._request.content if fields == self._body.fields else self._body.changed_to(fields)
        self._on_fit(fit)
        tally.fit, tally.tokens, tally.recalls = fit, report.tokens, rounds.recalls
        tally.history_tokens = fit.tokens_without(restored.returned) + restored.summary_tokens if restored else 0
        tally.folds += report.folded
        if report.advice:
            tally.notices["thrashing"] = report.advice
        if report.over_budget:
            tally.notices["over-budget"] = str(BudgetError(report.budget, report.breakdown))

    def _fall_back(self, notice: Notice, detail: str, strict_status: int = 0) -> None:
        if strict_status and self._relay.strict:
            raise Refusal(strict_status, detail)
        self._rounds, self._opening, self.content = None, None, self._request.content
        self._tally.notices[notice] = detail
        self._tally.fit, self._tally.tokens, self._tally.history_tokens = None, 0, 0

    def _without_reasoning(self) -> bytes:
        """The last resort, when no stored state can say which thinking is still valid."""
        given = self._body if self.content is self._request.content else None  # which may have come packed
        with suppress(FormatError):
            request = self._format.unpack(given.fields if given else object_in(self.content) or {})
            before = [self._format.read(message) for message in request.messages]
            after = zip(before, self._format.without_reasoning(before), strict=True)
            messages = [old.raw if new is old else self._format.write(new) for old, new in after if new]
            return to_wire(self._format.pack(request, messages))
        return self.content
