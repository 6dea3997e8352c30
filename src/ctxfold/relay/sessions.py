"""A client that compacts starts a new history. Its session's id leads back to the ones that ctxfold had folded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ctxfold.archive import Archive, Scope, decode
from ctxfold.conversation.fit import Fit
from ctxfold.conversation.stored_format import session_node, session_record
from ctxfold.messages import Json

SHORTEST_ID = 20  # a shorter one might be guessed, or be shared by many people
MOST_EARLIER = 26


def session_of(headers: Mapping[str, str]) -> str:
    """Only the random ids of known clients count: Claude Code's, Codex's and opencode's. Subagents stay apart."""
    opencode = headers.get("x-session-id", "")
    name = headers.get("x-claude-code-session-id") or headers.get("thread-id") or opencode * opencode.startswith("ses_")
    return f"{name}/{headers.get('x-claude-code-agent-id', '')}" if len(name) >= SHORTEST_ID else ""


class Session(NamedTuple):
    archive: Archive
    scope: Scope
    name: str

    def remember(self, fit: Fit) -> None:
        if self.name and fit.report.folded:
            record = session_record(self.name, fit.format.name, fit.root, fit.tip)
            self.archive.commit(self.scope, records=[record])

    def earlier(self, fit: Fit) -> list[list[Json]]:
        """Each other history of the session as far as its last fold, the oldest first."""
        records = self.archive.records(self.scope, [session_node(self.name, fit.format.name)]) if self.name else []
        folds = sorted((decode(record.value), record.tip) for record in records)
        tips = {root: tip for (_, root), tip in folds if root != fit.root.hex()}
        chains = [self.archive.chain(self.scope, tip) for tip in list(tips.values())[-MOST_EARLIER:]]
        return [[decode(link.message) for link in chain] for chain in chains if chain]
