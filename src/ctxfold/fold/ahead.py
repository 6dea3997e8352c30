"""Work for the next fold that can be done between two calls, while nobody waits for it."""

from __future__ import annotations

from ctxfold.fold.draft import Gap
from ctxfold.fold.sent import Sent
from ctxfold.fold.terms import Terms
from ctxfold.fold.thrift import SHORT_CONVERSATION
from ctxfold.history import History

BATCH = 2_000  # tokens


def read_ahead(sent: Sent, history: History, terms: Terms) -> None:
    """Only once a fold is in sight. It changes no view."""
    policy, scratch = terms.policy, terms.workspace.scratch
    is_in_sight = sent.tokens > min(SHORT_CONVERSATION, terms.room / 2) and not policy.by_provider
    if not (policy.read_ahead and is_in_sight) or 0 <= sent.tokens - scratch.get("read ahead", 0) < BATCH:
        return
    scratch["read ahead"] = sent.tokens
    entries, count = history.entries, history.factory.counter.text
    spans = (range(history.start, len(entries)),)
    policy.read_ahead(Gap(entries, spans, (), (), sent.notes, 0, count, None, scratch, terms.room, policy.keep_tools))
