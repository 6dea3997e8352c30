"""Every example in the manual runs, and every link in it leads somewhere."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("*/README.md")])


def blocks(page):
    """A block fenced as `py`, not `python`, needs a key or a server. It is only compiled."""
    return re.findall(r"^```(py|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    for _, code in blocks(page):
        compile(code, name(page), "exec")
    script = tmp_path / "example.py"
    script.write_text("\n".join(code for fence, code in blocks(page) if fence == "python"), encoding="utf-8")
    run = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    targets = re.findall(r"]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_architecture_quotes_real_code():
    source = (ROOT / "src/ctxfold/conversation/conversation.py").read_text(encoding="utf-8")
    [(_, quoted)] = blocks(ROOT / "docs/architecture.md")
    assert textwrap.indent(quoted, " " * 8) in source
