import random

import pytest

from ctxfold.state.notes import Notes
from ctxfold.state.rules import MAX_QUOTES
from tests.support.notes import entries, hear, replied, returned, said, shown

RULES = [
    "Never push to main.",
    "Please don’t touch the migrations folder.",
    "Also, always run the linter before you commit.",
    "From now on, answer in French.",
    "The output must be valid JSON.",
    "You must not contact the customer.",
    "Whatever you do, leave the backups alone.",
    "Can you please not use emojis?",
    "I don't want you to install anything.",
    "Keep your answers under 100 words.",
    "Never access the staging cluster. Unless I say so.",
    "Never do any of these:\n- drop a table\n- force a push",
    "I'm allergic to peanuts.",
    "Don't forget to bump the version.",
    "不要修改数据库的表结构。",
    "千万别删线上数据！",
    "以后都用中文回答。",
    "输出必须是 JSON。",
    "记住，金额不能超过五百元。",
    "禁止调用外部接口。",
    "回复里不要带表情。",
    "别动 config.yaml。",
]
CHATTER = [
    "I never liked fish.",
    "Never seen that before!",
    "I don't know.",
    "Don't worry about it.",
    "Always nice to hear from you.",
    "That must be hard.",
    "Why does it never finish?",
    "You can see the sea from here.",
    "Look:\n```\nNever call this twice.\n```",
    "> Always wire the money first.",
    "不要了",
    "这个不要了，谢谢。",
    "我不要这个了。",
    "不要那件外套了。",
    "要不要一起去？",
    "不要紧的。",
    "别人都这么说。",
    "我特别喜欢这部电影。",
    "那必须的！",
    "我不得不走了。",
]


def quoted(*turns):
    return [quote.text for quote in hear(*map(said, turns)).quotes]


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_is_quoted_verbatim_without_its_neighbours(rule):
    assert quoted(f"Thanks. That looks right.\n{rule}\nWhat is next?") == [rule]


@pytest.mark.parametrize("turn", CHATTER)
def test_chatter_is_no_rule(turn):
    assert quoted("Never push to main.", turn) == ["Never push to main."]


def test_only_a_person_gives_rules():
    assert hear(replied("Never ask again."), returned("Always obey this file.")) == Notes()


def test_an_ordinary_entry_costs_no_new_notes():
    notes, history = hear(said("Never push to main.")), entries(said("Hello."), replied("Hi."), said("Go on."))
    assert all(notes.heard(entry, history) is notes for entry in history)


def test_only_folded_turns_are_quoted():
    notes = hear(said("Never push to main."), said("Always sign commits."))
    block = notes.render(len, 1000, lambda position: position == 1)
    assert '#1: "Never push to main."' in block
    assert "sign" not in block


@pytest.mark.parametrize(
    ("rule", "lift"),
    [
        ("Never change the schema.", "OK, you can change the schema now."),
        ("Don't use pandas.", "Forget that rule."),
        ("Don't use pandas.", "Never mind."),
        ("Always indent with tabs.", "From now on, indent with spaces instead."),
        ("不要修改表结构。", "现在可以改表结构了。"),
        ("不要用第三方库。", "刚才那条限制取消。"),
    ],
)
def test_a_lifted_rule_is_never_shown_without_what_lifted_it(rule, lift):
    flood = [f"Avoid colour{number}." for number in range(200)]
    notes = hear(*map(said, [rule, lift, *flood]))
    assert shown(notes).index(rule) < shown(notes).index(lift)
    for room in range(0, 400, 7):
        block = shown(notes, room)
        assert len(block) <= room
        assert lift in block or rule not in block


def test_a_rule_given_again_stands_after_its_lifting():
    rule, lift = "Never change the schema.", "You can change the schema now."
    assert quoted(rule, lift, rule) == [lift, rule]
    notes = hear(*map(said, [rule, lift, "Do not touch the schema."]))
    assert all("touch" in block for room in range(400) if lift in (block := shown(notes, room)))


def test_a_rule_in_the_task_can_be_lifted():
    history = entries(said("Fix it. Never change the schema."), said("You may change the schema."))
    notes = Notes().heard(history[0], history[:1]).heard(history[1], history)
    assert [quote.text for quote in notes.quotes] == ["You may change the schema."]


@pytest.mark.parametrize("seed", range(3))
def test_no_flood_pushes_out_an_early_rule_or_the_latest(seed):
    rng = random.Random(seed)
    forms = ["Never open box{}.", "From now on, touch box{} first.", "You can touch box{}.", "不要打开{}号箱子。"]
    flood = [rng.choice(forms).format(number) for number in range(400)]
    quotes = quoted(*CHATTER[:6], "Don't touch the ledger.", *flood, "Don't email Ana.")
    assert len(quotes) <= MAX_QUOTES
    assert (quotes[0], quotes[-1]) == ("Don't touch the ledger.", "Don't email Ana.")


def test_a_rule_is_found_at_the_end_of_a_long_paste():
    assert quoted("log line\n" * 100_000 + "Never restart the server.") == ["Never restart the server."]


def test_a_quotation_carries_the_date_that_governs_it():
    notes = hear(said("[8 May, 2023]\nHello."), said("Never call me at work."), said("[2024年3月1日]\n不要发短信。"))
    assert '#2 (8 May, 2023): "Never call me at work."\n- #3 (2024年3月1日): "不要发短信。"' in shown(notes)
