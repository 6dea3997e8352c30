"""Lazy patterns behave as compiled ones, and none of the package's hides a mistake until its first use."""

import importlib
import re
from pathlib import Path

import pytest

from ctxfold.text.patterns import lazy

SOURCE = Path(__file__).parents[1] / "src"


def test_a_pattern_is_compiled_with_its_flags_at_its_first_use():
    broken = lazy("(")
    with pytest.raises(re.error):
        broken.search("")
    assert lazy("a+", re.IGNORECASE).findall("a AA") == ["a", "AA"]


def test_every_lazy_pattern_in_the_package_compiles():
    files = [file for file in SOURCE.rglob("*.py") if "import lazy" in file.read_text(encoding="utf-8")]
    modules = [importlib.import_module(".".join(file.relative_to(SOURCE).with_suffix("").parts)) for file in files]
    patterns = [value for module in modules for value in vars(module).values() if type(value) is type(lazy(""))]
    assert patterns and all(pattern.pattern for pattern in patterns)
