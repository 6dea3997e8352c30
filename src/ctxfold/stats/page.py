"""What the model received in each session, on the replay page."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ctxfold.archive import Archive
from ctxfold.errors import CtxfoldError
from ctxfold.stats.sessions import Session


def save_page(path: Path, archive: Archive, sessions: Sequence[Session]) -> None:
    raise CtxfoldError("This page is not built yet.")
