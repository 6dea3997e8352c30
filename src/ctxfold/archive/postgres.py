"""The archive on a PostgreSQL server, which any number of replicas can share."""

from __future__ import annotations

import math
import os
import selectors
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ctxfold.archive import schema
from ctxfold.archive.driver import Row, Session
from ctxfold.errors import StoreError

PATIENCE = 3.0  # seconds to wait for a connection, a lock, or the next byte of an answer
BULK_PATIENCE = 120.0  # for a statement that erases or migrates
BYTES_A_SECOND = 5_000_000  # a large write earns more patience, at this rate
POOL_SIZE = 10

_MIGRATION_LOCK = b"ctxfold."


class _Connection(psycopg.Connection[Row]):
    patience = PATIENCE

    def run(self, sql: str, *parameters: Any) -> list[Row]:
        cursor = self.execute(sql.replace("?", "%s"), parameters, binary=True)
        return cursor.fetchall() if cursor.description else []

    def run_many(self, sql: str, rows: Iterable[Sequence[bytes]]) -> None:
        if rows := list(rows):
            self.patience += sum(len(value) for row in rows for value in row) / BYTES_A_SECOND
            self.cursor().executemany(sql.replace("?", "%s"), rows)

    @contextmanager
    def locked(
        self, *, exclusive: bytes, shared: bytes = b"", patience: float = PATIENCE, flush: bool = True
    ) -> Iterator[None]:
        """A transaction under advisory locks. After a failure, closing the connection is what rolls it back."""
        locks = [f"pg_advisory_xact_lock_shared({int.from_bytes(shared, signed=True)})"] if shared else []
        locks.append(f"pg_advisory_xact_lock({int.from_bytes(exclusive, signed=True)})")
        self.execute(
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL lock_timeout = {PATIENCE * 800:.0f};"
            # A replica that freezes must not keep its locks.
            f"SET LOCAL idle_in_transaction_session_timeout = {patience * 4000:.0f};"
            f"{'' if flush else 'SET LOCAL synchronous_commit = off;'}SELECT {', '.join(locks)}"
        )
        self.patience = patience
        yield
        self.execute("COMMIT")
        self.patience = PATIENCE

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._unless_silent(gen), *args, **kwargs)

    def _unless_silent(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Give up on a silent server. Its own timeouts are no help once it is frozen or cut off."""
        try:
            wanted, heard = next(exchange), time.monotonic()
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.close()
                    raise psycopg.OperationalError(f"the server was silent for {self.patience:.0f} seconds")
                wanted = exchange.send(ready)
        except StopIteration as done:
            return done.value

    def was_dropped(self) -> bool:
        """An idle connection has nothing to read, unless the server has said goodbye."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.fileno(), selectors.EVENT_READ)
            return bool(selector.select(0))


class _Pool:
    """Unlike psycopg's pool it has no threads, so it survives a fork and reports why a connection failed."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.idle: list[_Connection] = []
        self.seats = threading.BoundedSemaphore(POOL_SIZE)

    def take(self) -> _Connection | None:
        while True:
            try:
                connection = self.idle.pop()
            except IndexError:
                return None
            if not connection.was_dropped():
                return connection
            connection.close()

    def drain(self) -> None:
        while connection := self.take():
            connection.close()


class Postgres:
    exists = True
    lost_at = -math.inf

    def __init__(self, url: str) -> None:
        given = _parse(url)
        self._options: dict[str, Any] = {"connect_timeout": round(PATIENCE), "application_name": "ctxfold"} | given
        self._options["client_encoding"] = "UTF8"
        address = ":".join(given[part] for part in ("host", "port") if part in given)
        self.name = f"postgresql://{address}/{given.get('dbname', '')}"
        self._pool = _Pool()

    @contextmanager
    def reading(self) -> Iterator[_Connection]:
        pool, connection = self._own_pool(), None
        if not pool.seats.acquire(timeout=PATIENCE):
            raise StoreError(f"Cannot use the store {self.name}: all {POOL_SIZE} connections are busy.")
        try:
            connection = pool.take()
            if connection is None:
                connection = _Connection.connect(autocommit=True, prepare_threshold=None, **self._options)
                self._bring_up_to_date(connection)
            yield connection
            pool.idle.append(connection)
            connection = None
        except psycopg.Error as error:
            if connection and connection.closed:
                pool.drain()  # the rest have most likely gone the same way
            cause = str(error).partition("\n")[0]
            raise StoreError(f"Cannot use the store {self.name}: {cause}.") from None
        finally:
            if connection:
                connection.close()
            pool.seats.release()

    @contextmanager
    def writing(self, owner: bytes, scope: bytes | None = None, *, flush: bool = True) -> Iterator[_Connection]:
        with self.reading() as connection:
            if scope is None:
                transaction = connection.locked(exclusive=owner[:8], patience=BULK_PATIENCE)
            else:
                transaction = connection.locked(shared=owner[:8], exclusive=scope[8:], flush=flush)
            with transaction:
                yield connection

    def note_deletion(self, session: Session) -> None:
        pass

    def scrub(self) -> None:
        """The server's own vacuum and log retention decide when deleted bytes leave its disks."""

    def close(self) -> None:
        self._own_pool().drain()

    def _own_pool(self) -> _Pool:
        if self._pool.pid != os.getpid():
            self._pool = _Pool()  # psycopg leaves the parent's connections open when a child drops them
        return self._pool

    def _bring_up_to_date(self, connection: _Connection) -> None:
        [(is_new,)] = connection.run("SELECT to_regclass(?) IS NULL", schema.VERSION_TABLE)
        if is_new or schema.pending(connection, self.name):
            with connection.locked(exclusive=_MIGRATION_LOCK, patience=BULK_PATIENCE):
                schema.migrate(connection, self.name)


def _parse(url: str) -> dict[str, Any]:
    # The parser's complaints quote the URL, and a stray "@" or "/" moves part of a password into another field.
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        options = None
    if options is None or any("@" in str(options.get(part)) for part in ("host", "port", "dbname")):
        raise StoreError(
            "The store's URL is not valid. Write postgresql://user:password@host:port/database, "
            "with any @, / or % in the password percent-encoded."
        )
    return options
