"""The archive in a SQLite file, or in memory."""

from __future__ import annotations

import math
import os
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ctxfold.archive import schema
from ctxfold.archive.driver import Row, Session
from ctxfold.errors import StoreError

PATIENCE = 30.0  # seconds to wait for another writer


class _Connection(sqlite3.Connection):
    flushes = True

    def run(self, sql: str, *parameters: Any) -> list[Row]:
        return self.execute(sql, parameters).fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[bytes]]) -> None:
        self.executemany(sql, rows)

    @contextmanager
    def transaction(self, flush: bool = True) -> Iterator[None]:
        if flush != self.flushes:
            self.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            self.flushes = flush
        with self:
            self.execute("BEGIN IMMEDIATE")
            yield

    def __del__(self) -> None:
        with suppress(sqlite3.Error):
            self.close()


class _Line:
    """One connection, opened at its first use and used by one thread at a time."""

    def __init__(self, name: str, connect: Callable[[], _Connection], is_file: bool = True) -> None:
        self.name, self.connect, self.is_file = name, connect, is_file
        self.connection: _Connection | None = None
        self.inode: int | None = None  # of the file that it last opened
        self.lock = threading.Lock()
        with _registry_lock:
            _lines.add(self)

    @contextmanager
    def session(self) -> Iterator[_Connection]:
        if not self.lock.acquire(timeout=PATIENCE):
            raise StoreError(f"Cannot use the store {self.name}: it has been busy for {PATIENCE:.0f} seconds.")
        try:
            if not self.connection:
                self.connection = self.connect()
                self.inode = _inode(self.name) if self.is_file else None
            yield self.connection
        except (sqlite3.Error, OSError, OverflowError) as error:
            raise StoreError(f"Cannot use the store {self.name}: {error}.") from error
        finally:
            self.lock.release()

    def hang_up(self) -> None:
        """Call this with the lock held."""
        if self.connection:
            self.connection.close()
            self.connection = None

    def close(self) -> None:
        with self.lock:
            self.hang_up()


class _Sqlite:
    name: str
    lost_at = -math.inf
    _reader: _Line
    _writer: _Line

    def reading(self) -> AbstractContextManager[_Connection]:
        return self._reader.session()

    @contextmanager
    def writing(self, owner: bytes, scope: bytes | None = None, *, flush: bool = True) -> Iterator[_Connection]:
        with self._writer.session() as connection, connection.transaction(flush):
            yield connection

    def note_deletion(self, session: Session) -> None:
        session.run(f"PRAGMA user_version = {_scrubs_owed(session) + 1}")

    def scrub(self) -> None:
        with self.reading() as connection:
            if not (owed := _scrubs_owed(connection)):
                return
        # Even `secure_delete` leaves copies behind where a page was split, so the file is rebuilt.
        with self._writer.session() as connection:
            connection.run("VACUUM")
            _when_free(partial(_empty_the_log, connection))
            with connection.transaction():
                if _scrubs_owed(connection) == owed:
                    connection.run("PRAGMA user_version = 0")

    def close(self) -> None:
        self._reader.close()
        self._writer.close()


class SqliteMemory(_Sqlite):
    name = ":memory:"

    def __init__(self) -> None:
        self._reader = self._writer = _Line(self.name, _connect_to_memory, is_file=False)

    @property
    def exists(self) -> bool:
        return self._writer.connection is not None


class SqliteFile(_Sqlite):
    def __init__(self, path: Path, read_only: bool = False) -> None:
        try:
            path = path.expanduser().resolve()
            is_locked = (
                read_only and path.is_file() and not all(os.access(each, os.W_OK) for each in (path, path.parent))
            )
            if not is_locked:
                _check_writable(path)
        except (OSError, ValueError, RuntimeError) as error:
            raise StoreError(f"Cannot use the store {path}: {error}.") from error
        self.name = str(path)
        # Two lines, so that a fit which only reads never waits for a commit.
        connect = partial(_connect_to_read if is_locked else _connect_to_file, path)
        self._reader, self._writer = _Line(self.name, connect), _Line(self.name, connect)
        if self.exists:
            with self.reading():
                pass

    @property
    def exists(self) -> bool:
        self._leave_other_files(inode := _inode(self.name))
        return inode is not None

    @contextmanager
    def writing(self, owner: bytes, scope: bytes | None = None, *, flush: bool = True) -> Iterator[_Connection]:
        self._leave_other_files(_inode(self.name))
        with super().writing(owner, scope, flush=flush) as connection:
            yield connection

    def _leave_other_files(self, inode: int | None) -> None:
        """SQLite would go on using a file that has been deleted, or replaced by this one."""
        for line in (self._reader, self._writer):
            if line.inode not in (None, inode):
                with line.lock:
                    line.hang_up()
                    line.inode, self.lost_at = None, time.monotonic()


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise OSError("it is not a file")
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir():
        raise OSError(f"{folder} is not a folder")
    for place in (folder, path):
        if place.exists() and not os.access(place, os.W_OK):
            raise OSError(f"{place} is not writable")


def _connect(target: str | Path, uri: bool = False) -> _Connection:
    return sqlite3.connect(
        target, PATIENCE, isolation_level=None, check_same_thread=False, factory=_Connection, uri=uri
    )


def _connect_to_read(path: Path) -> _Connection:
    """With no log beside the file, nobody has it open, and SQLite could not make one."""
    has_log = path.with_name(f"{path.name}-wal").exists()
    connection = _connect(f"{path.as_uri()}?{'mode=ro' if has_log else 'immutable=1'}", uri=True)
    schema.pending(connection, str(path))  # refuses a newer schema
    return connection


def _connect_to_memory() -> _Connection:
    connection = _connect(":memory:")
    connection.run("PRAGMA temp_store = MEMORY")
    schema.migrate(connection, ":memory:")
    return connection


def _connect_to_file(path: Path) -> _Connection:
    # Closing any descriptor of a file drops the process's locks on it, so nobody may connect meanwhile.
    with _creation_lock:
        if not path.exists():
            _create(path)
        connection = _connect(path)
    tables = connection.run("SELECT name FROM sqlite_master")
    if tables and (schema.VERSION_TABLE,) not in tables:
        raise StoreError(f"{path} is another program's database, not a ctxfold store. Choose another path.")
    connection.run("PRAGMA synchronous = FULL")
    connection.run("PRAGMA secure_delete = ON")
    if not tables or schema.pending(connection, str(path)):
        _when_free(partial(connection.run, "PRAGMA journal_mode = WAL"))
        with connection.transaction():
            schema.migrate(connection, str(path))
    return connection


def _create(path: Path) -> None:
    """A deleted store may have left its log behind, and SQLite would take that for the new file's."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _alone_in(path.parent), suppress(FileExistsError):
        for suffix in () if path.exists() else ("-wal", "-shm"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        path.touch(mode=0o600, exist_ok=False)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Shuts out other processes. Windows needs no lock, since it lets nobody delete an open file."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _scrubs_owed(session: Session) -> int:
    """Kept in the file's header, so that a scrub that failed is made up for by the next erasure in any process."""
    [(owed,)] = session.run("PRAGMA user_version")
    return int(owed)


def _empty_the_log(connection: _Connection) -> None:
    [(busy, _, _)] = connection.run("PRAGMA wal_checkpoint(TRUNCATE)")
    if busy:
        raise sqlite3.OperationalError("the rows are deleted, but a reader has their old pages locked; try again")


def _when_free(action: Callable[[], object]) -> None:
    """Retry one of the few statements for which SQLite does not always wait by itself."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            action()
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


# A child inherits SQLite's record of its file locks but not the locks, and would then lose what it writes,
# even on a new connection. So no connection to a file is open during a fork.
_lines: weakref.WeakSet[_Line] = weakref.WeakSet()
_held: list[_Line] = []
_registry_lock = threading.Lock()
_creation_lock = threading.Lock()


def _before_fork() -> None:
    _registry_lock.acquire()
    for line in list(_lines):
        line.lock.acquire()
        _held.append(line)
        if line.is_file:
            line.hang_up()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
