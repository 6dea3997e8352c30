import json
import re

import pytest

from ctxfold import Context, CtxfoldError, count_tokens
from tests.support.dialects import DIALECTS, text_in
from tests.support.runs import SYSTEM, TASK, assistant, call, output, result, tool_loop, user

LONG = output("long", 400) + "\n" + "导出失败" * 900


@pytest.fixture
def ctx():
    context = Context("gpt-4o", 2_000, store=":memory:")
    context.fit([*tool_loop(20), call("long"), result("long", LONG), assistant("Order A123 is late."), user("Why?")])
    return context


def ask(context, **arguments):
    return context.run_tool("ctxfold_recall", json.dumps(arguments))


def test_a_ref_may_be_a_number_or_as_the_log_writes_it(ctx):
    assert ctx.recall(3) == ctx.recall("#3") == ask(ctx, ref=3) == output("step_0")
    assert ctx.recall(2) == 'bash({"path": "step_0"})'


@pytest.mark.parametrize("ref", [-1, 46, "twelve", "3.2", None, "3h1"])
def test_a_wrong_ref_is_an_error_for_the_program(ctx, ref):
    with pytest.raises(CtxfoldError, match=r"ref|no #"):
        ctx.recall(ref)


def test_pages_are_small_and_add_up_to_the_original(ctx):
    pieces, offset = [], 0
    while offset is not None:
        page = ask(ctx, ref="43", offset=offset)
        assert count_tokens(page) <= 500
        more = re.search(r"\n\[\d+ more characters: .* offset=(\d+)]$", page)
        pieces.append(page[: more.start()] if more else page)
        offset = more and int(more[1])
    assert "".join(pieces) == LONG and len(pieces) > 5


def test_lines_patterns_ranges_and_queries(ctx):
    assert ask(ctx, ref="43", lines="2-3") == "\n".join(LONG.split("\n")[1:3])
    assert ask(ctx, ref="43", pattern=r"COLUMN_39\b") == "#43, from bash long\n#43 line 40: " + LONG.split("\n")[39]
    assert ask(ctx, pattern="step_7 row 1:").startswith("#17, from bash step_7\n#17 line 2: step_7 row 1:")
    assert ask(ctx, pattern=r"(?i)(?<=order )(?:[a-z]\d{3}|\(?[0-9a-f]{8}(-\w{4}){3})").startswith("#44 line 1")
    assert ask(ctx, pattern="bash({").startswith("#2 line 1")
    assert ask(ctx, ref="44-45") == "#44\nOrder A123 is late.\n\n#45\nWhy?"
    assert ask(ctx, query="order A123").startswith("#44\nOrder A123")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("{", "JSON object"),
        ({}, "Give `ref`"),
        ({"ref": 999}, "#0 to #45"),
        ({"ref": 3, "lines": "abc"}, "40-80"),
        ({"ref": 3, "lines": "90-99"}, "1 to 12"),
        ({"ref": 3, "offset": -1}, "offset"),
        ({"ref": 3, "offset": 10**6}, "only"),
        ({"pattern": "nowhere"}, "No line"),
        ({"pattern": "(nowhere"}, "not a regular expression"),
        ({"pattern": r"\p{inf}"}, "not a regular expression"),
        ({"pattern": "(?au)x"}, "flags other than"),
        ({"pattern": "(?x)(a{1 000}) {1000}"}, "flags other than"),
        ({"pattern": "a(?R)?"}, "recursion"),
        ({"pattern": "((a{1000}){1000}){1000}"}, "repeats too much"),
        ({"pattern": "(" * 40 + "a" + ")+" * 40}, "repeats too much"),
        ({"pattern": "a|" * 600}, "1,000 characters"),
    ],
)
def test_a_wrong_call_gets_advice(ctx, arguments, advice):
    assert advice in ctx.run_tool("ctxfold_recall", arguments)


def test_one_of_several_results_has_a_suffix():
    dialect, ctx = DIALECTS["anthropic"](), Context(budget=2_000, store=":memory:")
    history = [user(TASK), *dialect.reply("Both.", [("a", "ls"), ("b", "ls")], "Hm.", dialect.body(SYSTEM, []))]
    view = ctx.fit_request(dialect.body(SYSTEM, [*history, *dialect.results([("a", "short"), ("b", LONG)])]))
    assert "[#2.2 is shrunk" in text_in(view)
    assert (ctx.recall("2.1"), ctx.recall("2.2")) == ("short", LONG)


def test_hidden_rounds_do_not_shift_the_clients_numbers():
    hidden = [message | {"ctxfold_hidden": True} for message in (call("r"), result("r", "recalled"))]
    ctx = Context("gpt-4o", 2_000, store=":memory:")
    view = ctx.fit([user(TASK), *hidden, assistant("Found it.")])
    assert view == [user(TASK), call("r"), result("r", "recalled"), assistant("Found it.")]
    assert (ctx.recall(1), ctx.recall("0h2")) == ("Found it.", "recalled")


def test_no_view_names_a_tool():
    assert "ctxfold_recall" not in text_in(Context("gpt-4o", 1_000, store=":memory:").fit(tool_loop(30)))


def test_a_hit_names_its_source_and_a_number_is_found_by_its_last_digits():
    context, history = Context(budget=9_000, store=":memory:"), [user(TASK)]
    for n in range(9):
        fetch = call(f"c{n}", name="fetch", arguments={"mode": "text", "url": f"https://shop.example/{n}"})
        history += [fetch, result(f"c{n}", f"订单{20250612379260 + 1111 * n}已经发货")]
    context.fit(history)
    assert context.search("尾号382593的订单")[0][::3] == (8, "fetch https://shop.example/3")
    assert ask(context, query="2593").startswith("#8, from fetch https://shop.example/3\n")
