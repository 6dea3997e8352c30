"""The archive's logic and SQL, the same for every database."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from ctxfold.archive import removal
from ctxfold.archive.driver import Driver, Row, Session
from ctxfold.archive.model import (
    Head,
    Link,
    MissingParent,
    Record,
    Scope,
    decode,
    digest,
    id_of,
    scope_id,
    split_ids,
    to_bytes,
    to_text,
)
from ctxfold.errors import StoreError
from ctxfold.messages import Json

_BATCH = 500  # keys in one statement

# Subqueries, unlike joins, are looked up by key whatever the planner believes about the tables' sizes.
_CHAIN = """
    WITH RECURSIVE up (node) AS (
        SELECT ?
        UNION SELECT (SELECT parent FROM ctxfold_links WHERE scope = ? AND node = up.node) FROM up),
    found AS (
        SELECT node,
            (SELECT parent FROM ctxfold_links WHERE scope = ? AND node = up.node) AS parent,
            (SELECT message FROM ctxfold_links WHERE scope = ? AND node = up.node) AS message
        FROM up)
    SELECT node, parent, message, (SELECT body FROM ctxfold_messages WHERE owner = ? AND id = found.message)
    FROM found WHERE message IS NOT NULL"""

_WITH_IDLE_ROWS = """
    SELECT owner, scope FROM ctxfold_scopes AS s WHERE updated < ? AND ? = 0
    OR EXISTS (SELECT 1 FROM ctxfold_heads WHERE scope = s.scope AND updated < ? AND by_proxy >= ?)
    OR length(name) = 0 AND EXISTS (
        SELECT 1 FROM ctxfold_records AS r WHERE scope = s.scope AND created < ? AND by_proxy >= ?
        AND NOT EXISTS (SELECT 1 FROM ctxfold_links WHERE scope = s.scope AND node = r.tip))"""

# A branch that a program has stored too is never the proxy's to remove.
_PUT_HEAD = """
    INSERT INTO ctxfold_heads VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (scope, tip) DO UPDATE SET
        length = excluded.length, format = excluded.format, system_ids = excluded.system_ids,
        updated = excluded.updated, by_proxy = ctxfold_heads.by_proxy * excluded.by_proxy"""


class Archive:
    """Safe to share between threads, and across a fork. Every failure is a `StoreError`."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.is_proxys = False  # a proxy's commits are marked, so that its retention removes nothing else
        self.on_expiry: Callable[[float, str | None], None] | None = None  # given a monotonic cutoff, and the owner
        self._expired_before = -math.inf

    @property
    def name(self) -> str:
        """Where it is, without any password."""
        return self._driver.name

    @property
    def exists(self) -> bool:
        """False until the first commit, by any process, creates the file."""
        return self._driver.exists

    def is_intact_since(self, committed_at: float) -> bool:
        """False if what was committed at that monotonic time may have expired, or gone with a deleted file."""
        return self.exists and committed_at >= max(self._driver.lost_at, self._expired_before)

    def commit(
        self,
        scope: Scope,
        links: Sequence[Link] = (),
        head: Head | None = None,
        records: Sequence[Record] = (),
        flush: bool = True,
    ) -> list[bytes]:
        """Store all of it or none. Returns the stored value of each record, which is the first one ever written.

        `links` are consecutive, and `head` takes the place of the head that they extend. What no view depends on
        needs no `flush`, which waits for the disk.
        """
        owner, place, by_proxy = id_of(scope.owner), scope_id(scope), int(self.is_proxys)
        with self._driver.writing(owner, place, flush=flush) as session:
            now = time.time()
            new = _new_links(session, place, links, base=links[0].parent if links else head.tip if head else b"")
            session.run(
                "INSERT INTO ctxfold_scopes VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT (scope) DO UPDATE SET updated = excluded.updated",
                *(place, owner, to_bytes(scope.owner), to_bytes(scope.conversation), now),
            )
            ids = _put_messages(session, owner, [link.message for link in new] + list(head.system if head else ()))
            rows = [(place, link.key, link.parent, message) for link, message in zip(new, ids, strict=False)]
            session.run_many("INSERT INTO ctxfold_links VALUES (?, ?, ?, ?)", rows)
            if head:
                if new:
                    extended = "DELETE FROM ctxfold_heads WHERE scope = ? AND tip = ? AND by_proxy >= ?"
                    session.run(extended, place, new[0].parent, by_proxy)
                system = b"".join(ids[len(new) :])
                session.run(_PUT_HEAD, place, head.tip, head.length, head.format, system, now, by_proxy)
            return [_put_record(session, place, record, now, by_proxy) for record in records]

    def records(self, scope: Scope, nodes: Iterable[bytes]) -> list[Record]:
        """The records on these nodes, in the nodes' order and then by slot."""
        if not self.exists:
            return []
        order = {node: index for index, node in enumerate(nodes)}
        with self._driver.reading() as session:
            query = "SELECT node, slot, value, tip FROM ctxfold_records WHERE scope = ? AND node"
            rows = _among(session, query, scope_id(scope), order)
        rows.sort(key=lambda row: (order[row[0]], row[1]))
        return [Record(node, to_text(slot), value, tip) for node, slot, value, tip in rows]

    def chain(self, scope: Scope, tip: bytes) -> list[Link]:
        """The links from the root to `tip`, or none if it is not stored."""
        place = scope_id(scope)
        rows = self._read(_CHAIN, tip, place, place, place, id_of(scope.owner))
        links = {node: Link(node, parent, self._checked(body, id)) for node, parent, id, body in rows}
        chain = []
        while link := links.pop(tip, None):
            chain.append(link)
            tip = link.parent
        if chain and tip:
            raise self._damaged()
        return chain[::-1]

    def heads(self, owner: str | None = None, conversation: str | None = None, limit: int = 2**62) -> list[Head]:
        """The newest first. None stands for any."""
        where, parameters = _matching(owner, conversation)
        rows = self._read(
            "SELECT owner_name, name, tip, length, format, system_ids, h.updated"
            f" FROM ctxfold_heads AS h JOIN ctxfold_scopes USING (scope) {where} ORDER BY h.updated DESC, length DESC"
            " LIMIT ?",
            *parameters,
            limit,
        )
        prompts: dict[tuple[bytes, bytes], tuple[bytes, ...]] = {}
        heads = []
        for who, name, tip, length, format_name, ids, updated in rows:
            if (who, ids) not in prompts:
                prompts[who, ids] = self._messages(digest(who), split_ids(ids))
            scope = Scope(to_text(who), to_text(name))
            heads.append(Head(scope, tip, length, format_name, prompts[who, ids], updated))
        return heads

    def history(self, head: Head) -> list[Json]:
        """The original messages. There are none once the branch is forgotten."""
        links = self.chain(head.scope, head.tip)
        if head.tip and not links:
            return []
        if links and len(head.system) + len(links) != head.length:
            raise self._damaged()
        return [decode(message) for message in (*head.system, *(link.message for link in links))]

    def files(self, owner: str) -> dict[str, str]:
        """The owner's memory files, by path. They belong to no conversation, and never expire."""
        if not self.exists:
            return {}
        with self._driver.reading() as session:
            return _files(session, id_of(owner))

    @contextmanager
    def editing_files(self, owner: str) -> Iterator[dict[str, str]]:
        """`files`, to be changed in place. The changes are one transaction."""
        who = id_of(owner)
        with self._driver.writing(who, scope=who) as session:
            before = _files(session, who)
            after = dict(before)
            yield after
            gone = [(who, id_of(path)) for path, _ in before.items() - after.items()]
            session.run_many("DELETE FROM ctxfold_files WHERE owner = ? AND id = ?", gone)
            new = [(who, id_of(path), to_bytes(path), to_bytes(text)) for path, text in after.items() - before.items()]
            session.run_many("INSERT INTO ctxfold_files VALUES (?, ?, ?, ?)", new)

    def export(self, owner: str, conversation: str | None = None) -> Json:
        """What is stored for an owner, or for one of their conversations, as plain JSON values."""
        where, parameters = _matching(owner, conversation)
        query = f"SELECT name, node, slot, value FROM ctxfold_records JOIN ctxfold_scopes USING (scope) {where}"
        return {
            "owner": owner,
            "conversations": [
                {
                    "conversation": head.scope.conversation,
                    "id": head.tip.hex(),
                    "format": head.format,
                    "updated": head.updated,
                    "messages": self.history(head),
                }
                for head in self.heads(owner, conversation)
            ],
            "records": [
                {"conversation": to_text(name), "node": node.hex(), "slot": to_text(slot), "value": _readable(value)}
                for name, node, slot, value in self._read(f"{query} ORDER BY created, slot", *parameters)
            ],
            "memory": self.files(owner) if conversation is None else {},
        }

    def forget(self, owner: str, conversation: str | None = None) -> None:
        """Erase all that an owner has, or one conversation but for the messages that their others share."""
        if self.holds(owner, conversation):
            with self._driver.writing(id_of(owner)) as session:
                self._driver.note_deletion(session)
                if conversation is None:
                    removal.drop_owner(session, id_of(owner))
                else:
                    removal.drop_scope(session, scope_id(Scope(owner, conversation)))
                    removal.drop_unused_messages(session, id_of(owner))
        if self.exists:
            self._driver.scrub()

    def holds(self, owner: str, conversation: str | None = None) -> bool:
        """Whether anything is stored for an owner, or for one of their conversations."""
        where, parameters = _matching(owner, conversation)
        tables = ("scopes", "files") if conversation is None else ("scopes",)
        return any(self._read(f"SELECT 1 FROM ctxfold_{table} {where} LIMIT 1", *parameters) for table in tables)

    def expire(self, idle_seconds: float, owner: str | None = None) -> int:
        """Erase the heads idle for that long, of one owner or of all, and what only they reach. Returns how many."""
        cutoff = time.time() - idle_seconds
        scopes: dict[bytes, list[bytes]] = {}
        for who, scope in self._read(_WITH_IDLE_ROWS, *(cutoff, int(self.is_proxys)) * 3):
            if owner is None or who == id_of(owner):
                scopes.setdefault(who, []).append(scope)
        removed, before = 0, time.monotonic() - idle_seconds
        self._expired_before = max(self._expired_before, before)
        if self.on_expiry:
            self.on_expiry(before, owner)
        for who, places in scopes.items():
            with self._driver.writing(who) as session:
                self._driver.note_deletion(session)
                removed += sum(removal.drop_idle(session, place, cutoff, self.is_proxys) for place in places)
                removal.drop_unused_messages(session, who)
        if self.exists:
            self._driver.scrub()
        return removed

    def drop_branches(self, scope: Scope, tips: Sequence[bytes]) -> None:
        """Free the rows of branches whose messages other branches hold too."""
        with self._driver.writing(id_of(scope.owner), scope_id(scope)) as session:
            removal.drop_branches(session, scope_id(scope), tips, self.is_proxys)

    def ping(self) -> None:
        """Raise `StoreError` unless the store answers."""
        self._read("SELECT 1 FROM ctxfold_scopes LIMIT 1")

    def close(self) -> None:
        self._driver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, sql: str, *parameters: Any) -> list[Row]:
        if not self.exists:
            return []
        with self._driver.reading() as session:
            return session.run(sql, *parameters)

    def _messages(self, owner: bytes, ids: Sequence[bytes]) -> tuple[bytes, ...]:
        """One that is missing was erased a moment ago, or else `history` will find the branch too short."""
        query = "SELECT body FROM ctxfold_messages WHERE owner = ? AND id = ?"
        return tuple(self._checked(body, id) for id in ids for (body,) in self._read(query, owner, id))

    def _checked(self, body: bytes | None, id: bytes) -> bytes:
        if not isinstance(body, bytes) or digest(body) != id:
            raise self._damaged()
        return body

    def _damaged(self) -> StoreError:
        return StoreError(f"The store {self.name} is damaged: a message is missing, or is not as it was written.")


def _among(session: Session, query: str, group: bytes, keys: Iterable[bytes]) -> list[Row]:
    """Run a query that ends with a column's name, for the rows where that column is one of `keys`."""
    keys, rows = list(keys), []
    for start in range(0, len(keys), _BATCH):
        batch = keys[start : start + _BATCH]
        rows += session.run(f"{query} IN ({','.join('?' * len(batch))})", group, *batch)
    return rows


def _matching(owner: str | None, conversation: str | None) -> tuple[str, list[bytes]]:
    if owner is None:
        return ("", []) if conversation is None else ("WHERE name = ?", [to_bytes(conversation)])
    if conversation is None:
        return "WHERE owner = ?", [id_of(owner)]
    return "WHERE scope = ?", [scope_id(Scope(owner, conversation))]


def _new_links(session: Session, scope: bytes, links: Sequence[Link], base: bytes) -> list[Link]:
    query = "SELECT node FROM ctxfold_links WHERE scope = ? AND node"
    stored = {node for (node,) in _among(session, query, scope, [base, *(link.key for link in links)])}
    if base and base not in stored:
        raise MissingParent("The start of this conversation is no longer in the store: it was forgotten, or expired.")
    return [link for link in links if link.key not in stored]


def _put_messages(session: Session, owner: bytes, messages: Sequence[bytes]) -> list[bytes]:
    ids = [digest(message) for message in messages]
    # In one order, so that two conversations which share messages cannot deadlock.
    rows = [(owner, *pair) for pair in sorted(dict(zip(ids, messages, strict=True)).items())]
    session.run_many("INSERT INTO ctxfold_messages VALUES (?, ?, ?) ON CONFLICT DO NOTHING", rows)
    return ids


def _put_record(session: Session, scope: bytes, record: Record, now: float, by_proxy: int) -> bytes:
    key = (scope, record.node, to_bytes(record.slot))
    insert = "INSERT INTO ctxfold_records VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
    if session.run(insert, *key, record.tip, now, record.value, by_proxy):
        return record.value
    [(winner,)] = session.run("SELECT value FROM ctxfold_records WHERE scope = ? AND node = ? AND slot = ?", *key)
    return bytes(winner)


def _files(session: Session, owner: bytes) -> dict[str, str]:
    rows = session.run("SELECT path, body FROM ctxfold_files WHERE owner = ? ORDER BY path", owner)
    return {to_text(path): to_text(body) for path, body in rows}


def _readable(value: bytes) -> Any:
    try:
        return decode(value)
    except StoreError:
        return {"hex": value.hex()}
