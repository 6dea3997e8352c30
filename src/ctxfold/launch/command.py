"""A command that is about to start, and the ways to find and change its settings without touching its files."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ctxfold.errors import CtxfoldError
from ctxfold.launch.addresses import Addresses
from ctxfold.messages import Json


@dataclass
class Command:
    arguments: list[str]
    environment: dict[str, str]
    addresses: Addresses
    folder: Path  # private, and removed when the command ends
    start: int = 1  # where the client's own arguments begin

    def route(self, variable: str, usual: str, version: str = "") -> None:
        """Point a base URL's variable at the proxy, in front of where it pointed."""
        self.environment[variable] = self.addresses.of(self.environment.get(variable) or usual, version)

    def prepend(self, *options: str) -> None:
        self.arguments[self.start : self.start] = options

    def values(self, *flags: str) -> list[str]:
        return [value for _, value in self._found(flags)]

    def take(self, *flags: str) -> list[str]:
        """Remove an option, and give its values."""
        found = list(self._found(flags))
        for place, _ in reversed(found):
            del self.arguments[place]
        return [value for _, value in found]

    def write(self, name: str, text: str) -> str:
        (path := self.folder / name).write_text(text, "utf-8")
        return str(path)

    def home(self, variable: str, usual: str) -> Path:
        return Path(self.environment.get(variable) or Path.home() / usual)

    def _found(self, flags: tuple[str, ...]) -> Iterator[tuple[slice, str]]:
        for at, argument in enumerate(self.arguments[self.start :], self.start):
            flag, is_joined, value = argument.partition("=")
            if argument == "--":
                return
            if flag in flags and is_joined:
                yield slice(at, at + 1), value
            elif flag in flags and at + 1 < len(self.arguments):
                yield slice(at, at + 2), self.arguments[at + 1]


def text_of(path: Path) -> str:
    """A client's file, which need not exist."""
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""


def settings_in(path: Path) -> Json:
    return parsed(text_of(path), str(path))


def parsed(text: str, name: str) -> Json:
    """A broken file stops the start: it may name a gateway, which the requests would then go past."""
    try:
        settings = (tomllib.loads if name.endswith(".toml") else json.loads)(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise CtxfoldError(f"Cannot read {name}: {error}") from None
    if not isinstance(settings, dict):
        raise CtxfoldError(f"Cannot read {name}: it is not an object.")
    return settings
