import random

import pytest

from ctxfold.text.sentences import cut_passages, cut_sentences, date_line, sentences
from ctxfold.text.terms import terms
from tests.shrink.samples import anything


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("running", "She runs."),
        ("buy", "We bought it"),
        ("Zurich", "ZÜRICH"),
        ("Anna", "Anna’s"),
        ("user name", "getUserName()"),
        ("references_field", "self.references_field(x)"),
        ("models.py", "django/db/models.py:12"),
        ("ORD-12", "/orders/ORD-12/items"),
        ("A123", "订单Ａ１２３已发货"),
        ("退款", "申请退款了"),
        ("東京", "東京タワーへ"),
    ],
)
def test_a_text_has_every_term_of_its_query(query, text):
    assert set() < set(terms(query)) <= set(terms(text))


def test_common_words_and_punctuation_are_no_terms():
    assert terms("What is it that they didn't do? ___ --- \ud800\0") == []


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee met J. Smith in the U.S. Army.", 'He said "Go!"', "It cost 3.5 dollars, e.g. a coffee."],
        ["他说：“走吧。”", "好吗？", "好！"],
    ],
)
def test_sentences_end_where_a_reader_would_stop(expected):
    assert sentences(" ".join(expected)) == sentences("\n".join(expected)) == expected


def test_cuts_lose_nothing():
    for seed in range(60):
        text = anything(random.Random(seed))
        assert "".join(cut_sentences(text)) == "".join(passages := cut_passages(text, 50)) == text
        assert max(map(len, passages)) <= 50


@pytest.mark.parametrize(
    "line", ["[8 May, 2023]\n", "[2024-05-01 10:00] ", "Date: May 3\n", "【5月3日】", "## 2024/5/3\n"]
)
def test_a_dated_heading_is_a_date_line(line):
    assert date_line(f"{line}Hello") == line


@pytest.mark.parametrize("speech", ["The deadline is 5 May 2024\nHello", "[draft 12]\nHello", "Hello\n[8 May, 2023]"])
def test_other_openings_are_not(speech):
    assert date_line(speech) == ""
