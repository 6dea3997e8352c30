"""Where the originals are kept, with every decision that must be replayed."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ctxfold.archive.model import Head, Link, MissingParent, Record, Scope, decode, encode
from ctxfold.archive.sqlite import SqliteFile, SqliteMemory
from ctxfold.archive.store import Archive
from ctxfold.errors import StoreError, missing_extra

__all__ = ["Archive", "Head", "Link", "MissingParent", "Record", "Scope", "decode", "encode", "open_archive"]

# Taken for a path, this would put a password in a file's name, and the conversations where no replica sees them.
_MEANT_FOR_A_SERVER = re.compile(r"://|^postgres(ql)?:|(^| )(host|dbname|password)=")


def open_archive(store: str | os.PathLike[str] | None = None, *, read_only: bool = False) -> Archive:
    """`store` is a path, ":memory:", a postgresql:// URL, or None for a file in the user's data folder.

    A caller that is `read_only` can open a file that it may not write.
    """
    if store == ":memory:":
        return Archive(SqliteMemory())
    if store is None:
        return Archive(SqliteFile(_data_folder() / "archive.db", read_only))
    if isinstance(store, str) and store.startswith(("postgresql://", "postgres://")):
        return _on_postgres(store)
    if not isinstance(store, str | os.PathLike) or _MEANT_FOR_A_SERVER.search(str(store)):
        raise StoreError('`store` must be a plain path, ":memory:" or a postgresql:// URL.')
    return Archive(SqliteFile(Path(store), read_only))


def _on_postgres(url: str) -> Archive:
    try:
        from ctxfold.archive.postgres import Postgres
    except ImportError as error:
        raise StoreError(missing_extra("A PostgreSQL store", "postgres")) from error
    return Archive(Postgres(url))


def _data_folder() -> Path:
    if home := os.environ.get("CTXFOLD_HOME"):
        return Path(home)
    from platformdirs import user_data_path

    return user_data_path("ctxfold", appauthor=False)
