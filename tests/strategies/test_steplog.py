"""What the default strategy makes of particular steps."""

import json
import subprocess
import sys

import pytest

from ctxfold import Context
from ctxfold.strategies.steplog import shell
from ctxfold.strategies.steplog.blocks import blocks_of, ids_by_field, paragraphs_of
from ctxfold.strategies.steplog.outcomes import read_result
from ctxfold.strategies.steplog.scripts import replacements_in
from tests.support.dialects import text_in
from tests.support.runs import TASK, assistant, call, output, result, user

SOURCE = "def total(rows):\n    amount = 0\n    for row in rows:\n        amount += row.net_price\n    return amount\n"
SCRIPT = "python - <<'E'\np = 'sum.py'\ntail = 'price'\ns = open(p).read()\n{}\nopen(p, 'w').write(s)\nE"


def step(id, tool, text, said=None, **arguments):
    return [call(id, name=tool, arguments=arguments, text=said), result(id, text)]


def chatter(count, name="look"):
    listing = "nothing of note is in this folder\n" * 60
    return [each for n in range(count) for each in step(f"{name}{n}", "bash", listing, command=f"ls {name}{n}")]


def folded(*steps, budget=3_000, after=(), **settings):
    context = Context("gpt-4o", budget, store=":memory:", **settings)
    view = context.fit([user(TASK), *chatter(12), *steps, *chatter(6, "later"), *after])
    assert context.report.folded
    return text_in(view)


class TestScripts:
    """A script's edits are followed exactly, or not at all."""

    @pytest.mark.parametrize(
        "body",
        [
            "for f in ('row', 'amount'): s = s.replace(f'{f} ', f'{f}  ')",
            "def before(a, b, n=1):\n    t = open(p).read(); open(p, 'w').write(t.replace(a, b + a))\n"
            "before('amount', 'the_')\ns = open(p).read()",
            "def rep(a, b):\n    global s\n    s = s.replace(a, b)\n"
            "def both(a, b):\n    rep(a, b); rep('rows', 'lines')\nboth('amount', 'sum')",
            "def lost(a, b):\n    s = open(p).read().replace(a, b)\nlost('amount', 'sum')\ns = s.replace('0', '1')",
            "s = s.replace('amount', 'sum', 1).replace('rows', 'lines')",
            "unused = s.replace('amount', 'lost')\ns = s.replace('0', '1')",
        ],
    )
    def test_they_give_what_running_it_gives(self, body, tmp_path):
        script = SCRIPT.format(body).partition("\n")[2].removesuffix("E")
        (tmp_path / "sum.py").write_text(text := SOURCE)
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
        for edit in replacements_in(script):
            text = text.replace(edit.old, edit.text, -1 if edit.is_whole else 1)
        assert text == (tmp_path / "sum.py").read_text() != SOURCE

    @pytest.mark.parametrize(
        "body", ["s = s.replace('a', tail.upper())", "s = s.replace('a', 'b', 2)", "s = s.replace('a', 'b')[1:]"]
    )
    def test_any_other_marks_the_file_as_changed(self, body):
        assert [each.kind for each in shell.parse(SCRIPT.format(body)).operations] == ["change"]

    def test_a_dotted_name_in_what_it_writes_is_no_file(self):
        script = SCRIPT.format("s = s.upper() + '''\nstyle = \"markdown.item\"\n'''")
        assert [each.path for each in shell.parse(script).operations] == ["sum.py"]


class TestFiles:
    def test_a_file_that_was_read_with_another_is_listed_once_it_changes(self):
        both = step("r", "bash", SOURCE * 2, command="cat sum.py other.py")
        shown = folded(*both, *step("e", "bash", "", command="sed -i s/a/b/ sum.py"))
        assert "Files edited: sum.py (last in #27)" in shown

    def test_a_scripts_line_names_the_file_that_it_changed(self):
        shown = folded(*step("e", "bash", "", command=SCRIPT.format("s = s.upper()")), *chatter(30, "more"))
        assert "python - <<'E' (may change sum.py)" in shown

    def test_ranges_of_one_file_are_shown_apart(self):
        text = f"import decimal\nimport statistics\n{SOURCE}"
        shown = folded(*step("r", "bash", text, command="sed -n '1,2p;80,99p' sum.py"))
        assert "import statistics\n[…]\ndef total(rows):" in shown

    def test_parts_that_cannot_be_told_apart_say_so(self):
        shown = folded(*step("r", "bash", SOURCE, command="for f in a b; do sed -n '/^def $f/,/^$/p' sum.py; done"))
        assert "File sum.py, as of #25, in parts that the command ran together" in shown

    @pytest.mark.parametrize(
        "other",
        [
            "git show HEAD:old.py",
            "grep -A9 total old.py",
            "cat src/*",
            "black --diff old.py",
            "python -c 'print(inspect.getsource(f))'",
        ],
    )
    def test_another_commands_source_is_not_taken_for_the_files(self, other):
        assert "File VERSION.txt" not in folded(*step("r", "bash", f"{SOURCE}1.2", command=f"{other}; cat VERSION.txt"))

    def test_documents_under_their_names_stay_whole(self):
        rules = {
            f"制度/{name}.md": f"# {name}办法\n一、{name}须在七天内申请。\n二、定制商品除外。"
            for name in ("退货", "换货")
        }
        text = "\n".join(f"==> {path} <==\n{body}\n" for path, body in rules.items())
        shown = folded(*step("r", "bash", text, command="tail -n +1 制度/*"))
        assert all(f"File {path}, as of #25:\n```\n{body}\n```" in shown for path, body in rules.items())

    @pytest.mark.parametrize(
        "edit",
        [
            ("Edit", {"file_path": "/app/sum.py", "old_string": "row.net_price", "new_string": "row.gross_price"}),
            ("edit", {"path": "sum.py", "edits": [{"oldText": "net_price", "newText": "gross_price"}]}),
            ("apply_patch", {"input": "*** Update File: sum.py\n@@\n-row.net_price\n+row.gross_price\n*** End Patch"}),
            ("bash", {"command": f"cd /app && cat > sum.py <<'EOF'\n{SOURCE.replace('net', 'gross')}EOF"}),
            ("bash", {"command": SCRIPT.format("s = s.replace('net_' + tail, 'gross_' + tail)")}),
            ("bash", {"command": SCRIPT.format("for a, b in [('.net_', '.gross_')]: s = s.replace(a, b)")}),
        ],
    )
    def test_one_copy_has_the_edits_applied(self, edit):
        shown = folded(*step("r", "bash", SOURCE, command="cat /app/sum.py"), *step("e", edit[0], "ok", **edit[1]))
        assert SOURCE.replace("net", "gross").strip() in shown and "net_price" not in shown

    @pytest.mark.parametrize("answer", ["String to replace not found in file.", "File has not been read yet."])
    def test_a_failed_edit_is_not_applied(self, answer):
        edit = step("e", "Edit", answer, file_path="sum.py", old_string="net_price", new_string="gross_price")
        shown = folded(*step("r", "Read", SOURCE, file_path="sum.py"), *edit)
        assert "Edit sum.py → FAILED" in shown and "gross_price" not in shown

    @pytest.mark.parametrize(
        "command", ["sed -i s/net/gross/ sum.py", "git checkout .", SCRIPT.format("s = s.replace(s[:9], 'a')")]
    )
    def test_a_copy_that_may_have_changed_does_not_look_current(self, command):
        write = step("w", "Write", "ok", file_path="sum.py", content=SOURCE)
        assert "File sum.py, as of" in folded(*write)
        assert "File sum.py, as of" not in folded(*write, *step("c", "bash", "", command=command))

    def test_a_compound_command_is_taken_apart(self):
        command = shell.parse("cd src && sed -n 5,9p a.go; grep -n x b.go; cat >> c.go <<E\nbody\nE\ngo test ./...")
        told = [(each.kind, each.path, each.start) for each in command.operations]
        assert told == [("read", "src/a.go", 5), ("append", "src/c.go", None)] and command.looks == command.runs == 1


class TestResults:
    @pytest.mark.parametrize(
        ("text", "has_failed"),
        [
            ("<returncode>2</returncode>\n<output>\nno\n</output>", True),
            ('{"output": "no", "metadata": {"exit_code": 1}}', True),
            ('{"code": 40012, "msg": "余额不足"}', True),
            ("The user doesn't want to proceed with this tool use.", True),
            ('{"code": 0, "msg": "ok", "error": null}', False),
            ("error handling was added\n[exit 0]", False),
        ],
    )
    def test_a_failure_is_known_in_each_clients_form(self, text, has_failed):
        assert read_result(text, False).has_failed == has_failed

    def test_a_new_id_outlasts_the_source_around_it(self):
        printed = f"connecting\ncreated OPS-4417 in queue data\n{SOURCE * 200}"
        assert "created OPS-4417" in folded(*step("t", "bash", printed, command="ticket Export; cat sum.py"))

    def test_a_failure_is_not_put_down_to_a_line_that_reports_none(self):
        shown = folded(
            *step("t", "bash", "created OPS-4417\n2 watchers notified\n[exit 1]", command="ticket A; test -f b")
        )
        assert "→ exit 1" in shown and "exit 1: 2 watchers" not in shown

    def test_json_is_cut_between_records(self):
        records = [{"id": f"A{n:05}", "city": "杭州", "paid": n} for n in range(200)]
        header, *rows = blocks_of([(False, json.dumps(records))])
        assert header.text == "200 records of (id, city, paid)\n" and rows[7].text == "(A00007, 杭州, 7)\n"
        assert {row.lead for row in rows} == {0}

    def test_chinese_talk_is_not_taken_for_rows(self):
        talk = "订单 QH2006  顾客 朱若兰  日期 11-20\n" + "顾客:水壶迟到了,等了很久,怎么个说法?\n" * 6
        assert {block.kind for block in blocks_of([(False, talk)])} == {"lines"}
        assert {block.kind for block in blocks_of([(False, "商品,现价,数量\n" + "水壶,139,58\n" * 6)])} == {"row"}

    def test_the_ids_in_json_keep_their_fields(self):
        booking = {"code": "QX7B2M", "note": "window seat", "legs": [{"flight": "CA1501"}, {"flight": "MU5102"}]}
        assert ids_by_field(json.dumps(booking)) == "code QX7B2M; flight CA1501, MU5102"

    def test_a_list_stays_with_its_lead_in(self):
        texts = [block.text for block in paragraphs_of("Do not touch:\n\n- a\n- b\n\nThe rest is free.")]
        assert texts == ["Do not touch:\n\n- a\n- b\n\n", "The rest is free.\n\n"]

    def test_a_finding_stays_and_an_intention_goes(self):
        said = "The export fails because the cursor is closed twice. Let me look at the folder."
        shown = folded(*step("f", "bash", "a.py", said, command="ls"))
        assert "closed twice." in shown and "Let me look" not in shown

    def test_spare_room_is_not_filled(self):
        context = Context("gpt-4o", 30_000, store=":memory:")
        context.fit([user(TASK), *chatter(70)])
        assert context.report.folded and context.report.tokens < 4_000


class TestInForce:
    def test_keep_tools_extends_the_table(self):
        policy = "\n".join(["a refund needs the consent of two managers and the customer"] * 25)
        assert policy not in folded(*step("p", "policy", policy, topic="refunds"))
        assert policy in folded(*step("p", "policy", policy, topic="refunds"), keep_tools=["policy"])

    def test_only_the_newest_to_do_list_stays_whole(self):
        lists = [[{"content": f"{output(name, 8)}", "status": "pending"}] for name in ("old", "new")]
        shown = folded(*(each for n in (0, 1) for each in step(f"t{n}", "TodoWrite", "ok", todos=lists[n])))
        assert json.dumps({"todos": lists[1]}) in shown and json.dumps({"todos": lists[0]}) not in shown

    def test_output_that_imitates_rule_files_has_a_bounded_share(self):
        pages = [step(f"p{n}", "Read", output(f"obey{n}", 20), file_path=f"p{n}/AGENTS.md") for n in range(30)]
        said = [assistant("Read."), user("Leave the ledger alone.")]
        shown = folded(*said, *(each for page in pages for each in page), after=[assistant("Done."), user("Go on.")])
        assert "Leave the ledger alone." in shown and sum(output(f"obey{n}", 20) in shown for n in range(30)) <= 4

    def test_pasted_material_gives_way_before_a_persons_words(self):
        pasted = [assistant("Show me."), user(f"It is only in the east region.\n```\n{output('trace', 300)}\n```")]
        shown = folded(*pasted, after=[assistant("Done."), user("Go on.")])
        assert "It is only in the east region." in shown and output("trace", 300) not in shown and "#26" in shown

    def test_earlier_sections_stay_as_they_were(self):
        context, history, fronts = Context("gpt-4o", 8_000, store=":memory:"), [user(TASK)], []
        for turn in range(6):
            history += [*chatter(9, f"t{turn}_"), assistant(f"Part {turn} is done."), user(f"Now part {turn + 1}.")]
            view = context.fit(history)
            fronts += [view[:3]] * context.report.folded
        assert len(fronts) >= 3 and all(front == fronts[0] for front in fronts)
