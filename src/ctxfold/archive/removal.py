"""Deleting rows. Each function needs a transaction that is the only writer for its owner."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ctxfold.archive.driver import Session
from ctxfold.archive.model import split_ids


def drop_scope(session: Session, scope: bytes) -> None:
    for table in ("records", "heads", "links", "scopes"):
        session.run(f"DELETE FROM ctxfold_{table} WHERE scope = ?", scope)


def drop_owner(session: Session, owner: bytes) -> None:
    for (scope,) in session.run("SELECT scope FROM ctxfold_scopes WHERE owner = ?", owner):
        drop_scope(session, scope)
    for table in ("messages", "files"):
        session.run(f"DELETE FROM ctxfold_{table} WHERE owner = ?", owner)


def drop_idle(session: Session, scope: bytes, cutoff: float, only_proxies: bool) -> int:
    """Remove the scope's idle heads and what only they reach. Returns the number of heads."""
    idle = session.run(
        "DELETE FROM ctxfold_heads WHERE scope = ? AND updated < ? AND by_proxy >= ? RETURNING tip",
        *(scope, cutoff, int(only_proxies)),
    )
    found = session.run("SELECT name, updated FROM ctxfold_scopes WHERE scope = ?", scope)
    name, updated = found[0] if found else (b"", 0)
    if updated < cutoff and not only_proxies:
        drop_scope(session, scope)
        return len(idle)

    parents, unreached = _drop_unreached_links(session, scope)
    records = session.run("SELECT node, slot, tip, created, by_proxy FROM ctxfold_records WHERE scope = ?", scope)
    stale = [
        (scope, node, slot)
        for node, slot, tip, created, by_proxy in records
        if tip in unreached or (tip not in parents and created < cutoff and not name and by_proxy >= only_proxies)
    ]
    session.run_many("DELETE FROM ctxfold_records WHERE scope = ? AND node = ? AND slot = ?", stale)
    if len(stale) == len(records) and not session.run("SELECT 1 FROM ctxfold_heads WHERE scope = ? LIMIT 1", scope):
        drop_scope(session, scope)
    return len(idle)


def drop_branches(session: Session, scope: bytes, tips: Sequence[bytes], only_proxies: bool) -> None:
    """Remove these heads, with the links and records that only they reach. Their messages stay."""
    for tip in tips:
        session.run(
            "DELETE FROM ctxfold_heads WHERE scope = ? AND tip = ? AND by_proxy >= ?", scope, tip, int(only_proxies)
        )
    _, unreached = _drop_unreached_links(session, scope)
    records = session.run("SELECT node, slot, tip FROM ctxfold_records WHERE scope = ?", scope)
    stale = [(scope, node, slot) for node, slot, tip in records if tip in unreached]
    session.run_many("DELETE FROM ctxfold_records WHERE scope = ? AND node = ? AND slot = ?", stale)


def _drop_unreached_links(session: Session, scope: bytes) -> tuple[Collection[bytes], Collection[bytes]]:
    """Returns all the nodes that there were, and those that no head reached."""
    parents = dict(session.run("SELECT node, parent FROM ctxfold_links WHERE scope = ?", scope))
    unreached = dict(parents)
    for (node,) in session.run("SELECT tip FROM ctxfold_heads WHERE scope = ?", scope):
        while node in unreached:
            node = unreached.pop(node)
    session.run_many("DELETE FROM ctxfold_links WHERE scope = ? AND node = ?", [(scope, node) for node in unreached])
    return parents, unreached


def drop_unused_messages(session: Session, owner: bytes) -> None:
    unused = {message for (message,) in session.run("SELECT id FROM ctxfold_messages WHERE owner = ?", owner)}
    for column, table in (("message", "links"), ("system_ids", "heads")):
        uses = f"SELECT {column} FROM ctxfold_{table} JOIN ctxfold_scopes USING (scope) WHERE owner = ?"
        for (ids,) in session.run(uses, owner):
            unused.difference_update(split_ids(ids))
    session.run_many("DELETE FROM ctxfold_messages WHERE owner = ? AND id = ?", [(owner, each) for each in unused])
