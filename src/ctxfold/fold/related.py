"""In a chat, a new question brings back the folded turns that match it."""

from __future__ import annotations

from collections.abc import Sequence

from ctxfold.entries import Entry, tokens_of
from ctxfold.fold.layout import spans_outside
from ctxfold.fold.seams import spliced
from ctxfold.history import EntryFactory, History
from ctxfold.search import HistoryIndex
from ctxfold.text.patterns import lazy

HEADING = "[Folded turns that may bear on the next message]"
FRAME_TOKENS = 30  # the heading, its message and a bridge
RECENT_ENTRIES = 100
DIALOGUE_SHARE = 0.8  # of the recent tokens, for a conversation to count as a chat

# A small budget folds at every question anyway. In a large one, these tokens are new to the cache each time.
SMALL_ROOM = 3_000
SHARE_OF_SMALL_ROOM = 0.7
SHARE_OF_LARGE_ROOM = 0.02
LEAST_TOKENS = 750
LEAST_USEFUL = 200
# Saved tokens that stay unspent, for the folds that the budget will force. A small room has more of those.
RESERVE, SMALL_ROOMS_RESERVE = 6_500, 8_000
QUESTION = 2_000  # characters

_ASKS = lazy(
    r"(?i)[?？]|\b(?:remember|remind|recall|earlier|mentioned|again|last time|(?:i|you|we) (?:said|told|agreed))\b"
    r"|^(?:what|when|where|who|which|why|how|tell me|list|summari[sz]e)\b"
    r"|[吗呢哪谁几]|什么|多少|怎么|之前|刚才|上次|记得|说过"
)


def related_room(history: Sequence[Entry], limit: int) -> int:
    """The tokens to set aside: none unless a person has just asked, in a conversation that is mostly talk."""
    if not history or history[-1].message.role != "user" or not _ASKS.search(history[-1].words[-QUESTION:]):
        return 0
    recent = [entry for entry in history[-RECENT_ENTRIES:] if entry.message.role != "system"]
    talk = (entry for entry in recent if entry.words or _is_plain_reply(entry))
    if tokens_of(talk) < DIALOGUE_SHARE * tokens_of(recent):
        return 0
    if limit <= SMALL_ROOM:
        return int(limit * SHARE_OF_SMALL_ROOM)
    return max(int(limit * SHARE_OF_LARGE_ROOM), LEAST_TOKENS)


def affordable(room: int, saved: float, limit: int) -> int:
    """As much of that room as the `saved` tokens pay for. Each one is written, and brings the next fold nearer."""
    reserve = min(SMALL_ROOMS_RESERVE, 4 * limit) if limit <= SMALL_ROOM else RESERVE
    tokens = int(min(room, (saved - reserve) / 2))
    return tokens if tokens >= min(room, LEAST_USEFUL) else 0


def related_turns(
    history: Sequence[Entry], spans: Sequence[range], room: int, index: HistoryIndex, factory: EntryFactory
) -> list[Entry]:
    if not spans or room <= 2 * FRAME_TOKENS:
        return []
    text = index.related(history, spans, history[-1].words, room - FRAME_TOKENS, factory.counter.text)
    return [factory.say("user", f"{HEADING}\n{text}")] if text else []


def with_related_turns(entries: Sequence[Entry], history: History, room: int, index: HistoryIndex) -> Sequence[Entry]:
    """A view's entries, with the turns that bear on its last one ahead of that."""
    if not room:
        return entries
    spans = spans_outside(entries, history.start, len(history.entries))
    turns = related_turns(history.entries, spans, room, index, history.factory)
    return spliced([entries[:-1], turns, entries[-1:]], history.factory) if turns else entries


def _is_plain_reply(entry: Entry) -> bool:
    return entry.message.role == "assistant" and not entry.message.only("call")
