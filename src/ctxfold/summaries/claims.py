"""What a summary says of the user's rules and approvals counts only as the user's own sentences."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from ctxfold.entries import Entry
from ctxfold.summaries.summary import QUOTED, Summary
from ctxfold.text.patterns import lazy
from ctxfold.text.sentences import cut_sentences

MAX_QUOTE_CHARS = 600

_IN_QUOTES = lazy(r'"([^"]{2,600})"|“([^“”]{2,600})”|「([^「」]{2,600})」')
_CITATION = lazy(r"[(\[（]?#\w+[)\]）]?:?")
_CLOSED = lazy(r"[.!?。！？]\W*$")
_PERSON = r"(?:user|customer|human|operator|owner|client)s?"
_CONSENTED = (
    r"(?:approv(?:e[sd]|al)|authori[sz](?:e[sd]|ation)|consent\w*|permi(?:ssion|ts|tted)|allow(?:s|ed)|agree[sd]"
    r"|confirm(?:s|ed|ation)|ok(?:ay|')?e?d|sa(?:id|ys) (?:yes|ok\w*|to|we)|go-ahead|green.?light\w*|signed off"
    r"|forb(?:ids|ade|idden)|instruct(?:s|ed))"
)
_AUTHORITY = lazy(
    rf"\b{_PERSON}(?:'s)?(?: \S+){{0,3}} {_CONSENTED}\b|\b{_CONSENTED}\b[^.;]{{0,60}}\b(?:by|from) (?:the )?{_PERSON}\b"
    r"|\b(?:approval|permission|consent|authori[sz]ation|go-ahead)(?: \S+){0,6} (?:granted|given|received|obtained)\b"
    r"|\b(?:got|have|has|received|obtained|granted|given) (?:\S+ )?(?:approval|permission|consent|go-ahead)\b"
    r"|^(?:approved|authori[sz]ed)\b|(?:用户|客户|顾客).{0,8}(?:同意|批准|授权|允许|确认|禁止)|(?:获得?|得到).{0,6}(?:同意|批准|授权|许可)",
    re.IGNORECASE,
)
_AWAITED = lazy(
    r"\b(?:await\w*|wait\w*|need\w*|ask\w*|until|whether|not|no|never)\b|等待|尚?未|需要|是否", re.IGNORECASE
)


class Verified(NamedTuple):
    summary: Summary  # whose quoted fields hold only `#ref "the user's sentence"`
    dropped: int


def verify(summary: Summary, turns: Sequence[Entry]) -> Verified:
    """Swap each claim about the user's will for the sentences that it quotes, or drop it."""
    kept: Summary = {}
    dropped = 0
    for label, items in summary.items():
        for item in items:
            if label not in QUOTED and not _claims_authority(item):
                kept.setdefault(label, []).append(item)
            elif quotations := _quotations(item, turns):
                quoted = kept.setdefault(label if label in QUOTED else QUOTED[0], [])
                quoted += [quotation for quotation in quotations if quotation not in quoted]
            else:
                dropped += 1
    return Verified(kept, dropped)


def _claims_authority(item: str) -> bool:
    """Whether the item says that consent was given, as opposed to still awaited."""
    for clause in re.split(r"[.;,] |[。；，]", item):
        if (claim := _AUTHORITY.search(clause)) and not _AWAITED.search(clause[: claim.end()]):
            return True
    return False


def _quotations(item: str, turns: Sequence[Entry]) -> list[str]:
    cited = set(re.findall(r"#(\w+)", item))
    likeliest = sorted(turns, key=lambda turn: (turn.ref not in cited, -turn.position))
    phrases = ["".join(groups) for groups in _IN_QUOTES.findall(item)] or [_CITATION.sub("", item).strip(" '\"")]
    found = (next(filter(None, (_sentences(phrase, turn) for turn in likeliest)), "") for phrase in phrases)
    return list(dict.fromkeys(filter(None, found)))


def _sentences(phrase: str, turn: Entry) -> str:
    """The whole sentences around a phrase, so that "do not delete it" cannot be quoted as "delete it"."""
    words = phrase.rstrip(".,。，").split()
    pattern = r"\s+".join(map(re.escape, words))
    match = words and re.search(rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])", turn.words)
    if not match:
        return ""
    # A line break ends no thought: it may be a wrapped line, or a list under "Never do these:".
    near = max(match.start() - MAX_QUOTE_CHARS, 0)
    pieces = cut_sentences(turn.words[near : match.end() + MAX_QUOTE_CHARS])
    stops = accumulate(map(len, pieces))
    ends = [near + stop for piece, stop in zip(pieces, stops, strict=True) if _CLOSED.search(piece[-9:])]
    start = max((end for end in ends if end <= match.start()), default=0)
    sentences = turn.words[start : next((end for end in ends if end >= match.end()), None)].strip()
    return f'#{turn.ref} "{sentences}"' if len(sentences) <= MAX_QUOTE_CHARS else ""
