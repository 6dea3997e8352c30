import json
import random

import pytest

from ctxfold.shrink import shrink, shrink_json
from tests.shrink import samples
from tests.shrink.properties import tokens


@pytest.fixture
def orders():
    return samples.orders(random.Random(0), 2_000)


def shrunk(value, budget=400, query=""):
    short = shrink(json.dumps(value, indent=1), budget, query)
    json.loads(short)
    return short


@pytest.mark.parametrize(
    "change",
    [
        {"status": "failed"},
        {"error": "card 4242 expired"},
        {"total": 98765.5},
        {"status": "on hold"},
        {"note": "支付失败"},
    ],
)
def test_an_error_or_an_outlier_is_kept_with_its_id(orders, change):
    orders[1234] |= change
    short = shrunk({"orders": orders})
    assert "ORD-01234" in short
    assert json.dumps(*change.values(), ensure_ascii=False) in short


def test_an_error_a_match_and_an_outlier_share_the_room(orders):
    orders[500]["status"], orders[900]["total"] = "failed", -5000
    short = shrunk({"orders": orders, "next_page": "c9"}, 400, "ORD-01500")
    assert all(wanted in short for wanted in ("ORD-00500", "ORD-00900", "ORD-01500", '"next_page":"c9"'))


def test_a_matching_record_is_kept_whole(orders):
    assert orders[777] in json.loads(shrunk(orders, query="where is ORD-00777?"))


def test_a_key_can_match(orders):
    value = {f"part{n}": {"more": {"settings": orders[n]}} for n in range(150)}
    value["part99"]["more"]["retry_limit"] = 17
    assert '"retry_limit":17' in shrunk(value, query="retry limit")


def test_records_become_a_table_and_lose_nothing_if_that_fits():
    records = [{"identifier": n, "description": f"item {n}"} for n in range(40)]
    [table] = json.loads(shrunk(records))
    assert [dict(zip(table["[columns]"], row, strict=True)) for row in table["[rows]"]] == records


def test_the_first_record_is_whole_and_many_are_named(orders):
    short = shrunk(orders[:60], 600)
    assert json.loads(short)[0] == orders[0]
    assert all(order["id"] in short for order in orders[:60])


def test_gaps_count_what_they_leave_out():
    items = json.loads(shrunk(list(range(5_000)), 100))
    assert sum(int(item.split()[1]) if isinstance(item, str) else 1 for item in items) == 5_000


def test_values_keep_their_spelling():
    numbers = f"[1.10,1e5,-0,{'9' * 40}"
    assert shrink(f'{numbers},{" " * 9_000}"\\u597d\\ud800"]', 40) == f'{numbers},"好\\ud800"]'


def test_a_long_string_is_shrunk_by_its_own_kind():
    lines = samples.log_lines(random.Random(0), 900)
    lines[400] = "FATAL disk full"
    value = json.loads(shrunk({"exit_code": 1, "stdout": "\n".join(lines)}))
    assert value["exit_code"] == 1
    assert "\nFATAL disk full\n" in value["stdout"]


def test_json_inside_a_repr_is_freed_of_its_escapes():
    short = shrink(samples.wrapped(random.Random(0), 900), 300, "ORD-00150")
    assert short.startswith("Result(text='{")
    assert short.endswith("', is_error=False)")
    assert '"id":"ORD-00150"' in short


def test_so_is_a_repr_that_was_cut_short():
    short = shrink(samples.wrapped(random.Random(0), 900)[:40_000], 300, "ORD-00050")
    assert '"id": "ORD-00050"' in short


def test_json_after_a_header_stays_json(orders):
    header, body = shrink(f"HTTP/1.1 200 OK\n\n{json.dumps(orders)}", 300).split("\n\n")
    assert header == "HTTP/1.1 200 OK"
    assert json.loads(body)[0] == orders[0]


def test_broken_json_is_shrunk_as_text(orders):
    text = json.dumps(orders)[:-9]
    short = shrink(text, 300, "ORD-00777")
    assert short.startswith(text[:200])
    assert "ORD-00777" in short


def test_arguments_keep_their_keys_and_types(orders):
    arguments = {"content": samples.code(random.Random(0), 900), "rows": orders, "path": "a.py", "force": True}
    short = shrink_json(json.dumps(arguments), 200, tokens)
    value = json.loads(short)
    assert tokens(short) <= 200
    assert {key: type(field) for key, field in value.items()} == {key: type(field) for key, field in arguments.items()}
    assert value["path"] == "a.py"


@pytest.mark.parametrize(
    ("text", "least"), [('{"a": 1}', "{}"), ("[1, 2]", "[]"), ('"a b c"', '""'), ("{broken", "{}")]
)
def test_arguments_stay_valid_with_no_room(text, least):
    assert shrink_json(text, 0, tokens) == least


def test_arguments_that_are_not_json_become_json():
    assert json.loads(shrink_json("{broken", 50, tokens)) == {"text": "{broken"}
