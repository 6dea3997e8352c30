"""Hidden rounds in a history that the provider holds, where the next request names only the last reply.

A stream shows its first round's id, and the provider waits for the results of our calls beside the client's.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxfold.archive import Archive, Record, Scope, decode
from ctxfold.conversation.stored_format import hidden_slot, hidden_value
from ctxfold.formats.replies import Replies
from ctxfold.history import fingerprint
from ctxfold.messages import Json, Request


class LinkedReplies(NamedTuple):
    archive: Archive
    scope: Scope
    api: Replies

    def remember(self, body: Json, rounds: Sequence[Json], owed: Sequence[Json], tip: bytes) -> None:
        if self.api.link_field and body.get("store") is not False:
            value = hidden_value([{self.api.link_field: rounds[-1]["id"]}, *owed], [])
            nodes = {_node(each["id"]) for each in (rounds[0], rounds[-1])}
            self.archive.commit(self.scope, records=[Record(node, hidden_slot(0, node), value, tip) for node in nodes])

    def restored(self, request: Request) -> Json:
        """The body, going on from the round that truly came last."""
        id = request.body.get(self.api.link_field)
        if not (records := self.archive.records(self.scope, [_node(id)]) if id else []):
            return request.body
        (link, *owed), _ = decode(records[0].value)
        return {**request.body, **link, self.api.format.list_field: [*owed, *request.messages]}


def _node(id: object) -> bytes:
    return fingerprint(["reply", id])
