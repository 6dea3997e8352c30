"""What each thing in a log is worth, in tokens. A thing is shown only if it is worth more than it takes.

Two questions decide: could the agent get it again, and is it about to need it?
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log2

from ctxfold.strategies.steplog.blocks import Block
from ctxfold.strategies.steplog.steps import Step
from ctxfold.text.patterns import lazy

STEP_LINE = {"run": 250, "edit": 130, "read": 60, "look": 60, "recall": 20, "failed": 400}
FILE_LINE = {"created": 50, "edited": 50, "perhaps changed": 30, "read": 10}
FRAGMENT = {"placed": 4, "loose": 30}  # less, for each block of a file, by whether its line or definition is known
NEW_VALUE = 1_500  # an id or a link that a call has just made

# For each token.
REPLY = {"first": 5.0, "later": 2.5}
REMARK = {"finding": 8.0, "other": 3.0}
OUTPUT = {
    "figures": 24.0,
    "error": 6.0,
    "record": 5.0,
    "row": 5.0,
    "value": 4.0,
    "verdict": 3.0,
    "lines": 3.0,
    "passage": 1.5,
    "listing": 3.0,
    "frames": 0.5,
    "lead": 0.0,  # it comes only with what it leads up to
}
RELEVANT = 8.0  # more, for the passage that matches best
REPORT = 2.5  # a subagent's paragraphs
DETAIL = {"change": 2.0, "other": 1.0}  # the rest of a long call
SOURCE = 3.0  # of a file that was written or sought a moment ago
IN_FOCUS = 3.0  # more, for a definition that is being talked about
OUTLINE, HEAD = 1.0, 3.0  # more, for a signature, and for a file's imports

# For each name that the view would otherwise lack.
USED_NAME = 90  # the agent has just used it
COMMON_NAME = 12  # for each doubling of the places that have it
SEEN_NAME = {"index": 400, "frames": 0, "record": 40, "source": 6, "said": 15, "other": 10}

# Factors.
FRESH = 2.0  # more, for an output that has only just come
JUST_READ = 1.0  # more, for a file that the open request has only just touched
LOOKED_UP = 0.4  # what a search or a listing could give again
REPEATED = 0.35  # the output of a call that was made again
ANSWERED = 2.0  # more, for a reply that the person has only just answered
FINISHED = {"steps": 0.6, "output": 0.5, "files": 0.7, "created": 0.5, "edits": 0.6}  # from an earlier request
NAMED_IN_TASK = 2.0  # a document that the person pointed to at the start
OUTDATED = 0.2  # a copy of a file that may have changed
RUN_TOGETHER = 0.5  # several files whose lines cannot be told apart
SCRATCH = 0.45  # a scratch script, or a file written for finished work, unless it is the newest
OLD_OUTPUT = 0.3  # the least that an output fades to
FINISHED_SUBTASK = 0.25
PRIORITIES = {-1: 0.25, 0: 1.0, 1: 4.0}

TIGHT_ROOM, AMPLE_ROOM = 16_000, 30_000  # tokens
USUAL_OUTPUT = 250  # tokens; each token of a longer output is worth less
LONG_OUTPUT = 600
USUAL_VALUES = 4  # new ids from one program; more are a log's, and not what the call was for
USUAL_DOCUMENT = 430
USUAL_REMARK = 200
SHORTEST_REMARK = 30  # bytes
HALF_LIFE = {"moment": 2, "fresh": 5, "step": 30, "source": 35, "name": 25}  # rounds

_FINDS = lazy(
    r"(?i)\b(?:issue|problem|bug|cause[sd]?|because|instead|fix(?:e[sd])?|fail\w*|found|should|must|doesn't|isn't"
    r"|already|works|pass(?:e[sd])?|wrong|correct(?:ly)?|missing|means|decided?|turns out|however|but|since)\b"
    r"|原因|问题|因为|所以|应该|需要|必须|修复|失败|发现|决定|改为|改成|已经|通过|不能|没有|但是|结论|否则"
)
_DECIDES = lazy(r"(?i)\b(?:instead|rather|by \w+ing|revert)|改为|改成|改用")
_SERIAL = lazy(r"\b[0-9a-f]*\d[0-9a-f]*\b")
_INTENTION = lazy(
    r"(?i)(?:^|(?<=[.!:] )|(?<=[\n。]))(?:\w{2,9}[,!.]? ){0,2}(?:let me|let's|i'll|i will|i need to|让我|我来|接下来)"
    r"(?:(?!because|since|so that|因为|\. )[^\n。]){0,160}。?\s*\Z"
)


def fading(age: int, kind: str, floor: float = 0.0) -> float:
    return float(floor + (1 - floor) * 0.5 ** (age / HALF_LIFE[kind]))


def of_leftovers(room: int) -> float:
    """A factor for the code and hits that finished work looked at. In a tight room the next request needs it all."""
    return min(max(room - TIGHT_ROOM, 0) / (AMPLE_ROOM - TIGHT_ROOM), 1)


def of_line(step: Step) -> float:
    if step.kind != "run":
        return STEP_LINE[step.kind]
    also_edits = any(each.kind not in ("read", "run") for each in step.operations)
    return STEP_LINE["failed" if step.result.has_failed else "run"] + STEP_LINE["edit"] * also_edits


def of_document(tokens: int) -> float:
    """A factor. Rules and instructions are short, and are needed again. A long text is more often one case."""
    return float(min((USUAL_DOCUMENT / max(tokens, 1)) ** 1.3, 2.5))


def without_intention(remark: str) -> str:
    """A closing "Let me check…" says no more than the call that follows it."""
    found = _INTENTION.search(remark, max(len(remark) - 220, 0))
    return remark[: found.start()] if found and not _DECIDES.search(found[0]) else remark


def of_remarks(paragraphs: Sequence[Block], tokens: int) -> list[float]:
    """For each token of what the model said beside a call. Thinking aloud is worth less than a conclusion."""
    dilution = (1 + tokens / USUAL_REMARK) ** -0.5
    return [
        REMARK["finding" if _FINDS.search(block.text) else "other"]
        * (0.5 if "```" in block.text else 1)
        * (dilution if 0 < index < len(paragraphs) - 1 else dilution**0.5)
        * (len(block.text.encode(errors="replace")) > SHORTEST_REMARK)
        for index, block in enumerate(paragraphs)
    ]


def of_output(blocks: Sequence[Block], tokens: int, relevance: Sequence[float], step: Step) -> list[float]:
    """For each token of each block."""
    dilution = (1 + tokens / USUAL_OUTPUT) ** -0.5
    rates, seen, told = [], dict.fromkeys(OUTPUT, 0), set[str]()
    for index, (block, match) in enumerate(zip(blocks, relevance, strict=True)):
        is_rare = block.kind in ("error", "verdict", "value", "figures")
        seen[block.kind] += 1
        is_own = step.has_prelude and not index
        rate = OUTPUT[block.kind] * ((1 + seen[block.kind] / 6) ** -1 if is_rare else 1 if is_own else dilution)
        rate *= 1.4 if index < 2 or index == len(blocks) - 1 else 1
        # In a log, a line that differs from an earlier one only by its numbers is no news.
        text = (
            block.text
            if block.kind in ("record", "row", "figures") or tokens < LONG_OUTPUT
            else _SERIAL.sub("", block.text)
        )
        lines = [line for line in text.split("\n") if line.strip()]
        news = len(set(lines) - told) / max(len(lines), 1)
        told.update(lines)
        rates.append(news * ((REPORT if step.is_report else rate) + RELEVANT * match**2) * (block.kind != "lead"))
    return rates


def of_names(used: Iterable[tuple[int, Iterable[str]]], seen: Iterable[str]) -> dict[str, float]:
    """From the names that the agent used at each age, and those that it saw. It tends to use both again."""
    worths = {name: COMMON_NAME * log2(times) for name, times in Counter(seen).items() if times > 1}
    for age, names in used:
        worth = USED_NAME * fading(age, "name", 0.1)
        for name in names:
            worths[name] = min(worths.get(name, 0) + worth, 3 * USED_NAME)
    return worths
