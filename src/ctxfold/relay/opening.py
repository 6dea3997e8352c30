"""What becomes of a request before it is first sent. This can wait for the store."""

from __future__ import annotations

from collections.abc import Mapping

from ctxfold.context import Context
from ctxfold.messages import Json, Request
from ctxfold.relay.compaction import compaction_in
from ctxfold.relay.metrics import Tally
from ctxfold.relay.recall_rounds import RecallRounds, offers_recall
from ctxfold.relay.relay import Relay
from ctxfold.relay.restoring import Restored
from ctxfold.relay.routes import Route
from ctxfold.relay.servers import Server
from ctxfold.relay.sessions import Session, is_auxiliary, session_of
from ctxfold.tokens import count_tokens
from ctxfold.tokens.models import limits, prices

_SIDE_REQUEST = "It is over budget, but has no history to fold, and fits the model."


class Opening:
    """It gives `rounds` to send, or an `answer` of our own. With neither, the request goes out as it came."""

    def __init__(
        self, relay: Relay, route: Route, request: Request, headers: Mapping[str, str], server: Server
    ) -> None:
        self._relay, self._route, self._request, self._headers, self._server = relay, route, request, headers, server
        self._format, self._session = route.api.format, session_of(headers)
        self.model = route.model or request.model
        may_compact = bool(self._session or relay.serves_a_client) and not relay.shadow
        self.is_a_clients = may_compact and route.api.can_say(request.body)
        self.answer: str | None = None
        self.restored = Restored(request.messages)

    @property
    def window(self) -> int | None:
        known = limits(self.model) if self.model else None
        return self._relay.context.settings.window or self._server.window or (known and known.max_input)

    def rounds(self, tally: Tally) -> RecallRounds | None:
        relay, session, given = self._relay, self._session, self._request
        tally.prices = None if self._server.window else prices(self.model)  # the first look-up is slow
        tally.owner = relay.owners.of(session, tally.owner, self._format, given)
        context = self._context = relay.context_for(tally.owner, self._route, given, self._server)
        request = self._follow_compactions(context) if self.is_a_clients and given.messages else given
        if self.answer is not None or self._is_side_request(request, context, tally):
            return None
        recall = relay.recall and not relay.shadow and offers_recall(self._route, request)
        rounds = RecallRounds(relay, context, self._route.api, request, session, recall)
        if session and rounds.fit.report.folded:
            relay.owners.remember(session, tally.owner, self._format, given)
        if relay.is_launched and self._route.purpose == "reply":
            rounds.fit.keep()
            Session(context.archive, context.scope, session).remember(rounds.fit, even_unfolded=True)
        if self.is_a_clients and request.tools:
            relay.compactions.remember(context.scope, session, self._format, request.messages)
        return rounds

    @property
    def awaits_sealed_summary(self) -> bool:
        return self.is_a_clients and any(
            each.get("type") == "compaction_trigger" for each in self.restored.messages[-1:]
        )

    def file_sealed_summary(self, reply: Json) -> None:
        history, said = self.restored.messages[:-1], self._route.api.said(reply, {})
        self._relay.compactions.file_sealed(self._context, self._format, self.model, history, said)

    def _follow_compactions(self, context: Context) -> Request:
        compactions, request = self._relay.compactions, self._request
        asked = compaction_in(self._format, request)
        if not asked or asked.holds == "messages":
            self.restored = compactions.restorer.restored(context.scope, self._format, request.messages)
        if self.restored.messages is not request.messages:
            request = self._format.unpack(self._format.pack(request, list(self.restored.messages)))
        if asked and self._route.purpose == "reply":
            self.answer = compactions.answer(asked, context, self._session, self._format, self.model, request)
        return request

    def _is_side_request(self, request: Request, context: Context, tally: Tally) -> bool:
        """One message with no tools, such as a page to summarise. What was cut from it could not be recalled."""
        is_marked = is_auxiliary(self._headers)
        if self._relay.strict or (request.tools and not is_marked) or len(request.messages) > 2:
            return False
        if any(self._format.read(each).role in ("assistant", "tool") for each in request.messages):
            return False
        if not (window := self.window):
            return is_marked
        model = context.settings.model or self.model
        tokens = count_tokens(request.body, model=model, format=self._format.name)
        if tokens > window - request.max_output:
            return False
        if is_over := tokens > context.settings.budget_for(model, request.max_output):
            tally.notices["side-request"] = _SIDE_REQUEST
        return is_marked or is_over
