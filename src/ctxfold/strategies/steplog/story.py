"""What a line is worth to the story of the work: what was asked, tried, found and decided.

No recording shows that a sentence was needed, so these values are set and not fitted. Their unit is that of `worth`:
1 is one fact that is sure to be needed again.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ctxfold.strategies.steplog.lines import Line
from ctxfold.text import severity as trouble
from ctxfold.text.terms import terms

WORDS = 0.6  # a person's
MEDIA = 0.5
CALL = 0.01
FILE_READ = 0.05
FILE_CHANGED = 0.08

# What the model said, for a sentence of ordinary length.
FINDING = 0.1
REMARK = 0.04
PLAN = 0.01
NAMED = 1.5  # times that, if it has a name in it
OPENING = 1.3  # times that, if it is among the first, which tell what the last result meant

# What came back.
ERROR = 0.2
VERDICT = 0.05
MENTION = 0.03  # of trouble
BRIEF_RESULT = 0.03
PASSAGE = 0.01  # a sentence of a document, and as much again for each word that it shares with the call

_SENTENCE = 80  # bytes
_SHORTEST_SENTENCE = 18
_FEW_LINES = 8
_MOST_TERMS = 16
_WORD = re.compile(r"[a-z_']{3,}")
_FINDINGS = frozenset(
    _WORD.findall(
        """issue problem bug cause causes because instead fix fixed fixes fail fails failed failing found should need
        needs must doesn't isn't not already works passes passed wrong correct correctly missing means decided change
        changed changes added updated turns however but"""
    )
)
_CHINESE_FINDING = re.compile(
    "原因|问题|因为|所以|应该|需要|必须|修复|失败|发现|决定|改为|改成|已经|通过|不能|没有|但是|结论"
)
_PLAN = re.compile(
    r"(?:\w{2,8},? ){0,2}(?:let me|let's|i'll|i will|maybe|wait)|让我|我来|接下来|我先|现在我|也许", re.IGNORECASE
)
_VERDICT = re.compile(r"\b(?:passed|success|ran \d+ tests?|ok$|found )|成功|通过|完成")
_CODE_ENDINGS = (":", "(", ",", "{", ";")


def words_in(line: Line) -> frozenset[str]:
    """Enough to tell whether two lines say much the same."""
    if not line.words:
        text = line.fact.lower()
        line.words = frozenset(_WORD.findall(text) if text.isascii() else [*_WORD.findall(text), *terms(text)])
    return line.words


def of_words(lines: Sequence[Line]) -> dict[str, float]:
    return {line.fact: WORDS for line in lines}


def of_speech(lines: Sequence[Line]) -> dict[str, float]:
    return {
        line.fact: _by_cues(line)
        * min(line.size / _SENTENCE, 1.5)
        * (NAMED if line.names else 1)
        * (OPENING if index < 3 else 1)
        for index, line in enumerate(lines)
        if line.size >= _SHORTEST_SENTENCE
    }


def _by_cues(line: Line) -> float:
    text = line.fact
    if _PLAN.match(text) or text.endswith(("?", "？")):
        return PLAN
    is_finding = not _FINDINGS.isdisjoint(words_in(line)) or (not text.isascii() and _CHINESE_FINDING.search(text))
    return FINDING if is_finding else REMARK


def of_result(lines: Sequence[Line], call: str, is_error: bool) -> dict[str, float]:
    story = {line.fact: BRIEF_RESULT for line in lines} if len(lines) <= _FEW_LINES else _of_passages(lines, call)
    story |= {line.fact: VERDICT for line in lines[-4:] if _VERDICT.search(line.fact.lower())}
    output = [line for line in lines if not line.fact.endswith(_CODE_ENDINGS)]  # source code only handles errors
    for index, level in trouble.severities([line.fact for line in output]).items():
        line = output[index]
        if level >= trouble.ERROR or line.fact == line.text:
            story[line.fact] = ERROR if level >= trouble.ERROR else MENTION
    if is_error and lines:
        story[lines[0].fact] = ERROR
    return story


def _of_passages(lines: Sequence[Line], call: str) -> dict[str, float]:
    passages = [line.fact for line in lines if line.size >= _SHORTEST_SENTENCE and line.fact.endswith((".", "。"))]
    asked = [term for term in dict.fromkeys(terms(call)) if len(term) > 1][:_MOST_TERMS] if passages else []
    return {text: PASSAGE * min(1 + sum(map(text.lower().__contains__, asked)), 5) for text in passages}
