"""A coding client's session outlasts its own compactions, which start a new history, and its login's tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctxfold.archive import Archive, Scope, decode
from ctxfold.conversation.fit import Fit
from ctxfold.conversation.stored_format import session_node, session_record
from ctxfold.formats import Format
from ctxfold.history import fingerprint
from ctxfold.messages import Json, Request
from ctxfold.relay.recent import Recent

OWNER_HEADER = "x-ctxfold-owner"
SESSION_HEADER = "x-ctxfold-session"  # from our extension for pi
MOST_SESSIONS = 4_096
SHORTEST_ID = 20  # a shorter one might be guessed, or be shared by many people
MOST_EARLIER = 26


def session_of(headers: Mapping[str, str]) -> str:
    """Only the random ids of known clients count. Subagents stay apart."""
    opencode = headers.get("x-session-id", "")
    name = headers.get("x-claude-code-session-id") or headers.get("thread-id") or headers.get(SESSION_HEADER)
    name = name or opencode * opencode.startswith("ses_")
    return f"{name}/{headers.get('x-claude-code-agent-id', '')}" if len(name) >= SHORTEST_ID else ""


def family_of(headers: Mapping[str, str]) -> str:
    """The id that a session shares with its subagents."""
    own = session_of(headers).partition("/")[0]
    return own and (headers.get("x-parent-session-id") or headers.get("session-id") or own)


def is_auxiliary(headers: Mapping[str, str]) -> bool:
    return headers.get("x-claude-code-request-class") == "auxiliary"


class Owners:
    """A session keeps its first owner under a new key, if it shows the whole history that was last folded."""

    def __init__(self) -> None:
        self._folded = Recent[str, tuple[str, int, bytes]](MOST_SESSIONS)  # the owner, the length and a digest
        self._proven = Recent[tuple[str, str], str](MOST_SESSIONS)

    def remember(self, session: str, owner: str, api: Format, request: Request) -> None:
        self._folded.put(session, (owner, len(request.messages), _digest(api, request.messages)))

    def of(self, session: str, given: str, api: Format, request: Request) -> str:
        if proven := self._proven.get((session, given)):
            return proven
        owner, length, digest = self._folded.get(session) or (given, 0, b"")
        is_by_key = owner.startswith("key-") and "/" not in owner  # a named owner must be able to erase by name
        if owner == given or not is_by_key or "/" in given or _digest(api, request.messages[:length]) != digest:
            return given
        self._proven.put((session, given), owner)
        return owner


def _digest(api: Format, messages: Sequence[Json]) -> bytes:
    return fingerprint(list(map(api.identity, messages)))


class Session(NamedTuple):
    archive: Archive
    scope: Scope
    name: str

    def remember(self, fit: Fit, even_unfolded: bool = False) -> None:
        if self.name and (even_unfolded or fit.report.folded):
            record = session_record(self.name, fit.format.name, fit.root, fit.tip)
            self.archive.commit(self.scope, records=[record], flush=False)

    def earlier(self, fit: Fit) -> list[list[Json]]:
        """Each other history of the session as far as its last fold, the oldest first."""
        records = self.archive.records(self.scope, [session_node(self.name, fit.format.name)]) if self.name else []
        folds = sorted((decode(record.value), record.tip) for record in records)
        tips = {root: tip for (_, root), tip in folds if root != fit.root.hex()}
        chains = [self.archive.chain(self.scope, tip) for tip in list(tips.values())[-MOST_EARLIER:]]
        return [[decode(link.message) for link in chain] for chain in chains if chain]
