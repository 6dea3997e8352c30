import json
import re

from ctxfold.state.facts import MAX_FACTS, key_facts
from tests.support.notes import entries, replied, returned, said


def test_each_fact_has_its_kind_line_ref_and_role():
    facts = key_facts(
        entries(
            said("Hello.\nMy order is A123, and it cost $1,299.50."),
            replied("See https://example.com/a?b=1, and/or src/app/main.py."),
            returned("订单号是B77-9，退款35元"),
        )
    )
    assert [(fact.value, fact.kind, fact.ref, fact.role) for fact in facts] == [
        ("A123", "id", 0, "user"),
        ("$1,299.50", "number", 0, "user"),
        ("https://example.com/a?b=1", "url", 1, "assistant"),
        ("src/app/main.py", "path", 1, "assistant"),
        ("B77-9", "id", 2, "tool"),
        ("35元", "number", 2, "tool"),
    ]
    assert facts[0].line == "My order is A123, and it cost $1,299.50."


def test_a_value_in_one_long_line_keeps_its_key():
    record = json.dumps({"note": "word " * 200, "tracking": "ZX9981", "more": "word " * 200})
    (fact,) = key_facts(entries(returned(record)))
    assert '"tracking": "ZX9981"' in fact.line
    assert len(fact.line) < 200


def test_output_cannot_crowd_out_what_a_person_said():
    listings = [returned("\n".join(f"item K{n}x{row}" for row in range(100))) for n in range(50)]
    facts = key_facts(entries(said("I am customer C4711."), *listings))
    assert (len(facts), facts[0].value) == (MAX_FACTS, "C4711")


def test_an_excerpt_never_cuts_a_value_in_two():
    ids = [f"ZX{number}00000{number}" for number in range(60)]
    facts = key_facts(entries(returned(json.dumps([{"id": id_} for id_ in ids]))))
    assert [fact.value for fact in facts] == ids
    for fact in facts:
        assert f'"id": "{fact.value}"' in fact.line
        assert set(re.findall(r"\w*\d\w*", fact.line)) <= set(ids)


def test_an_amount_keeps_its_unit_and_a_phone_its_groups():
    facts = key_facts(
        entries(said("合同总额1.2亿元，定金5万，电话138 0123 4567。It cost $1.5 million, and took 8 GB."))
    )
    assert {fact.value for fact in facts} == {"1.2亿元", "5万", "138 0123 4567", "$1.5 million", "8 GB"}
