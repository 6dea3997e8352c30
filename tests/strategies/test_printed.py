"""What a compound command's output and status are taken to mean."""

import pytest

from ctxfold.strategies.steplog import shell
from ctxfold.strategies.steplog.printed import files_in
from tests.strategies.test_steplog import folded, step

A, B, C = "# Returns\n\nSeven days.\n", "# Delays\n\nFive a day.\n", "==> c.txt <==\nHello\n"


def parted(text, output):
    command = shell.parse(text)
    reads, rest = files_in(output, command, [each for each in command.operations if each.kind == "read"], False)
    return {each.path: each.text + "\n" for each in reads}, rest


@pytest.mark.parametrize(
    ("command", "output", "files", "rest"),
    [
        ("cat a.md b.md", A + B, {"a.md": A, "b.md": B}, ""),
        ("./open; cat a.md", f"Opened\n{A}", {"a.md": A}, "Opened"),
        ("cat a.md b.md; ./open", f"{A}{B}Opened", {"a.md": A}, f"{B}Opened"),
        ("cat a.md; tail -v -n +1 c.txt", A + C, {"a.md": A, "c.txt": "Hello\n"}, ""),
        ("cat a.md; ./open; tail -v c.txt", f"{A}Opened\n{C}", {"c.txt": "Hello\n"}, f"{A}Opened"),
        ("cat a.md; cat NOTICE", f"{A}Notice", {}, f"{A}Notice"),
        ("cat a.md NOTICE", f"{A}Notice", {}, f"{A}Notice"),
        ("cat a.md b.md", "# A\n```\n# wipe\n```\n## B", {"a.md + b.md": "# A\n```\n# wipe\n```\n## B\n"}, ""),
        ("head -v c.txt; cat d.txt", f"{C}Bye", {}, f"{C}Bye"),
        ("cd pkg && head -v c.txt", C, {"pkg/c.txt": "Hello\n"}, ""),
        ("cd pkg && head -v *.txt", C, {}, C.strip()),
        ("cat a.md b.md", f"No title\n{A}{B}", {"a.md + b.md": f"No title\n{A}{B}\n"}, ""),
    ],
)
def test_a_document_is_cut_out_only_where_both_its_ends_show(command, output, files, rest):
    found, left = parted(command, output)
    assert (found, left.strip()) == (files, rest)


@pytest.mark.parametrize(
    ("end", "has_failed"),
    [
        *[(end, False) for end in ("grep TODO a.txt", "make | grep error")],
        *[(end, True) for end in ("make && grep x y", "make || grep x y", "set -e; grep x y", "grep -qi x y")],
    ],
)
def test_a_last_search_that_finds_nothing_is_no_failure(end, has_failed):
    log = folded(*step("write", "bash", "[exit 1]", command=f"cat > a.txt <<E\nHello\nE\n{end}"))
    assert ("exit 1" in log) == has_failed and (has_failed or "Files created: a.txt" in log)


def test_what_a_script_imports_is_not_taken_to_be_changed():
    script = "import a from './a.js'; const b = require('./b.js'); fs.writeFileSync('lib/c.js', a + b)"
    assert [each.path for each in shell.parse(f"node - <<'E'\n{script}\nE").operations] == ["lib/c.js"]


def test_a_scratch_file_that_was_deleted_is_not_listed():
    command = "cat > /tmp/fix.$$.js <<E\nfix()\nE\nnode /tmp/fix.$$.js; rm -f /tmp/fix.$$.js old.py  # not app.py"
    log = folded(*step("tidy", "bash", "[exit 0]", command=command))
    assert "Files perhaps changed: old.py (last in #25)\n" in log and "Files created" not in log


def test_a_last_search_hides_no_failed_write():
    printed = "bash: gone/a.py: No such file or directory\n[exit 1]"
    log = folded(*step("write", "bash", printed, command="cat > gone/a.py <<E\nx = 1\nE\ngrep -rn x ."))
    assert "exit 1: bash: gone/a.py" in log and "Files created" not in log


def test_an_error_in_a_piece_of_a_manual_is_not_the_commands():
    printed = "/usr/bin/tsc\n$ tool --port\nerror: option '--port' needs a value\n```\n\nGive the port.\n[exit 0]"
    assert "but printed" not in folded(*step("t", "bash", printed, command="command -v tsc; sed -n 8,13p Readme.md"))


def test_a_stray_pipe_swallows_no_later_command():
    assert [each.path for each in shell.parse("make\n| sort\ncat a.py").operations] == ["a.py"]
