"""Where the originals are kept, with every decision that must be replayed."""

from __future__ import annotations

import os
from pathlib import Path

from ctxfold.archive.model import Head, Link, MissingParent, Record, Scope, decode, encode
from ctxfold.archive.sqlite import SqliteFile, SqliteMemory
from ctxfold.archive.store import Archive
from ctxfold.errors import StoreError

__all__ = ["Archive", "Head", "Link", "MissingParent", "Record", "Scope", "decode", "encode", "open_archive"]


def open_archive(store: str | os.PathLike[str] | None = None) -> Archive:
    """`store` is a path, ":memory:", a postgresql:// URL, or None for a file in the user's data folder."""
    if store == ":memory:":
        return Archive(SqliteMemory())
    if store is None:
        return Archive(SqliteFile(_data_folder() / "archive.db"))
    if not isinstance(store, str | os.PathLike):
        raise StoreError(f'`store` must be a path, ":memory:" or a postgresql:// URL, not {type(store).__name__}.')
    if not isinstance(store, str) or "://" not in store:
        return Archive(SqliteFile(Path(store)))
    if not store.startswith(("postgresql://", "postgres://")):
        raise StoreError("The only kind of URL that `store` takes is postgresql://. For SQLite, give a plain path.")
    try:
        from ctxfold.archive.postgres import Postgres
    except ImportError as error:
        raise StoreError("A PostgreSQL store needs an extra: pip install 'ctxfold[postgres]'") from error
    return Archive(Postgres(store))


def _data_folder() -> Path:
    if home := os.environ.get("CTXFOLD_HOME"):
        return Path(home)
    from platformdirs import user_data_path

    return user_data_path("ctxfold", appauthor=False)
