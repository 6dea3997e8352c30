"""Results that were paid for, kept so that a stopped run resumes; and the cap on what may be paid."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxfold.errors import CtxfoldError


class OutOfCalls(CtxfoldError):
    """The cap on model calls is reached."""


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()


def write_private(path: Path, text: str, append: bool = False) -> None:
    """Write a file that only its owner can read, since it quotes conversations."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab" if append else "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text.encode(errors="replace"))
    except OSError as error:
        raise CtxfoldError(f"Cannot write {path}: {error.strerror}.") from error


class Journal:
    def __init__(self, path: str | os.PathLike[str] | None = None, max_calls: int = 500) -> None:
        self.path = Path(path) if path else None
        self.max_calls = max_calls
        self.calls = 0
        self._results: dict[str, Any] = {}
        if self.path:
            write_private(self.path, "", append=True)
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a run that was killed leaves half a line
                    key, result = json.loads(line)
                    self._results[key] = result

    def charge(self) -> None:
        """Count a call that is about to be made."""
        self.check()
        self.calls += 1

    def check(self) -> None:
        if self.calls >= self.max_calls:
            raise OutOfCalls(
                f"Stopped at the cap of {self.max_calls:,} model calls. The same command goes on from here."
            )

    def once(self, question: Any, work: Callable[[], Any]) -> Any:
        """The JSON result of `work`, which runs only if no run has answered this question yet."""
        key = fingerprint(question)
        if key not in self._results:
            self.check()
            line = json.dumps([key, work()])
            self._results[key] = json.loads(line)[1]
            if self.path:
                write_private(self.path, f"\n{line}", append=True)
        return self._results[key]
