"""What a line is worth to the story of the work: what was asked, tried, found and decided.

The unit is that of `worth`: the chance that one fact is needed again.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ctxfold.shrink import trouble
from ctxfold.strategies.steplog.lines import Line

MEDIA = 0.5
WORDS = 0.6
CALL = 0.01
FILE_READ = 0.05
FILE_CHANGED = 0.08
FINDING = 0.1
REMARK = 0.04
PLAN = 0.01
NAMED = 1.5
OPENING = 1.3
ERROR = 0.2
MENTION = 0.03
VERDICT = 0.05
SHORT_RESULT = 0.03
SHORT = 8

_FINDING = re.compile(
    r"\b(?:issue|problem|bug|cause|because|instead|fix|fail|found|should|need|must|so |doesn't|isn't|not |"
    r"already|works|pass|wrong|correct|missing|means|decid|chang|added|updated|turns out|however|but )"
    r"|原因|问题|因为|所以|应该|需要|必须|修复|失败|发现|决定|改为|改成|已经|通过|不能|没有|但是|结论"
)
_PLAN = re.compile(r"(?:\w{2,8},? ){0,2}(?:let me|let's|i'll|i will|maybe|wait)|让我|我来|接下来|我先|现在我|也许")
_VERDICT = re.compile(r"\b(?:passed|success|ran \d+ tests?|ok$|found )|成功|通过|完成")


def of_words(lines: Sequence[Line]) -> dict[str, float]:
    return {line.fact: WORDS for line in lines}


def of_speech(lines: Sequence[Line]) -> dict[str, float]:
    story = {}
    for index, line in enumerate(lines):
        text = line.fact.lower()
        if _PLAN.match(text) or text.endswith(("?", "？")):
            worth = PLAN
        else:
            worth = FINDING if _FINDING.search(text) else REMARK
        length = min(len(text.encode(errors="replace")) / 80, 1.5)
        story[line.fact] = worth * length * (NAMED if line.names else 1) * (OPENING if index < 3 else 1)
    return story


def of_result(lines: Sequence[Line], is_error: bool) -> dict[str, float]:
    story = {line.fact: SHORT_RESULT for line in lines} if len(lines) <= SHORT else {}
    for line in lines[-4:]:
        if _VERDICT.search(line.fact.lower()):
            story[line.fact] = VERDICT
    for index, level in trouble.severities([line.fact for line in lines]).items():
        line = lines[index]
        if line.fact == line.text and not line.fact.endswith((":", "(", ",", "{", ";")):  # else it is source code
            story[line.fact] = ERROR if level >= trouble.ERROR else MENTION
    if is_error and lines:
        story[lines[0].fact] = ERROR
    return story
