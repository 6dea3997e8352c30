"""What the default strategy keeps of a request that is finished, and of one that has only begun."""

import random

import pytest

from ctxfold import Context
from tests.support.coding import CodingSession
from tests.support.dialects import DIALECTS, text_in
from tests.support.runs import SYSTEM, assistant, call, result, user

HITS = "".join(f"{line}:    self.column_{line} = widths[{line}]\n" for line in range(100, 112))
CRASH = "E       AttributeError: no_such_index\nFAILED tests/test_sort.py::test_lookup\n1 failed, 18 passed in 0.27s\n"


def bash(name, command, output):
    return [call(name, name="bash", arguments={"command": command}), result(name, f"{output}\n[exit 0]")]


def source(name, functions):
    return "".join(
        f"def {name}_{n}(rows):\n    return [row.{name} + {n} for row in rows]\n\n\n" for n in range(functions)
    )


def edit(name):
    arguments = {"path": f"{name}.py", "old_str": f"row.{name} + 7 ", "new_str": f"row.{name} + SEVEN "}
    return [call(f"edit_{name}", name="edit", arguments=arguments), result(f"edit_{name}", "ok")]


def request(name, functions=200):
    """The messages that each call of one request adds."""
    return [
        [user(f"Now change the module {name}, please.")],
        bash(
            f"find_{name}", f"ticket {name}; grep -n column table.py", f"created TCK-{len(name)}00{functions}\n{HITS}"
        ),
        bash(f"read_{name}", f"cat {name}.py", source(name, functions)),
        bash(f"try_{name}", "pytest -q | tail", CRASH),
        edit(name),
    ]


def views(calls):
    """Each view that a fold has just made."""
    context, history = Context("gpt-4o", 16_000, store=":memory:"), []
    for messages in calls:
        history += [assistant("That is done.")] * bool(history and messages[0]["role"] == "user") + messages
        view = context.fit(history[:])
        if context.report.folded:
            yield view


def work(*names):
    return [messages for name in names for messages in request(name)]


def test_a_finished_request_leaves_its_steps_and_new_ids_but_not_what_it_looked_at():
    *_, view = views(work("a", "bb", "ccc", "dddd", "eeeee", "ffffff"))
    first = text_in(view).partition("Now change the module bb")[0]
    assert "created TCK-100200" in first and "cat a.py" in first and "FAILED" in first
    assert "column_105" not in first and "no_such_index" not in first and "def a_" not in text_in(view)


def test_later_folds_come_between_requests_and_keep_the_last_edit():
    names = ["a", "bb", "ccc", "dddd", "eeeee", "ffffff", "ggggggg", "hhhhhhhh"]
    _, *later = views(work(*names))
    assert later and all(view[-1]["role"] == "user" for view in later)
    for view in later:
        last = names[names.index(view[-1]["content"].split()[4].rstrip(",")) - 1]
        assert f"row.{last} + SEVEN" in text_in(view)


def test_a_request_that_has_only_begun_keeps_what_it_has_read():
    reads = [bash(name, f"cat {name}.py", source(name, 230)) for name in ("one", "two")]
    [view] = views([*work("a", "bb"), [user("Now merge one.py and two.py.")], *reads])
    assert view[-4:] == [*reads[0], *reads[1]]


def test_a_small_step_between_reading_and_editing_does_not_cost_the_read():
    read, ticket = bash("one", "cat one.py", source("one", 420)), bash("t", "ticket 'Merge one.py'", "TCK-77")
    [view] = views([*work("a", "bb"), [user("Now merge one.py.")], read + ticket])
    assert view[-4:] == read + ticket


def test_the_answer_to_a_plan_goes_on_with_its_files():
    plan = [[user("How would you speed up plan.py?")], bash("plan", "cat plan.py", source("plan", 20))]
    big = bash("log", "make", "compiling the project, which takes a while\n" * 1_000)
    [view] = views([*work("a", "bb"), *plan, [user("Go ahead.")], edit("a"), big])
    assert "def plan_19(rows)" in text_in(view)


def test_a_quoted_error_is_not_taken_for_the_commands_own():
    manual = (
        "created TCK-1234\n```console\n$ tool --port\nerror: option '--port' needs a value\n```\n" + "Prose.\n" * 300
    )
    [view] = views(
        [[user("Read the manual.")], bash("m", "ticket x; grep -h -A40 port *.md", manual), *work("a", "bb", "c", "d")]
    )
    assert "TCK-1234" in text_in(view) and "needs a value" not in text_in(view)


@pytest.mark.parametrize(
    "usage",
    [
        "usage: till [-h] [--reason TEXT]\n            {refund,voucher} ORDER\n",
        "The shop's till.\n  ./till refund ORDER SUM\n  ./till voucher ORDER\n",
    ],
)
def test_a_programs_usage_outlasts_its_request_and_a_list_of_files_does_not(usage):
    files = "".join(f"orders/order_{number}.txt\n" for number in range(200))
    look = bash("till", "./till; find orders", f"{usage}\n{files}")
    [view] = views([[user("Look around.")], look, *work("a", "bb", "c", "d")])
    assert usage in text_in(view) and "order_100" not in text_in(view)


def test_a_programs_short_answer_outlasts_the_source_beside_it():
    made = bash("made", "./provision; cat a.py", f"The password is swordfish\n{source('a', 200)}")
    [view] = views([[user("Set it up.")], made, edit("a"), *work("bb", "c", "d")])
    assert "swordfish" in text_in(view)


def policy(name, clauses=30):
    return f"# {name}\n\n" + "".join(f"第 {n} 条：{name}的，按实付的 {n}% 退款，运费不退。\n" for n in range(clauses))


def batch(name, *numbers):
    """A desk's request: one command prints a policy, some letters and their orders."""
    letters = "\n".join(f"==> letters/L{n}.txt <==\n请把第 {n} 号的钱退给我，我已经等了很久了。\n" for n in numbers)
    orders = "".join(f"== 订单 QH2503000{n} ==\n" + f"  03-1{n % 9} 快递员正在派送\n" * 150 for n in numbers)
    command = f"cat {name}.md; tail -n +1 letters/L*; python desk.py order"
    return [
        [user(f"接着办{name}的信，规定在 {name}.md 里。")],
        bash(f"read{numbers[0]}", command, policy(name, 12) + letters + orders),
        bash(f"pay{numbers[0]}", "python desk.py refund", f"退款成功\n流水号 TK9000{numbers[0]}"),
    ]


def test_finished_cases_leave_their_serials_and_rules_but_not_their_letters_or_headings():
    [view, *_] = views([*batch("returns", 11, 12, 13), *batch("delays", 14, 15, 16), *batch("prices", 17, 18, 19)])
    finished = text_in(view)
    assert "TK900011" in finished and f"File returns.md, as of #1:\n```\n{policy('returns', 12)}```" in finished
    assert "第 11 号" not in finished and "QH250300012" not in finished


def test_no_clause_of_a_document_is_quoted_alone_as_a_measurement():
    mixed = bash("mixed", "cat returns.md; python desk.py ledger", policy("退货") + "合计 12 元")
    [view] = views([[user("看看规定。")], mixed, edit("a"), *work("a", "bb", "c", "d")])
    assert "desk.py ledger" in text_in(view) and "运费不退" not in text_in(view)


def test_the_first_programs_answer_is_not_drowned_by_the_next():
    orders = "".join(f"order {n} of a kettle is on its way to city {n % 7}\n" for n in range(150))
    opened = bash("open", "./desk open; ./desk orders", f"Shift opened\nThe till holds 7122.67\n\n{orders}")
    [view] = views([[user("Open the desk.")], opened, *work("a", "bb", "c", "d")])
    assert "7122.67" in text_in(view) and "order 80 " not in text_in(view)


def test_each_program_of_a_long_command_keeps_its_new_id():
    command = "; ".join(f"./desk refund {n} '{'退货，金卡会员，免运费。' * 3}'" for n in range(7))
    paid = bash("pay", command, "".join(f"connecting\nserial TK90001{n}\nnotified\n" for n in range(7)))
    *_, view = views([[user("Pay them all.")], paid, *work(*"abcdefghijkl")])
    assert all(f"TK90001{n}" in text_in(view) for n in range(7))


def test_the_time_of_a_passed_test_is_no_measurement():
    passed = "".join(f"  ✔ converts case {n} (0.{n}13ms)\n" for n in range(40)) + "ℹ pass 40\nℹ fail 0"
    [view] = views([[user("Test it.")], bash("t", "node --test", passed), *work("a", "bb", "c", "d")])
    assert "pass 40" in text_in(view) and "converts case" not in text_in(view)


def test_an_unseen_change_does_not_bring_back_a_finished_requests_copy():
    change = bash("change", "sed -i s/rows/lines/ a.py; make", "compiling, which takes a while\n" * 1_200)
    [view] = views([*work("a", "bb"), [user("Now rename the rows.")], change, bash("last", "make", "built\n" * 500)])
    assert "a.py" in text_in(view) and "OUTDATED" not in text_in(view)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["chat", "anthropic"])
def test_reading_ahead_changes_no_view(name, seed):
    session = CodingSession(random.Random(seed), DIALECTS[name]())
    plain, ahead = (Context(budget=9_000, store=":memory:") for _ in range(2))
    for _ in range(60):
        session.step()
        body = session.dialect.body(SYSTEM, session.history[:])
        session.sent = plain.fit_request(body)
        fit = ahead.prepare(body)
        fit.read_ahead()
        assert fit.request == session.sent
    assert plain.report.folds
