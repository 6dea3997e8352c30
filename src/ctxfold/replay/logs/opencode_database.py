"""opencode's SQLite database, as the records that `opencode export` writes. Nothing is written to it."""

from __future__ import annotations

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import parsed
from ctxfold.messages import Json

_SIGNATURE = b"SQLite format 3\0"
_SESSIONS = "SELECT id, title, revert, time_created FROM session ORDER BY time_created, id"
# One statement sees one moment, and in WAL mode it holds up no writer.
_PARTS = """
    SELECT message.id, message.data, part.data FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id"""


def is_database(path: str | os.PathLike[str]) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):  # what is read from a pipe is gone
            with open(path, "rb") as file:
                return file.read(len(_SIGNATURE)) == _SIGNATURE
    return False


def count_sessions(path: Path) -> int:
    with _opened(path) as database:
        return int(database.execute("SELECT count(*) FROM session WHERE parent_id IS NULL").fetchone()[0])


def exports_in(path: Path) -> Iterator[Json]:
    """One for each session. A subagent has a session of its own."""
    with _opened(path) as database:
        for session, title, revert, created in database.execute(_SESSIONS).fetchall():
            parts: defaultdict[tuple[str, str], list[Any]] = defaultdict(list)
            for id, message, part in database.execute(_PARTS, [session]).fetchall():
                parts[id, message].append(parsed(part))
            messages = [
                {"info": info | {"id": id}, "parts": each}
                for (id, message), each in parts.items()
                if isinstance(info := parsed(message), dict)
            ]
            about = {"id": session, "title": title, "revert": parsed(revert), "time": {"created": created}}
            yield {"info": about, "messages": messages}


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    # A reader needs SQLite's side files. Where there are none and none can be made, nobody is writing either.
    is_still = not os.access(path.parent, os.W_OK) and not os.path.exists(f"{path}-wal")
    address = f"{path.resolve().as_uri()}?mode=ro&immutable={int(is_still)}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise CtxfoldError(f"Cannot read {path} as opencode's database: {error}.") from error
