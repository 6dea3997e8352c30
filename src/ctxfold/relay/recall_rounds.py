"""One request of the client's, through all the rounds that it takes. Every method here can wait for the store."""

from __future__ import annotations

from typing import Self

from ctxfold.context import Context
from ctxfold.conversation.recall import RECALL
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import as_object
from ctxfold.messages import Json, Message, Request
from ctxfold.relay.hidden import HiddenReply, HiddenRounds, tagged
from ctxfold.relay.routes import Route
from ctxfold.relay.sessions import Session

MOST_RECALL_ROUNDS = 4


def offers_recall(route: Route, request: Request) -> bool:
    names = route.api.tool_names(request)
    is_possible = route.purpose != "blind" and not request.on_server and route.api.can_recall(request.body)
    return is_possible and bool(names) and RECALL.name not in names


class RecallRounds:
    def __init__(
        self, context: Context, api: Replies, request: Request, session: str, *, recall: bool, stretch: bool
    ) -> None:
        self._context, self._api, self._stretch = context, api, stretch
        self._body, self._session = request.body, Session(context.archive, context.scope, session)
        self._replies: list[Json] = []
        self._truth = HiddenReply([], [])
        self.offers_recall = recall
        self.recalls = 0
        if recall:
            self._hidden = HiddenRounds(context.archive, context.scope, api, request)
            self._body = api.offering(request.body | {api.format.list_field: self._hidden.restored()}, RECALL)
        self.fit = context.prepare(self._body, stretch=stretch)
        self._session.remember(self.fit)

    @property
    def may_continue(self) -> bool:
        return len(self._replies) < MOST_RECALL_ROUNDS

    def refit(self, error: object) -> Self | None:
        if not (fit := self.fit.refit(error)):
            return None
        self.fit = fit
        return self

    def carry_on(self, reply: Json) -> Self:
        """Answer a round that has only recalls, and fit the history for the next."""
        self._add(reply, is_hidden=True)
        field = self._api.format.list_field
        body = self._body | {field: [*self._body[field], *self._truth.messages]}
        # The tools stay as they are, for the cache's sake and the signatures'.
        body = body if self.may_continue else self._api.forbidding_calls(body)
        self.fit = self._context.prepare(body, stretch=self._stretch)
        return self

    def conclude(self, reply: Json) -> None:
        """Store what the client will not see, so that its next request can be made whole."""
        shown = self._api.said(self._api.merged([*self._replies, reply], RECALL.name), self._body)
        self._add(reply, is_hidden=False)
        self._hidden.remember(shown, self._truth, self.fit.tip)

    def _add(self, reply: Json, is_hidden: bool) -> None:
        format = self._api.format
        said = [(raw, format.read(raw).only("call")) for raw in self._api.said(reply, self._body)]
        for raw, calls in said:
            is_ours = any(call.name == RECALL.name for call in calls) if format.parts_are_items else is_hidden
            self._truth.messages.append(tagged(raw) if is_ours else raw)
        answers = {
            position: format.answer(call, self.fit.recall_with(self._session.earlier(self.fit), as_object(call.text)))
            for position, call in enumerate(call for _, calls in said for call in calls)
            if call.name == RECALL.name
        }
        if not format.results_share_a_message:
            self._truth.messages.extend(tagged(format.write(Message("tool", (part,)))) for part in answers.values())
        elif answers:
            results = format.write(Message("tool", tuple(answers.values())))
            if is_hidden:
                self._truth.messages.append(tagged(results))
            else:
                self._truth.owed.extend(zip(answers, results[self._api.blocks_field], strict=True))
        self._replies.append(reply)
        self.recalls += len(answers)
