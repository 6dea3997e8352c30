"""The wording by which people lay down rules and lift them, in English and Chinese. All of it is in lower case."""

from __future__ import annotations

from typing import Literal, NamedTuple

Sense = Literal[
    "lasting",  # a rule that says it is meant to last
    "plain",  # any other rule
    "request",  # a rule put as a question
    "change",  # may revise a rule on the same subject
    "retraction",  # withdraws a rule in so many words
    "undo",  # withdraws whatever was just said
]


class Cue(NamedTuple):
    """Three patterns: the telling `words`, and what must come just before and just after them."""

    sense: Sense
    words: str
    before: str = ""
    after: str = ""


# An order begins its clause, softeners aside. That parts "never push" from "I never push".
_CLAUSE = (
    r"(?:^|[,;:(—–] ?| - |\b(?:please|but|remember(?: to)?|by the way|note|important) )[-*•#\d.) ]*"
    r"(?:(?:please|pls|and|but|also|just|so|oh|ok|okay|now|then|btw|again|let's)[, ]+)*\**"
)
_CLAUSE_ZH = r"(?:^|[\s，,；;：:、（(请你您也但都先时中里前后]|记住|记得|注意|另外|还有|时候|千万|绝对|一定|可)"

# What follows is a bare verb, and not a story ("never liked"), a remark ("always nice") or a courtesy ("don't worry").
_ORDER = (
    r"\**,? (?!(?:(?!embed)\w+[^e\W]ed|\w{2,}(?<!br)(?<!str)ing|\w+[^su\W]s|been|was|were|had"
    r"|have(?! the| it)|seen|saw|heard"
    r"|thought|knew|known|felt|got|made|did|done|gone|went|met|an?|the|so|too|t?here|good|great|nice|happy|glad|fun"
    r"|full|i|you|we|they|in|on|at|for|up|mind|know|think|feel|see|care|understand|really|worry|hesitate|quit|give up"
    r"|be (?:afraid|shy|silly|sorry|sad)|get me wrong|forget[,.! ]+(?!to|that|the)|let (?:anything|anyone))\b)\S"
)
# "Must" as a duty, and not as a guess ("that must be hard") or a tip ("a must").
_DUTY = (
    r" (?!(?:have (?:been|\w+ed|felt|had)|feel|say|admit|try|see|visit|love|miss|still|really"
    r"|be (?:so|really|very|such|quite|nice|great|tough|hard|fun|awesome|incredible|proud|\w+(?:ing|ful)))\b)\w"
)
_ORDER_ZH = (
    r"(?![了啊啦吧呀的不紧太得滴]|客气|担心|着急|错过|介意|见怪|知道"
    r"|(?:[这那][个些件]|它)\w{0,6}了|[要得]?一?[去看来听][看吃一的啊，。！])[\w `]{2}"
)
_RULE = r"(?:rule|restriction|constraint|instruction|requirement|ban)s?"

ENGLISH = (
    Cue("lasting", "never|always|do not ever|don'?t ever", _CLAUSE, _ORDER),
    Cue("lasting", "never|always", r"\b(?:must|should|shall|may|you are to|you to|you will|(?<!, )we) ", _ORDER),
    Cue("lasting", "from now on|from here on|going forward|henceforth|under (?:no|any) circumstances?|at all times"),
    Cue("lasting", "whatever you do|in (?:all )?future|for the rest of (?:this|the|our) (?:conversation|chat|session)"),
    Cue("lasting", _RULE, rf"{_CLAUSE}(?:\w+ ){{0,2}}", r"\**:"),
    Cue("plain", "do not|don'?t", rf"{_CLAUSE}|\band ", _ORDER),
    Cue("plain", "avoid|refrain from|make sure|be sure to|ensure|remember (?:to|that)|keep in mind", _CLAUSE, r" \S"),
    Cue("plain", "stick (?:to|with)|call me|address me|no more|use only|prefer", _CLAUSE, r" \S"),
    Cue("plain", "stop", _CLAUSE, r" \w+ing\b"),
    Cue(
        "plain", "no", _CLAUSE, r" (?!worries|thanks|problems|guess)(?:\w+ )?\w{3,}s(?:, please| please| allowed|\W*$)"
    ),
    Cue("plain", "use", _CLAUSE, r" .{1,50}\b(?:not|only|everywhere|throughout|for (?:all|every\w*)|rather than)\b"),
    Cue("plain", "without", after=r" (?:my|asking|checking with me|(?:\w+ )?(?:approval|permission|confirmation))\b"),
    Cue("plain", "should|(?:has|have|needs?) to", r"(?:\b(?:all|every|each|any) [\w -]{1,30}|^you) ", _DUTY),
    Cue("plain", "(?:has|have|needs?) to", after=r" (?:stay|remain|\w+ (?:me )?(?:before|first))\b"),
    Cue("plain", "can't|cannot|can not", r"\b(?:we|you) ", r" (?:use|change|touch|modify|exceed|break|add|delete)\b"),
    Cue("plain", "prefer|want", r"\bi(?:'d)? ", r" (?:all|every|.{0,30}\b(?:answers|replies|responses))\b"),
    Cue("plain", "only", _CLAUSE, r" (?:ever|use|edit|change|touch|modify|reply|answer|respond|write|run|book)\b"),
    Cue("plain", "reply|answer|respond|write", _CLAUSE, r" (?:only |to me |everything |all \w+ )?in\b"),
    Cue("plain", "ask|check with|confirm with|tell", _CLAUSE, r" (?:me )?(?:first|before)\b"),
    Cue("plain", "keep|leave", _CLAUSE, r" .{1,50}\b(?:short|brief|under|below|unchanged|untouched|intact|alone)\b"),
    Cue("plain", "whenever|every time|each time|before", _CLAUSE, r" you \w[^,]{0,80}, (?!i\b|it\b|you\b)"),
    Cue("plain", "must(?:n't)?", r"(?<!\bi )(?<!\ba )(?<!^that )(?<=[\w`] )", _DUTY),
    Cue("plain", "should not|shouldn't|may not", r"\byou ", _ORDER),
    Cue("plain", "not allowed|forbidden|prohibited|required|off[- ]limits", r"(?:\bis|\bare|'re|'s) (?:strictly )?"),
    Cue("plain", "want you to", r"\bi (?:do not|don't|never) "),
    Cue("plain", "allergic", r"(?:'m|\bam|\bis) (?:\w+ )?"),
    Cue("request", "always|never|not|stop|avoid", r"\b(?:can|could|would|will) you (?:please )?"),
    Cue("change", "can|may|free to|allowed to", r"\b(?:you|now we|feel)(?: are|'re)? (?:now )?", "(?!'t)"),
    Cue("change", "ok|okay|fine|allowed", r"(?:\bis|\bare|'s) (?:now )?"),
    Cue("change", "go ahead|no longer|any ?more|no need to|instead|after all|changed my mind|switch to|back to"),
    Cue("change", "actually|from now on|going forward"),
    Cue("retraction", "forget|ignore|disregard|drop|lift|lifting|revoke|scrap", after=rf" [\w -]{{0,50}}\b{_RULE}\b"),
    Cue("retraction", "forget|ignore|disregard", after=r" (?:about )?what i (?:said|told)"),
    Cue("retraction", _RULE, after=r"[\w ]{0,40}(?:no longer appl|(?:is|are) (?:lifted|gone|void)|n't apply)"),
    Cue("undo", "never ?mind|scratch that|forget (?:that|it)|take (?:that|it) back"),
)

CHINESE = (
    Cue(
        "lasting",
        "永远|绝对|千万|始终|任何时候|任何情况下|无论如何",
        after=rf"都?(?:不[要许准得能]|不可以|别|必须){_ORDER_ZH}",
    ),
    Cue("lasting", "永远|始终|总是|每次", _CLAUSE_ZH, r"[^，。]{0,10}(?:都要|都得|使用|只用|保持|回复|回答)|用"),
    Cue("lasting", "严禁|切勿|务必|一律|绝不[能要许可]|从现在开始|从现在起|从今以后|从今往后"),
    Cue("lasting", "禁止", _CLAUSE_ZH),
    Cue(
        "lasting",
        "以后|今后|往后|接下来",
        _CLAUSE_ZH,
        r"[^，。,]{0,12}(?:不要|别再?[用改动删]|必须|都要|都用|只用|请)(?!了)",
    ),
    Cue("lasting", "规则|约束|要求|注意事项", r"^\w{0,4}", "[：:]"),
    Cue("plain", "不要|不许|不准|不允许|请勿", r"(?<![要我他她并还准许得看说算])(?<!我[也都就])", _ORDER_ZH),
    Cue("plain", "不得(?!已)|不可以|别(?![人处墅名致样说提看])|避免", _CLAUSE_ZH, _ORDER_ZH),
    Cue("plain", "所有|全部|每次|凡是", _CLAUSE_ZH, r"[^，。]{1,14}(?:都要|都得|都用|前先|要先)"),
    Cue("plain", "统一[用使按以]|先问我|先[跟和找向]我确认|[没未][有经][^，。]{0,4}(?:同意|允许|确认|批准)"),
    Cue("plain", "预算|回答|回复|字数", after=r"[^，。]{0,4}(?:不超过|最多|尽量|控制在|要简|保持)"),
    Cue(
        "plain",
        "不要|不许|不准|不得|不能|不允许",
        after=r"(?:修?改|删|动|碰|变|超过|使?用|提交|推送|出现|包含|泄露)(?!了)",
    ),
    Cue("plain", "别[动改删碰]", r"(?<![特区分类级告个性差识辨])"),
    Cue("plain", "必须", r"(?<![那我这是得])", _ORDER_ZH),
    Cue(
        "plain",
        "一定要|只能(?=修?改|使?用|读|访问)|只允许|只用|只许|确保|记得|叫我|称呼我",
        r"(?:^|[，,：请你])",
        _ORDER_ZH,
    ),
    Cue("plain", "记住", r"(?:^|[，,请你])", r"[\w，：]{2}"),
    Cue("plain", "用[中英日][文语]", after="(?:回答|回复|写)"),
    Cue("plain", "过敏", r"对\w{1,8}"),
    Cue("plain", "不吃|不能吃", "我"),
    Cue("request", "不要|别再", r"(?:能不能|可不可以|能否|可以|请)"),
    Cue("change", "可以", after=r"[^。]{0,30}了"),
    Cue("change", "可以|允许", r"(?:现在|你|这次)"),
    Cue("change", "允许你|不再|不用|不必|改[成用为回]|换[成回]|解除|放开|以后|从现在"),
    Cue("retraction", "取消|撤销|撤回|收回|忘掉|忽略", after=r"[^。]{0,20}(?:规则|限制|要求|约束|说的)"),
    Cue("retraction", "规则|限制|要求|约束|说的|那条", after=r"[^。]{0,20}(?:取消|作废|不算|解除|不要了)"),
    Cue("undo", "算了|当我没说"),
)
