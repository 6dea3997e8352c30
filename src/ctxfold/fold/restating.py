"""What to say again after the provider has compacted the history by itself."""

from __future__ import annotations

from ctxfold.fold.required import repeated
from ctxfold.fold.sent import Sent
from ctxfold.fold.terms import Terms
from ctxfold.history import History
from ctxfold.state.notes import Notes

RESTATED_SHARE = 0.05  # of the budget, for the user's standing instructions


def restated(sent: Sent, history: History, compaction: int, terms: Terms) -> str:
    """What its summary may have lost: the pins and, if it compacts for us, the other anchors too."""
    if not terms.policy.by_provider:
        return sent.notes.update_since(Notes()) if sent.change_heads else ""
    said = repeated(history.entries, range(compaction, len(history.entries)), history.factory)
    room = int(RESTATED_SHARE * terms.budget)
    anchors = sent.notes.render(history.factory.counter.text, room, lambda position: position < compaction)
    return "\n\n".join([*(f"[The user said in #{entry.ref}]\n{entry.words}" for entry in said), anchors]).strip()
