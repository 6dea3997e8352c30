"""Fields of a log's records, any of which may be missing or of another type."""

from __future__ import annotations

from typing import Any

from ctxfold.formats.values import field
from ctxfold.messages import Json


def text_at(record: Any, key: str) -> str:
    return value if isinstance(value := field(record, key), str) else ""


def objects_at(record: Any, key: str) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value := field(record, key), list) else []
