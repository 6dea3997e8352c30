"""Finds the sentences in which a person lays down a rule, or lifts one, in English and Chinese."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

LIFT, PLAIN, LASTING = 0, 1, 2  # a sentence's force

_READ = 6000  # characters at each end of a long message; what lies between was pasted
_LONGEST = 400  # characters of a sentence
_LONGEST_LIST = 1200

# Where an order can begin: at the start of a clause, after any softeners.
_START = (
    r"(?:^|[,;:(—–] ?| - |\bplease |\bbut |\bremember to )[-*•#>\d.) ]{0,8}"
    r"(?:(?:please|pls|and|but|also|just|so|oh|ok|okay|now|then|btw|again)[, ]+){0,3}\**"
)
_ORDER = r"(?:^|[\s，,；;：:、（(]|[请你您也但都就先可]|记住|记得|注意|以后|今后|千万|绝对|永远|一定|时候?|[中里前后])"
_NO_VERB = (
    r"(?! ?(?:\w+[^e\W]ed|\w{2,}(?<!br)(?<!str)ing|been|was|were|had|has|have(?! the| it)|seen|heard|thought|knew|known"
    r"|felt|got|made|did|done|gone|gets|makes|a|an|the|so|too|there|here|good|great|nice|happy|glad|fun|i|you|we|they"
    r"|in|on|at|for|up|mind|know|think|worry|give up|hesitate|be (?:afraid|shy|silly|sorry|sad)|get me wrong|say never"
    r"|see|care|understand|remember (?:if|what|the)|really|quit|stop (?:believ|dream)\w+|let (?:anything|anyone))\b)"
)
_LASTING = re.compile(
    rf"{_START}(?:never|always|(?:do not|don'?t) ever)\b\**{_NO_VERB},? \S"
    r"|\b(?:must|should|shall|may|you are to|you to|you can|you will) (?:never|always)\b"
    r"|\b(?:from now on|from here on|going forward|henceforth|under no circumstances?|whatever you do|at all times)\b"
    r"|\bfor the rest of (?:this|the|our) (?:conversation|chat|session|task|project)\b"
    rf"|{_START}(?:(?:one|a|new|hard|ground|house|standing|important) )*(?:rule|constraint|requirement)s?\**:"
    r"|(?:永远|永久|绝对|千万|始终|一律|任何时候|任何情况下|无论如何)都?(?:不要|不许|不准|不得|不可以|别|必须)(?![了啊啦吧呀的])\w"
    rf"|{_ORDER}(?:永远|绝对?|一律|始终|总是)(?:不能|使用|只?用|保持|回复|回答)"
    r"|严禁|切勿|务必|从现在(?:开始|起)|从今(?:以后|往后|天起)|一律"
    rf"|{_ORDER}禁止\w|(?:^|[\s，,：请你])(?:以后|今后|往后|接下来)[^，。,]{{0,12}}(?:不要|别再?[用改动删]|必须|都要|都用|只用|请)(?!了)"
    r"|^(?:规则|约束|要求|注意事项)[：:]"
)
_PLAIN = re.compile(
    rf"{_START}(?:do not|don'?t|avoid|refrain from)\b\**{_NO_VERB} \S|{_START}avoid \w"
    rf"|{_START}(?:make sure|be sure to|ensure|remember (?:to|that)|keep in mind|stick (?:to|with)|call me|no more"
    r"|stop (?:using|adding|asking|writing)|only (?:use|edit|change|touch|modify|reply|answer|respond|write|run)"
    r"|use only|(?:reply|answer|respond) (?:only |to me )?(?:in|with)|ask (?:me )?(?:before|first)"
    r"|keep (?:all|every|your|the|answers|replies|responses) [\w ]{0,30}(?:short|brief|under|below|unchanged|intact))\b"
    r"|(?<!\bi )\bmust(?:n't)?\b(?! (?:have|'ve|feel|say|admit|try|see|visit|\w+ing)\b|['-]"
    r"| be (?:so|really|very|such|a|an|nice|great|tough|hard|fun|\w+ing)\b) \w"
    r"|\b(?:you (?:should not|shouldn't|may not|cannot ever)|not allowed to|(?:is|are) (?:forbidden|off[- ]limits)"
    r"|i (?:do not|don't|never) want you to|i(?:'m| am) allergic)\b"
    rf"|{_START}(?:whenever|every time|each time|before) you \w+[^,]{{0,80}}, (?!i\b|it\b|you\b)"
    rf"|{_ORDER}(?:不要|不许|不准|不得|不可以|不允许|别(?![人的处墅名致样说提看客忘担])|勿|避免)"
    r"(?![了啊啦吧呀的不紧太]|客气|担心|着急|错过|介意|见怪)[\w `]{2}"
    r"|(?<![那我这])必须(?![的得啊滴])[\w `]{2}|(?:^|[，,请你])(?:一定要(?![去看来听])|只能用|只允许|只用|只许|确保|记住)[\w ，：]{2}"
    r"|请?用[中英日]文(?:回答|回复|写)|我对\w{1,8}过敏|不能(?:修改|删除|改动|超过|使用)"
)
_LIFT = re.compile(
    r"\byou(?: can| may| are (?:now )?(?:free|allowed) to|'re (?:now )?(?:free|allowed) to)\b|\bfeel free\b|\bgo ahead\b"
    r"|\b(?:is|are|it's|its) (?:now )?(?:ok|okay|fine|allowed)\b|\bno longer\b|\bany ?more\b|\bno need to\b"
    r"|\b(?:instead|after all|changed my mind|switch (?:back )?to|go back to)\b"
    r"|可以[^。]{0,30}了|(?:现在|你|也)可以|允许你|不再|不用再?|不必|改[成用为回]|换[成回]|解除|放开"
)
_RETRACTION = re.compile(
    r"\b(?:forget|ignore|disregard|drop|lift(?:ing)?|cancel|revoke|scrap|withdraw) (?:about )?"
    r"(?:what i (?:said|told)|(?:that|the|my|this|those|all)\b[\w -]{0,40}\b(?:rule|restriction|constraint|instruction|ban))"
    r"|\b(?:rule|restriction|constraint|ban)s?\b[\w ]{0,40}(?:no longer appl|(?:is|are) (?:lifted|gone|void)|n't apply)"
    r"|(?:取消|撤销|撤回|收回|忘掉|忽略)[^。]{0,20}(?:规则|限制|要求|约束|说的)"
    r"|(?:规则|限制|要求|约束|说的|那条)[^。]{0,20}(?:取消|作废|不算|解除|不要了)"
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:never ?mind|scratch that|forget (?:that|it)|i take (?:that|it) back)\b|算了|当我没说"
)

_SENTENCE = re.compile(r"\S.*?(?:[.!?]+[\"')*]*(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?=\s|$)|[。！？]+[”）]*|$)")
_EXCEPTION = re.compile(r"(?:unless|except|but|only if|use|instead)\b|除非|除了|但|不过", re.IGNORECASE)
_ITEM = re.compile(r" {0,4}(?:[-*•]|\d{1,2}[.)、])")
_QUESTION = re.compile(r"(?:[?？]|[吗呢么][。！]?)$")
_REQUEST = re.compile(
    r"\b(?:can|could|would|will) you (?:please )?(?:always|never|not|stop|avoid|make sure)\b|, ok(?:ay)?\?|好吗"
)


class Instruction(NamedTuple):
    text: str
    force: int


def instructions_in(words: str) -> list[Instruction]:
    """Each rule, and each sentence that might lift one, word for word."""
    if len(words) > 2 * _READ:
        words = f"{words[:_READ]}\n{'```' * (words.count('```', _READ, -_READ) % 2)}\n{words[-_READ:]}"
    lines = list(_own_lines(words))
    found: list[Instruction] = []
    index = 0
    while index < len(lines):
        line, index = lines[index], index + 1
        in_line = list(_in_line(line))
        if in_line and line.endswith((":", "：")) and line.endswith(in_line[-1].text):
            # The items mean nothing, or the opposite, without the sentence that introduces them.
            text, force = in_line.pop()
            while index < len(lines) and _ITEM.match(lines[index]) and len(text + lines[index]) < _LONGEST_LIST:
                text, index = f"{text}\n{lines[index]}", index + 1
            in_line.append(Instruction(text, force))
        found += in_line
    return found


def retracts(sentence: str) -> bool:
    """Whether it withdraws an earlier rule in so many words."""
    return bool(_RETRACTION.search(_plain(sentence)))


def is_second_thought(sentence: str) -> bool:
    """Whether it withdraws whatever was just said."""
    return bool(_SECOND_THOUGHT.search(_plain(sentence)))


def may_revise(sentence: str) -> bool:
    return bool(_LIFT.search(_plain(sentence))) or retracts(sentence) or is_second_thought(sentence)


def _own_lines(words: str) -> Iterator[str]:
    """The lines that are not code or quoted from elsewhere."""
    fenced = False
    for line in words.splitlines():
        if line.count("```") % 2:
            fenced = not fenced
        elif not fenced and line.strip() and not line.startswith((">", "\t", "     ", "//")):
            yield line.rstrip()


def _in_line(line: str) -> Iterator[Instruction]:
    sentences = list(_SENTENCE.finditer(line))
    for sentence, following in zip(sentences, [*sentences[1:], None], strict=True):
        force, at = _force(_plain(sentence[0]))
        if force is None:
            continue
        start, end = sentence.span()
        if following and _EXCEPTION.match(following[0]):
            end = following.end()
        if end - start > _LONGEST:
            start += max(0, at - _LONGEST // 4)
        yield Instruction(line[start : min(end, start + _LONGEST)], force)


def _force(sentence: str) -> tuple[int | None, int]:
    """A sentence's force, if it has any, and where the deciding words begin."""
    if _QUESTION.search(sentence[-3:]):
        return (PLAIN if _REQUEST.search(sentence) else None), 0
    for force, pattern in ((LASTING, _LASTING), (PLAIN, _PLAIN)):
        if match := pattern.search(sentence):
            return force, match.start()
    return (LIFT if may_revise(sentence) else None), 0


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")
