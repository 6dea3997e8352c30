"""Where a piece of tool output came from."""

from __future__ import annotations

from collections.abc import Sequence

from ctxfold.entries import Entry
from ctxfold.messages import Part
from ctxfold.text.patterns import lazy

PARALLEL_CALLS = 200  # how far back a result's call is looked for
LONGEST_SOURCE = 160  # characters

_URL = lazy(r"https?://[^\s\"'<>\\]{1,300}")


def call_for(result: Part, history: Sequence[Entry], position: int) -> Part | None:
    earlier = range(position, max(position - PARALLEL_CALLS, -1), -1)
    calls = (call for at in earlier for call in history[at].message.only("call", "server_call"))
    return next((call for call in calls if (call.id == result.id if result.id else call.name == result.name)), None)


def source_of(history: Sequence[Entry], position: int, passage: str) -> str:
    """The call whose result holds a passage of that message: its tool, and its URL or else its arguments."""
    results = history[position].message.only("result", "server_result")
    opening = passage.strip().partition("\n")[0]
    result = next((each for each in results if len(results) == 1 or opening in each.text), None)
    if not (call := result and call_for(result, history, position)):
        return ""
    url, arguments = _URL.search(call.text), " ".join(call.readable[: 2 * LONGEST_SOURCE].split())
    return (
        f"{call.name} {url[0] if url else arguments[:LONGEST_SOURCE] + '…' * (len(arguments) > LONGEST_SOURCE)}".strip()
    )
