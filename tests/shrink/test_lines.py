"""The kinds that are shrunk line by line: logs, code, diffs, search results and the fallback."""

import random
import re
import string

import pytest

from ctxfold.shrink import shrink
from tests.shrink import samples


def kept(short):
    return [line for line in short.splitlines() if line and not line.startswith("[…")]


def word(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=8))


@pytest.mark.parametrize("seed", range(24))
def test_one_fatal_line_always_survives(seed):
    rng = random.Random(seed)
    stamp = rng.choice(["", "2026-03-01T10:00:00Z "])
    noise = [samples.log_lines(rng, 5_000), [f"INFO {samples.sentence(rng)}" for _ in range(5_000)]][seed % 2]
    errors = [f"{stamp}ERROR {samples.sentence(rng) if seed % 3 else 'timeout'} {n}" for n in range(30)]
    fatal = f"{stamp}FATAL {' '.join(samples.sentence(rng) for _ in range(rng.randint(1, 6)))}"
    lines = [*noise, *errors, fatal]
    rng.shuffle(lines)
    assert fatal in shrink("\n".join(lines), 500, rng.choice(["", "timeout error", "golden request served"]))


def test_every_distinct_error_comes_before_a_second_copy():
    rng = random.Random(0)
    rare = [f"ERROR {name} is corrupt" for name in samples.WORDS[:10]]
    lines = [*(f"ERROR timeout on shard {n}" for n in range(900)), *samples.log_lines(rng, 900), *rare]
    short = shrink("\n".join([*lines, "ERROR timeout on shard 0"]), 90, "timeout on shard")
    assert all(error in short for error in rare)
    assert "ERROR timeout on shard 0 [×901 similar]" in short


def test_errors_that_differ_only_in_a_name_do_not_crowd_out_another():
    rng = random.Random(0)
    lines = [f"ERROR user {word(rng)} was not found" for _ in range(900)]
    lines[600] = "ERROR disk is read-only"
    assert lines[600] in shrink("\n".join(lines), 100)


def test_an_error_with_another_code_is_kept():
    lines = [f"10:00:{n % 60:02} ERROR upstream gave {503 if n == 600 else 404}" for n in range(900)]
    assert "gave 503" in shrink("\n".join(lines), 200)


def test_a_request_is_found_among_its_like():
    lines = samples.log_lines(random.Random(0), 5_000)
    assert lines[3_000] in shrink("\n".join(lines), 200, f"what became of {lines[3_000].split()[5]}?")


def test_a_progress_bar_is_one_line_and_a_count():
    text = "".join(f"\rDownloading {n / 10}%" for n in range(1_000)) + "\nSaved as model.bin"
    short = shrink(text, 50)
    assert "[×1000 similar]" in short
    assert short.endswith("Saved as model.bin")


def test_test_output_keeps_the_failure_its_cause_and_the_summary():
    rng = random.Random(0)
    failure = ["    def test_total():", ">       assert total([1]) == 2", "E       assert 1 == 2"]
    passes = [f"tests/test_{word(rng)}.py::test_{word(rng)} \x1b[32mPASSED\x1b[0m" for _ in range(900)]
    summary = "===== 1 failed, 900 passed in 2.1s ====="
    short = shrink("\n".join([*passes[:500], *failure, *passes[500:], summary]), 200)
    assert "\n".join(failure) in short
    assert short.endswith(summary)
    assert "\x1b" not in short


def test_code_keeps_an_outline_and_the_matching_block_under_its_class():
    block = "    def refund(self):\n        amount = self.paid\n        return -amount\n"
    text = samples.code(random.Random(0), 300).replace("21(self", f"21(self):\n        pass\n\n{block}\n    def z(self")
    short = shrink(text, 300, "refund")
    assert block in short
    assert re.findall("^class.*", short, re.M) == re.findall("^class.*", text, re.M)


def test_the_gaps_in_code_give_true_line_numbers():
    text = samples.code(random.Random(0), 300)
    lines, number = text.splitlines(), 0
    for line in shrink(text, 300, "golden").splitlines():
        if gap := re.fullmatch(r"\[… lines? (\d+)-?(\d*)\]", line):
            assert int(gap[1]) == number + 1
            number = int(gap[2] or gap[1])
        else:
            assert line == lines[number]
            number += 1
    assert number == len(lines)


def test_code_with_numbers_of_its_own_gets_no_others():
    lines = samples.code(random.Random(0), 300).splitlines()
    short = shrink("\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 500)), 400)
    assert short.count("\tclass ") == 8
    assert "[… lines" not in short


def test_a_diff_keeps_the_matching_change_under_its_file_and_hunk():
    added = "--- a/pay.py\n+++ b/pay.py\n@@ -7,2 +7,2 @@\n-    fee = 1\n+    fee = surcharge()\n"
    filler = samples.diff(random.Random(0), 300)
    lines = kept(shrink(f"{filler}\n{added}{filler}", 300, "surcharge"))
    assert "\n".join(added.splitlines()[1:]) in "\n".join(lines)


def test_a_diff_names_every_file_if_there_is_room():
    text = "--- a/old.py\n+++ /dev/null\n@@ -1,99 +0,0 @@\n" + "-gone\n" * 99 + samples.diff(random.Random(0), 200)
    short = shrink(text, 500)
    assert all(name in short for name in ["--- a/old.py", *re.findall(r"^\+\+\+ b.*", text, re.M)])


def test_search_results_show_every_file_and_the_match():
    text = samples.hits(random.Random(0), 400).replace("load(333)", "unload(333)")
    short = shrink(text, 400, "unload")
    assert {line.split(":")[0] for line in kept(short)} == {f"src/part_{n}.py" for n in range(10)}
    assert "unload(333)" in short


def test_the_fallback_is_mostly_head_and_tail():
    text = samples.listing(random.Random(0), 2_000)
    short = shrink(text, 1_000, "1234")
    head, *_, tail = re.split(r"\[….*\]\n", short)
    assert text.startswith(head)
    assert text.endswith(tail)
    assert (len(head) / len(short), len(tail) / len(short)) == pytest.approx((0.6, 0.2), abs=0.08)
    assert "/1234\n" in short


@pytest.mark.parametrize("kind", [samples.code, samples.diff, samples.hits, samples.listing])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lines_stay_whole_and_in_order(kind, newline):
    text = kind(random.Random(0), 600).replace("\n", newline)
    remaining = iter(text.splitlines())
    assert all(line in remaining for line in kept(shrink(text, 400, "golden lantern")))
