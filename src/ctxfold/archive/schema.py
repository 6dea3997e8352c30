"""The tables, as a list of migrations. Add to the list; never edit what a release has shipped."""

from __future__ import annotations

import re
from collections.abc import Callable

from ctxfold.archive.driver import Session
from ctxfold.errors import StoreError


def _mark_what_proxies_stored(session: Session) -> None:
    """Schema 1 does not say who wrote a row, but only a proxy names an owner by the digest of a key."""
    scopes = session.run("SELECT scope, owner_name FROM ctxfold_scopes WHERE length(name) = 0")
    theirs = [(scope,) for scope, owner in scopes if re.match(rb"key-[0-9a-f]{32}(/|\Z)", owner)]
    for table in ("heads", "records"):
        session.run(f"ALTER TABLE ctxfold_{table} ADD COLUMN by_proxy INTEGER NOT NULL DEFAULT 0")
        session.run_many(f"UPDATE ctxfold_{table} SET by_proxy = 1 WHERE scope = ?", theirs)


# `owner`, `scope` and `id` are digests. SQLite accepts PostgreSQL's names for types.
MIGRATIONS: list[str | Callable[[Session], None]] = [
    """
    CREATE TABLE ctxfold_scopes (
        scope BYTEA PRIMARY KEY, owner BYTEA NOT NULL, owner_name BYTEA NOT NULL, name BYTEA NOT NULL,
        updated DOUBLE PRECISION NOT NULL);
    CREATE INDEX ctxfold_scopes_by_owner ON ctxfold_scopes (owner);
    CREATE TABLE ctxfold_messages (
        owner BYTEA NOT NULL, id BYTEA NOT NULL, body BYTEA NOT NULL,
        PRIMARY KEY (owner, id));
    CREATE TABLE ctxfold_links (
        scope BYTEA NOT NULL, node BYTEA NOT NULL, parent BYTEA NOT NULL, message BYTEA NOT NULL,
        PRIMARY KEY (scope, node));
    CREATE TABLE ctxfold_heads (
        scope BYTEA NOT NULL, tip BYTEA NOT NULL, length INTEGER NOT NULL, format TEXT NOT NULL,
        system_ids BYTEA NOT NULL, updated DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (scope, tip));
    CREATE TABLE ctxfold_records (
        scope BYTEA NOT NULL, node BYTEA NOT NULL, slot BYTEA NOT NULL, tip BYTEA NOT NULL,
        created DOUBLE PRECISION NOT NULL, value BYTEA NOT NULL,
        PRIMARY KEY (scope, node, slot));
    CREATE TABLE ctxfold_files (
        owner BYTEA NOT NULL, id BYTEA NOT NULL, path BYTEA NOT NULL, body BYTEA NOT NULL,
        PRIMARY KEY (owner, id))
    """,
    _mark_what_proxies_stored,
]

VERSION_TABLE = "ctxfold_migrations"


def pending(session: Session, name: str) -> range:
    """The migrations that a store with a version table still lacks."""
    [(applied,)] = session.run(f"SELECT count(*) FROM {VERSION_TABLE}")
    if applied > len(MIGRATIONS):
        raise StoreError(
            f"The store {name} was written by a newer ctxfold (schema {applied}; this one knows {len(MIGRATIONS)}). "
            "Upgrade ctxfold, or choose another store."
        )
    return range(applied, len(MIGRATIONS))


def migrate(session: Session, name: str) -> None:
    """Call this inside a transaction that shuts out other migrators."""
    session.run(f"CREATE TABLE IF NOT EXISTS {VERSION_TABLE} (version INTEGER PRIMARY KEY)")
    for index in pending(session, name):
        if callable(migration := MIGRATIONS[index]):
            migration(session)
        else:
            for statement in migration.split(";"):
                session.run(statement)
        session.run(f"INSERT INTO {VERSION_TABLE} VALUES (?)", index + 1)
