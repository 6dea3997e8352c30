"""Imports point down the layers, and importing the package loads nothing heavy."""

import ast
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "ctxfold"
LAYERS = [
    {"__init__", "__main__"},
    {"cli", "integrations"},
    {"training", "replay"},
    {"relay"},
    {"context", "memory"},
    {"engine"},
    {"settings"},
    {"fold", "strategies", "summaries"},
    {"state", "shrink", "search", "archive"},
    {"formats", "tokens"},
    {"entries"},
    {"messages", "errors", "naming", "patterns"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "ctxfold":
            yield from (name.name if name.name in DEPTH else "__init__" for name in node.names)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("ctxfold."):
            yield node.module.split(".")[1]


def test_imports_point_down():
    upward = [
        f"{file.relative_to(SOURCE)} imports {name}"
        for file in SOURCE.rglob("*.py")
        for name in imported_by(file)
        if DEPTH[name] < DEPTH[file.relative_to(SOURCE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


def test_the_public_names_load_nothing_heavy():
    script = "import sys; from ctxfold import Context, count_tokens, shrink; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "pydantic", "genai_prices", "httpx2", "typer", "torch"}.isdisjoint(loaded)
