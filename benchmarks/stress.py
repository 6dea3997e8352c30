"""ctxfold under strain, on Linux: python benchmarks/stress.py [long|huge|processes] [--store postgresql://URL]"""

import argparse
import json
import random
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

from generated import output, tool_loop
from timing import apart, header, row

from ctxfold import Context, CtxfoldError, count_tokens
from ctxfold.conversation.reading import MAX_MESSAGES
from ctxfold.history import MAX_MESSAGE_BYTES
from tests.stress import ordeals
from tests.support.runs import assistant, call, result, user

MB = 1_000_000
LENGTH, LONG_BUDGET, BUDGET = 20_000, 100_000, 16_000
MOST_MEMORY, MOST_SECONDS = 2_000 * MB, 60
TASK = user("Why does the parser fail?")


def pages(size, language):
    chance = random.Random(0)
    text = "\n".join(output(chance, language)[1] for _ in range(4_000))
    return (text * (size // len(text) + 1)).encode()[:size].decode(errors="ignore")


def answered(text):
    return [TASK, call("a"), result("a", text)]


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def batch(size):
    ids = [f"call_{number}" for number in range(size)]
    return [TASK, call(*ids), *(result(id, "Done.") for id in ids), assistant("All done."), user("Thanks.")]


HUGE = {
    "A 50 MB result, English": lambda: answered(pages(50 * MB, "English")),
    "A 50 MB result, Chinese": lambda: answered(pages(50 * MB, "Chinese")),
    "The same in English, some steps back": lambda: [*answered(pages(50 * MB, "English")), *list(tool_loop(12))[2:]],
    "A 10 MB line of code": lambda: answered(pages(10 * MB, "English").replace("\n", " ")),
    "A 10 MB line of JSON": lambda: answered(json.dumps([{"id": n, "path": f"a/{n}.py"} for n in range(270_000)])),
    "A 10 MB line of one letter": lambda: answered("x" * 10 * MB),
    "10 MB of spaces": lambda: answered(" " * 10 * MB),
    "A 10 MB user message": lambda: [TASK, assistant("Show me."), user(pages(10 * MB, "English"))],
    "10 MB of arguments": lambda: [TASK, call("a", arguments={"text": pages(10 * MB, "English")}), result("a", "OK")],
    "10,000 calls at once": lambda: batch(10_000),
    f"{MAX_MESSAGES - 2:,} messages": lambda: [user("Go on."), assistant("Yes.")] * (MAX_MESSAGES // 2 - 1),
    "50,000 system messages": lambda: [*[{"role": "system", "content": "Be brief."}] * 50_000, TASK],
    "One message more than the limit": lambda: [TASK] * (MAX_MESSAGES + 1),
    f"A message of over {MAX_MESSAGE_BYTES // MB} MB": lambda: answered("word " * (MAX_MESSAGE_BYTES // 5)),
    "A field nested 100,000 deep": lambda: [TASK | {"extra": nested(100_000)}],
}


def memory(field):
    """VmRSS is the process's memory now, and VmHWM the most since `warm_memory`."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024


def used():
    """Processor time. Under a cap on it, `time.process_time` counts only whole ticks."""
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def warm_memory():
    """The memory in use once all is loaded. The peak starts again from it."""
    Context("gpt-4o", 2_000, store=":memory:").fit(list(tool_loop(40, seed=99)))
    Path("/proc/self/clear_refs").write_text("5")
    return memory("VmRSS")


def long_run(store, language, feeds_back):
    messages = tool_loop(LENGTH, language)
    given, before = [next(messages), next(messages)], warm_memory()
    context, size, folds, steps = Context("gpt-4o", LONG_BUDGET, store=store), 0, [], []
    for new in zip(messages, messages, strict=True):
        given += new
        size += sum(len(message["content"].encode()) for message in new)
        started = time.process_time()
        view = context.fit(given)
        (folds if context.report.folded else steps).append(time.process_time() - started)
        assert context.report.tokens <= LONG_BUDGET
        given = view if feeds_back else given
    grown = memory("VmHWM") - before
    assert context.history() == list(tool_loop(LENGTH, language))
    ends = [
        statistics.median(part)
        for each in (folds, steps)
        for part in (each[: len(each) // 10], each[-len(each) // 10 :])
    ]
    sizes = f"{context.report.history_tokens:,}", f"{size / MB:.0f} MB", f"{grown / size:.1f} times"
    return *sizes, len(folds), *ends[:2], max(folds), *ends[2:]


def capped(store, name):
    """One cold call, and the next step, under a cap on memory and time."""
    messages = HUGE[name]()
    context, before = Context("gpt-4o", BUDGET, store=store), warm_memory()
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    started = used()
    try:
        view = context.fit(messages)
    except CtxfoldError as error:
        return f"Refused: {error}"[:90], used() - started, "", f"{(memory('VmHWM') - before) // MB} MB"
    fitted = used()
    context.fit([*messages, call("next"), result("next", "OK")])
    times, grown = (fitted - started, used() - fitted), memory("VmHWM") - before
    assert count_tokens(view) <= BUDGET and context.recall(2) == messages[2]["content"]
    return "Fits, and recalls exactly", *times, f"{grown // MB} MB"


def long(store, folder):
    print(f"\n{LENGTH:,} messages, step by step, in {LONG_BUDGET:,} tokens. Early and late: medians of a tenth.")
    times = "Fold, early", "Fold, late", "Slowest fold", "Step, early", "Step, late"
    header("Run", "Tokens", "Text", "Peak memory, the caller's included", "Folds", *times)
    for language, feeds_back in (("English", False), ("English", True), ("Chinese", True)):
        style = "fed back" if feeds_back else "whole history"
        row(f"{language}, {style}", *apart(long_run, store or folder / f"{language}-{style}.db", language, feeds_back))


def huge(store, folder):
    print(f"\nInto {BUDGET:,} tokens, capped at {MOST_MEMORY // MB:,} MB and {MOST_SECONDS} s.")
    header("Input", "Outcome", "First call", "Next step", "Added memory")
    for number, name in enumerate(HUGE):
        try:
            row(name, *apart(capped, store or folder / f"huge-{number}.db", name))
        except (BrokenProcessPool, MemoryError):
            row(name, "**Hit the cap**", "", "", "")


def processes(store, folder):
    header("On one store", "Views checked", "Refs that recalled exactly")
    checked = ordeals.kills(store or folder / "kills.db", folder, count=200)
    row(f"{checked['kills']} `kill -9`", f"{checked['views']:,}", f"{checked['refs']:,}, all")
    checked = ordeals.crowd(store or folder / "crowd.db", folder, steps=100)
    row("8 processes", f"{checked['views']:,}", f"{checked['refs']:,}, all")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (long, huge, processes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--store", help="an empty database to use in place of temporary files")
    options = parser.parse_args()
    for part in [parts[options.part]] if options.part else parts.values():
        with tempfile.TemporaryDirectory() as folder:
            part(options.store, Path(folder))
