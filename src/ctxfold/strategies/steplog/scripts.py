"""The files that a script changes. Models often edit through a few lines of Python that replace one text by another."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator

from ctxfold.strategies.steplog.operations import Operation
from ctxfold.text.patterns import lazy

LONGEST_SCRIPT = 100_000  # characters

_WRITES = lazy(r"""open\([^()]*+(?<=['"][wa]['"])\)|\.write(?:_text|lines)?\(|(?i:writeFile|WriteAll)""")
_FILE = r"[\w./@~-]{1,200}\.[A-Za-z]\w{0,5}"
_PATH, _QUOTED_PATH = lazy(_FILE), lazy(rf"""['"]({_FILE})['"]""")
# With any other method or statement, the result cannot be told without running the script.
_PLAIN_METHODS = frozenset({"replace", "count", "read", "write", "read_text", "write_text", "close", "Path"})
_UNFORESEEABLE = (ast.If, ast.IfExp, ast.While, ast.Try, ast.Subscript, ast.AugAssign, ast.comprehension)


def written_by(script: str) -> list[str]:
    """The files that a script may change."""
    return list(dict.fromkeys(_QUOTED_PATH.findall(script))) if _WRITES.search(script) else []


def replacements_in(script: str) -> list[Operation]:
    """Its edits, if it is Python that does nothing but replace texts which it spells out."""
    if ".replace(" not in script or len(script) > LONGEST_SCRIPT or not _WRITES.search(script):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):  # about the script's own escapes
            tree = ast.parse(script)
        nodes = list(ast.walk(tree))
        methods = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        is_plain = methods <= _PLAIN_METHODS and not any(isinstance(node, _UNFORESEEABLE) for node in nodes)
        return list(_Reader().edits(tree)) if is_plain else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


class _Reader:
    """Goes through a script in order. Each pair of texts is an edit of the file that was named last."""

    def __init__(self) -> None:
        self._path = ""
        self._texts: dict[str, str | None] = {}

    def edits(self, node: ast.AST, is_inside: bool = False) -> Iterator[Operation]:
        if isinstance(node, ast.Assign | ast.Call) and (path := self._path_in(node)):
            self._path = path
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            self._texts[node.targets[0].id] = self._text(node.value)
        for child in ast.iter_child_nodes(node):
            yield from self.edits(child, is_inside or isinstance(node, ast.For | ast.FunctionDef))
        is_replace = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "replace"
        operands = self._operands(node, is_replace)
        old, new = map(self._text, operands) if len(operands) == 2 else (None, None)
        if old and new is not None and self._path:
            is_everywhere = is_replace and isinstance(node, ast.Call) and len(node.args) == 2
            yield Operation("edit", self._path, new, old, is_whole=is_everywhere)
        elif is_replace and not is_inside:
            raise ValueError("It replaces a text that it has worked out.")

    def _operands(self, node: ast.AST, is_replace: bool) -> list[ast.expr]:
        if isinstance(node, ast.Tuple):
            return node.elts
        if not isinstance(node, ast.Call) or not (
            is_replace or getattr(node.func, "id", "open") not in ("open", "print")
        ):
            return []
        return node.args[1:3] if self._path_in(node) else node.args[:2]

    def _path_in(self, node: ast.Assign | ast.Call) -> str:
        if isinstance(node, ast.Assign):
            is_path = getattr(node.targets[0], "id", "").lower().startswith(("p", "f", "src", "target"))
            given = [node.value] * is_path
        else:
            given = node.args[:1] * (getattr(node.func, "attr", "Path") == "Path")
        return next((text for each in given if (text := self._text(each)) and _PATH.fullmatch(text)), "")

    def _text(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            left, right = self._text(node.left), self._text(node.right)
            return None if left is None or right is None or len(left + right) > LONGEST_SCRIPT else left + right
        if isinstance(node, ast.Name):
            return self._texts.get(node.id)
        return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
