"""Reading conversations from files. Every command that takes a transcript comes through `read`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.errors import FormatError
from ctxfold.messages import Json
from ctxfold.replay.folded_usage import without_folded_usage
from ctxfold.replay.logs import READERS
from ctxfold.replay.logs.opencode_database import exports_in, is_database
from ctxfold.replay.receipts import LoggedRun, Receipt
from ctxfold.replay.records import Records, name_of, read_text, records_in

# The Responses items that have no role.
_ITEM = re.compile(r"reasoning|compaction|item_reference|additional_tools|mcp_\w+|\w+_(call|output)")


class Transcript(NamedTuple):
    name: str
    body: Json  # a request body
    warnings: tuple[str, ...] = ()  # about the whole file; they come with its last run
    is_list: bool = False  # the file held only the messages
    receipts: Mapping[int, Receipt] = {}  # by the position of each reply


def read(path: str | os.PathLike[str]) -> list[Transcript]:
    """The conversations in a file, or on standard input for "-"."""
    if not is_database(path):
        return parse(read_text(path), name_of(path))
    found = [
        transcript
        for export in exports_in(Path(path))
        for transcript in _transcripts(_logged([export]), f"{path}: {export['info']['title']}")
    ]
    if not found:
        raise FormatError(f"{path} holds no messages.")
    return found


def parse(text: str, name: str) -> list[Transcript]:
    """Messages, request bodies or an agent's log, as JSON or as JSON Lines."""
    records = records_in(text, name)
    try:
        runs = _runs_in(records)
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from None
    if not runs:
        expected = ": it is not a list of messages, a request body or a known agent's log" if records.values else ""
        raise FormatError(f"{name} holds no messages{expected}.")
    return _transcripts(runs, name, records.warnings)


def longest(found: list[Transcript]) -> list[Transcript]:
    """A log of every request repeats a conversation at each length, and only the last holds it all."""

    def goes_on(shorter: Transcript, longer: Transcript) -> bool:
        old, new = formats.listed(shorter.body), formats.listed(longer.body)
        return not shorter.receipts and len(old) < len(new) and new[: len(old)] == old

    return [each for each, following in pairwise(found) if not goes_on(each, following)] + found[-1:]


def _transcripts(runs: list[tuple[LoggedRun, bool]], name: str, warnings: tuple[str, ...] = ()) -> list[Transcript]:
    return [
        Transcript(f"{name}:{number}" if runs[1:] else name, body, warnings * (number == len(runs)), bare, receipts)
        for number, ((body, receipts), bare) in enumerate(runs, 1)
    ]


def _logged(records: list[Json]) -> list[tuple[LoggedRun, bool]]:
    runs = next(filter(None, (reader(records) for reader in READERS)), [])
    return [(run, False) for run in without_folded_usage(runs)]


def _runs_in(records: Records) -> list[tuple[LoggedRun, bool]]:
    """Each run, and whether its body was made from a bare list."""
    objects = [value for value in records.values if isinstance(value, dict)]
    if runs := _logged(objects):
        return runs
    if any(map(_has_speaker, objects)):
        # A log has other records too, but all that is in a JSON list was meant as a message.
        return [(LoggedRun(_body_of(records.values if records.is_array else _messages_among(objects)), {}), True)]
    return [run for value in records.values if (run := _run_in(value))]


def _run_in(value: Any) -> tuple[LoggedRun, bool] | None:
    match value:
        case {"messages": [_, *_]} | {"input": [_, *_] | str()} | {"contents": [_, *_] | str() | dict()}:
            is_event = "messages" not in value and "type" in value
            return None if is_event else (LoggedRun(value, {}), False)
        case {"request": dict(body)} | {"body": dict(body)}:
            return _run_in(body)
        case [first, *_] if _has_speaker(first):
            return LoggedRun(_body_of(value), {}), True
    return None


def _has_speaker(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or "parts" in value) and "messages" not in value


def _messages_among(records: list[Json]) -> list[Json]:
    responses = formats.named("responses")
    has_items = formats.detect({}, list(filter(_has_speaker, records)), default=responses) is responses
    return [each for each in records if _has_speaker(each) or (has_items and _ITEM.fullmatch(str(each.get("type"))))]


def _body_of(messages: list[Any]) -> Json:
    return {formats.detect({}, messages).list_field: messages}
