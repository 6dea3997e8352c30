"""Imports point down the layers, an ordinary call stays in few files, and the manual's names stay where they are."""

import ast
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctxfold
from tests.support.dialects import DIALECTS
from tests.support.runs import SYSTEM, TASK, output

SOURCE = Path(ctxfold.__file__).parent
# No two parts of one layer import each other, so no import can ever lead back to where it began.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"launch"},
    {"__init__", "integrations", "training", "stats"},
    {"replay", "relay"},
    {"context", "memory"},
    {"conversation"},
    {"settings", "archive"},
    {"strategies", "summaries"},
    {"fold"},
    {"history", "shrink"},
    {"state", "search"},
    {"tokens"},
    {"formats"},
    {"entries", "clients"},
    {"text"},
    {"messages", "errors", "erasable", "naming", "threads"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
RELEASED = {
    "ctxfold": "BudgetError Context CtxfoldError Fit FormatError MemoryTool Report StoreError Summaries "
    "count_tokens register_model shrink wrap",
    "ctxfold.fold.draft": "Draft Gap Log",
    "ctxfold.formats": "convert named",
    "ctxfold.replay": "measure replay",
    "ctxfold.search": "LocalEmbedder",
    "ctxfold.state.modules": "Module",
    "ctxfold.strategies": "FinishedFirst KeyFacts Mask PriorityTruncate SlidingWindow StepLog Truncate",
    "ctxfold.summaries": "from_client from_spec",
    "ctxfold.tokens.models": "Limits Prices limits prices register_model",
    "ctxfold.training": "Journal Optimizer Trials split",
}


def imports():
    """Each pair of modules, as paths of names below the package."""
    for file in SOURCE.rglob("*.py"):
        own = file.relative_to(SOURCE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "ctxfold":
                yield from ((own, (*node.module.split(".")[1:], name.name)) for name in node.names)


def test_imports_point_down():
    pairs = {(own[0], other[0] if other[0] in DEPTH else "__init__") for own, other in imports()}
    assert sorted((own, other) for own, other in pairs if own != other and DEPTH[other] <= DEPTH[own]) == []


def test_no_inner_package_imports_its_neighbour():
    inner = {(own[:2], other[:2]) for own, other in imports() if len(own) > 2 and own[0] == other[0]}
    assert [pair for pair in inner if pair[0] != pair[1] and SOURCE.joinpath(*pair[1]).is_dir()] == []


def test_a_plan_knows_nothing_of_the_store():
    assert not any(own[0] == "fold" and other[0] in ("archive", "summaries") for own, other in imports())


@pytest.mark.parametrize("module", RELEASED)
def test_the_names_in_the_released_manual(module):
    assert all(callable(pkgutil.resolve_name(f"{module}:{name}")) for name in RELEASED[module].split())


@pytest.mark.parametrize("steps", [2, 40], ids=["before a fold", "after one"])
@pytest.mark.parametrize("name", DIALECTS)
def test_a_call_that_only_appends_passes_through_few_files(name, steps):
    dialect, context, files = DIALECTS[name](), ctxfold.Context(budget=6_000), set()
    history = [*dialect.opening(SYSTEM), dialect.user(TASK)]
    for step in range(steps):
        sent = context.fit_request(dialect.body(SYSTEM, history))
        history = history + dialect.reply("Next.", [(f"c{step}", "ls")], "Hm.", sent)
        history += dialect.results([(f"c{step}", output("row", 20 if step < 30 else 1))])
    body = dialect.body(SYSTEM, history)
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        context.fit_request(body)
    finally:
        sys.setprofile(None)
    ours = sorted(str(Path(file).relative_to(SOURCE)) for file in files if file.startswith(str(SOURCE)))
    assert (context.report.folded, bool(context.report.folds)) == (False, steps > 2)
    assert len(ours) <= 25, " ".join(ours)


def test_the_public_names_load_nothing_heavy():
    script = "import sys; from ctxfold import Context, count_tokens, shrink; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "pydantic", "genai_prices", "httpx2", "typer", "torch"}.isdisjoint(loaded)
