"""The logs in the coding clients' usual folders."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ctxfold import formats
from ctxfold.errors import CtxfoldError
from ctxfold.replay import transcripts
from ctxfold.replay.logs.opencode_database import count_sessions
from ctxfold.state.speaker import words_of
from ctxfold.text.figures import counted

LATEST = 3  # sessions of each client
HEAD_BYTES = 300_000  # the first words are within these
TITLE_CHARACTERS = 50


class Place(NamedTuple):
    client: str
    path: Path
    sessions: str = ""  # the pattern of their files, in a folder


class Offer(NamedTuple):
    title: str
    path: Path


def places(environment: Mapping[str, str], home: Path) -> list[Place]:
    def folder(variable: str, usual: Path) -> Path:
        return Path(os.path.expanduser(environment.get(variable) or usual))

    pi = folder("PI_CODING_AGENT_DIR", home / ".pi/agent")
    opencode = folder("XDG_DATA_HOME", home / ".local/share") / "opencode"
    return [
        Place("Claude Code", folder("CLAUDE_CONFIG_DIR", home / ".claude") / "projects", "*/*.jsonl"),
        Place("Codex", folder("CODEX_HOME", home / ".codex") / "sessions", "**/rollout-*.jsonl"),
        Place("pi", folder("PI_CODING_AGENT_SESSION_DIR", pi / "sessions"), "**/*.jsonl"),
        Place("opencode", opencode / (environment.get("OPENCODE_DB") or "opencode.db")),
        Place("Gemini CLI", folder("GEMINI_CLI_HOME", home) / ".gemini/tmp", "*/chats/session-*.json*"),
    ]


def offers_in(place: Place) -> Iterator[Offer]:
    """All of a client's sessions, then the latest ones alone."""
    files = [path for path in place.path.glob(place.sessions) if os.path.isfile(path)] if place.sessions else []
    count = count_sessions(place.path) if not place.sessions and os.path.isfile(place.path) else len(files)
    if count:
        yield Offer(f"{place.client}: {counted(count, 'session')}", place.path)
    if len(files) > 1:
        for changed, path in sorted(((path.stat().st_mtime, path) for path in files), reverse=True)[:LATEST]:
            yield Offer(f"  {datetime.fromtimestamp(changed):%b %d %H:%M}  {_first_words(path) or path.name}", path)


def _first_words(path: Path) -> str:
    with suppress(OSError, CtxfoldError), path.open("rb") as file:
        body = transcripts.parse(file.read(HEAD_BYTES).decode(errors="replace"), "")[0].body
        messages = formats.listed(body)
        for message in map(formats.detect(body, messages).read, messages):
            if words := words_of(message, None):
                return " ".join(words.split())[:TITLE_CHARACTERS]
    return ""
