"""A view in the caller's format, made of the caller's own objects wherever it has them."""

from __future__ import annotations

from typing import Any

from ctxfold import formats
from ctxfold.engine.branch import Branch
from ctxfold.entries import TAGS, Entry
from ctxfold.messages import Request


def outgoing(branch: Branch, request: Request) -> list[Any]:
    given, view, alias, api = request.messages, branch.state.view, branch.alias, branch.scribe.format

    def message(index: int, entry: Entry) -> Any:
        if entry.is_original and entry.position >= alias.history:
            return given[alias.in_given(entry.position)]
        if index < alias.given and branch.reading.entries[index].digest == entry.digest:
            return given[index]
        return formats.plain(api.write(entry.message) if entry.is_original else entry.message.raw)

    # The view mostly ends with a run of the caller's messages, which one slice copies.
    end = view.entries[-1].position + 1 if view.entries else 0
    run = max(min(view.verbatim, end - alias.history), 0)
    front = enumerate(view.entries[: len(view.entries) - run], branch.start)
    messages = [*given[: branch.start], *(message(index, entry) for index, entry in front)]
    messages += given[alias.in_given(end - run) : alias.in_given(end)]
    if branch.reading.has_tags:
        messages = [_untagged(each) for each in messages]
    log_end = branch.state.fold.log_end
    return api.carry_markers(request, messages, log_end + branch.start if log_end >= 0 else -1)


def _untagged(message: Any) -> Any:
    fields = message if isinstance(message, dict) else formats.plain(message)
    return message if TAGS.isdisjoint(fields) else {key: value for key, value in fields.items() if key not in TAGS}
