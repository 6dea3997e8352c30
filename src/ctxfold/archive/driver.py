"""The little that the archive needs of a database."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Row = Any  # a tuple of the columns asked for


class Session(Protocol):
    """Runs SQL that both databases understand, with `?` for each parameter."""

    def run(self, sql: str, *parameters: Any) -> list[Row]: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[bytes]]) -> None: ...


class Driver(Protocol):
    """Hands out sessions on an up-to-date schema, and turns every failure into a `StoreError`."""

    name: str  # safe to show
    lost_at: float  # the monotonic time at which the store was last found deleted, or replaced by another

    @property
    def exists(self) -> bool: ...

    def reading(self) -> AbstractContextManager[Session]: ...

    def writing(
        self, owner: bytes, scope: bytes | None = None, *, flush: bool = True
    ) -> AbstractContextManager[Session]:
        """A transaction that is the only writer of this scope, or with none, of all that the owner has.

        Without `flush` it does not wait for the disk, so a power cut may undo it, whole, until the next one that does.
        """

    def note_deletion(self, session: Session) -> None:
        """Record, in the transaction that deletes rows, that a `scrub` is owed."""

    def scrub(self) -> None:
        """Clear deleted rows from the files, where the database allows it and a scrub is owed."""

    def close(self) -> None:
        """Let go of the connections. Later use opens new ones."""
