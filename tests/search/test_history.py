import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxfold.messages import Message, Part
from ctxfold.search import HistoryIndex
from tests.search.histories import history, refs
from tests.shrink.samples import prose, sentence


def call(name, arguments, id="c1"):
    return Message("assistant", (Part("call", arguments, id, name),))


def result(text, id="c1"):
    return Message("tool", (Part("result", text, id),))


@pytest.mark.parametrize(("wanted", "other"), [("A123", "A124"), ("ORD-12-34", "ORD-34-12"), ("4711", "47110")])
def test_the_exact_identifier_comes_first(wanted, other):
    long = f"{sentence(random.Random(0)) * 6} {wanted}"
    chat = history(f"late order refund {other}", long, long, long)
    assert refs(HistoryIndex().search(chat, f"late order refund {wanted}")) == ["1", "2", "3", "0"]


def test_chinese_is_found_by_its_words():
    chat = history("我想退货，款式不对", "退款会在三天内到账", "好的")
    assert refs(HistoryIndex().search(chat, "退款多久到账"))[0] == "1"


def test_a_hit_is_the_matching_passage_of_a_long_message():
    filler = prose(random.Random(0), 200)
    [hit] = HistoryIndex().search(history(f"{filler} The vault code is 7. {filler} A vault."), "vault code")
    assert "The vault code is 7." in hit.text
    assert len(hit.text) <= 600


def test_the_limit_counts_messages():
    chat = history("vault " * 5_000, "a vault door", "the vault is shut and dark", "nothing")
    assert [len(HistoryIndex().search(chat, "vault", limit)) for limit in (0, 2, 9)] == [0, 2, 3]


def test_calls_and_results_are_searched_and_system_messages_are_not():
    chat = history(Message.of_text("system", "vault"), call("open", '{"what": "the\\nvault"}'), result("vault opened"))
    assert sorted(refs(HistoryIndex().search(chat, "vault"))) == ["1", "2"]


@pytest.mark.parametrize("name", ["ctxfold_recall", "mcp__ctxfold__ctxfold_recall"])
def test_what_recall_repeated_is_no_hit(name):
    chat = history("The vault code is 7.", call(name, '{"query": "vault code"}'), result("#0 The vault code is 7."))
    assert refs(HistoryIndex().search(chat, "vault code")) == ["0"]


def test_nothing_to_find_gives_no_hits():
    assert HistoryIndex().search([], "vault") == HistoryIndex().search(history("", "vault"), " ") == []


def test_a_shared_index_answers_each_branch_as_a_new_one_would():
    rng = random.Random(0)
    texts, branches = [], []
    for _ in range(60):
        texts = texts[: rng.randint(len(texts) // 2, len(texts))] + [prose(rng, rng.choice([1, 20])) for _ in range(4)]
        branches.append((history(*texts), sentence(rng)))
    index = HistoryIndex()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda branch: index.search(*branch), branches))
    assert answers == [HistoryIndex().search(*branch) for branch in branches]
    assert all(answers)
