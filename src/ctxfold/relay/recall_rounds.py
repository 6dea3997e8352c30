"""One request of the client's, through all the rounds that it takes. Every method here can wait for the store."""

from __future__ import annotations

import re
from typing import Self

from ctxfold.context import Context
from ctxfold.conversation.fit import Fit
from ctxfold.conversation.recall import RECALL
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import as_object
from ctxfold.messages import Json, Message, Part, Request
from ctxfold.relay.hidden import HiddenReply, HiddenRounds, tagged
from ctxfold.relay.linked import LinkedReplies
from ctxfold.relay.relay import Relay
from ctxfold.relay.routes import Route
from ctxfold.relay.sessions import Session

MOST_RECALL_ROUNDS = 5
LAST_RECALL = "\n\n[No more can be recalled for this reply. Go on with what you have.]"

_ABOUT_TOOLS = re.compile(rb"\b(tools|functions|strict|schema)\b|function.?decl|tool.?(config|spec)|ctxfold_", re.I)
_REFUSED = (400, 413, 422)


def offers_recall(route: Route, request: Request) -> bool:
    api, names = route.api, route.api.tool_names(request)
    is_possible = route.purpose != "blind" and not request.on_server and api.can_recall(request.body)
    # A server that is sent more than the API's limit has no such limit.
    return is_possible and len(names) not in (0, api.most_tools) and RECALL.name not in names


class RecallRounds:
    fit: Fit

    def __init__(
        self, relay: Relay, context: Context, api: Replies, request: Request, session: str, recall: bool
    ) -> None:
        self._context, self._api, self._stretch = context, api, not relay.strict
        self._session = Session(context.archive, context.scope, session)
        self._linked = LinkedReplies(context.archive, context.scope, api)
        self._given = self._body = self._linked.restored(request)
        self._replies: list[Json] = []
        self._truth = HiddenReply([], [])
        self.offers_recall = recall
        self.shows_last_only = recall and api.wants_one_text(request.body)
        self.recalls = 0
        if recall:
            self._hidden = HiddenRounds(context.archive, context.scope, api, request, relay.memo)
            self._body = request.body | {api.format.list_field: self._hidden.restored()}
        self._fit()
        self._session.remember(self.fit)

    @property
    def may_continue(self) -> bool:
        return self.offers_recall and len(self._replies) < MOST_RECALL_ROUNDS

    def refit(self, error: object) -> Self | None:
        if not (fit := self.fit.refit(error)):
            return None
        self.fit = fit
        return self

    def may_have_caused(self, status: int, error: bytes) -> bool:
        """Whether the provider might take this request without our tool and our rounds."""
        if not (self.offers_recall and status in _REFUSED):
            return False
        return bool(self._replies or self._hidden.has_restored or _ABOUT_TOOLS.search(error))

    def withdraw(self) -> Self:
        """Fit the request as the client gave it."""
        self.offers_recall, self._body, self._truth = False, self._given, HiddenReply([], [])
        self._fit()
        return self

    def carry_on(self, reply: Json) -> Self:
        """Answer a round that has only recalls, and fit the history for the next."""
        self._add(reply, is_hidden=True)
        self._body = self._api.following(self._body, reply)
        self._fit()
        return self

    def conclude(self, reply: Json) -> None:
        """Store what the client will not see, so that its next request can be made whole."""
        if not self.offers_recall:
            return
        rounds = [reply] if self.shows_last_only else [*self._replies, reply]
        shown = self._api.said(self._api.merged(rounds, RECALL.name), self._body)
        owed = self._add(reply, is_hidden=False)
        self._hidden.remember(shown, self._truth, self.fit.tip)
        self._linked.remember(self._body, self._replies, owed, self.fit.tip)

    def _fit(self) -> None:
        body, field = self._body, self._api.format.list_field
        if self._truth.messages:
            body = body | {field: [*body[field], *self._truth.messages]}
        # Taking the tool away costs the cache, so the model is asked to stop first. Forbidding calls would not do:
        # that would forbid the client's too.
        body = self._api.offering(body, RECALL) if self.may_continue else body
        self.fit = self._context.prepare(body, stretch=self._stretch)

    def _add(self, reply: Json, is_hidden: bool) -> list[Json]:
        """Returns the messages that answer its recalls."""
        format = self._api.format
        said = [(raw, format.read(raw).only("call")) for raw in self._api.said(reply, self._body)]
        for raw, calls in said:
            is_ours = any(call.name == RECALL.name for call in calls) if format.parts_are_items else is_hidden
            self._truth.messages.append(tagged(raw) if is_ours else raw)
        self._replies.append(reply)
        answers = {
            position: self._answer(call, is_hidden)
            for position, call in enumerate(call for _, calls in said for call in calls)
            if call.name == RECALL.name
        }
        self.recalls += len(answers)
        groups = [tuple(answers.values())] if format.results_share_a_message else [(one,) for one in answers.values()]
        results = [format.write(Message("tool", parts)) for parts in groups if parts]
        if is_hidden or not format.results_share_a_message:
            self._truth.messages.extend(map(tagged, results))
        elif results:
            self._truth.owed.extend(zip(answers, results[0][self._api.blocks_field], strict=True))
        return results

    def _answer(self, call: Part, is_hidden: bool) -> Part:
        text = self.fit.recall_with(self._session.earlier(self.fit), as_object(call.text))
        must_stop = is_hidden and len(self._replies) >= MOST_RECALL_ROUNDS - 1
        return self._api.format.answer(call, text + LAST_RECALL * must_stop)
