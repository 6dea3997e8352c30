"""What a relay remembers of the messages that it has been sent, since each request repeats nearly all of the last."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

_ENTRY_BYTES = 512


class Memo:
    """Keeps whatever was among the last `size` bytes used. Threads need no lock: a race only loses an entry."""

    def __init__(self, size: int = 24_000_000) -> None:
        self.size = size
        self.clear()

    def clear(self) -> None:
        self._young: dict[Hashable, tuple[Any, int]] = {}
        self._old: dict[Hashable, tuple[Any, int]] = {}
        self._used = 0

    def get(self, key: Hashable) -> Any:
        if not (found := self._young.get(key)) and (found := self._old.pop(key, None)):
            self.put(key, *found)
        return found and found[0]

    def put(self, key: Hashable, value: object, size: int) -> None:
        if size < self.size:
            self._young[key] = value, size
            self._used += size + _ENTRY_BYTES
            if self._used > self.size:
                self._old, self._young, self._used = self._young, {}, 0
