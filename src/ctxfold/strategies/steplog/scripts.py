"""The files that a script changes. Models often edit through a few lines of Python that replace one text by another."""

from __future__ import annotations

import ast
import warnings
from collections import ChainMap, Counter
from typing import Any, NamedTuple

from ctxfold.strategies.steplog.operations import Operation
from ctxfold.text.patterns import lazy

LONGEST_SCRIPT = 100_000  # characters
MOST_STEPS = 5_000

_WRITES = lazy(r"""open\([^()]*+(?<=['"][wa]['"])\)|\.write(?:_text|lines)?\(|(?i:writeFile|WriteAll)""")
_FILE = r"[\w./@~-]{1,200}\.[A-Za-z]\w{0,5}"
_QUOTED_PATH = lazy(rf"""(?<!require\()(?<!from )['"]({_FILE})['"]""")  # and not what JavaScript imports
_LONG_TEXT = lazy(r"(?s)('{3}|\"{3})(?=[^\n]*+\n)(?:(?!\1).)*+\1")  # what it writes, and not where
_GLOBAL = "global"  # a scope has under this the names that it shares with the module


def written_by(script: str) -> list[str]:
    """The files that a script may change."""
    return list(dict.fromkeys(_QUOTED_PATH.findall(_LONG_TEXT.sub("", script)))) if _WRITES.search(script) else []


def replacements_in(script: str) -> list[Operation]:
    """Its edits, if it is Python that does nothing but replace texts which it spells out."""
    if ".replace(" not in script or len(script) > LONGEST_SCRIPT or not _WRITES.search(script):
        return []
    tracer = _Tracer()
    try:
        with warnings.catch_warnings(action="ignore"):  # about the script's own escapes
            tracer.follow(ast.parse(script).body, ChainMap())
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        return []
    return tracer.edits


class _File(NamedTuple):
    path: str
    is_appending: bool = False


class _Text(NamedTuple):
    """A file's text, of which only the changes are known."""

    path: str
    version: int
    edits: tuple[Operation, ...] = ()


class _Tracer:
    """Follows a script without running it. Anything whose effect it cannot know raises `ValueError`."""

    def __init__(self) -> None:
        self.edits: list[Operation] = []
        self._versions: Counter[str] = Counter()
        self._steps = 0

    def follow(self, statements: list[ast.stmt], names: ChainMap[str, Any]) -> None:
        for statement in statements:
            match statement:
                case ast.Import() | ast.ImportFrom() | ast.Assert() | ast.Expr(ast.Call(ast.Name("print"))):
                    pass
                case ast.Expr(value):
                    self._value(value, names)
                case ast.Assign([target], value):
                    _bind(target, self._value(value, names), names)
                case ast.Global(shared):
                    names[_GLOBAL] = [*names.get(_GLOBAL, ()), *shared]
                case ast.FunctionDef(name):
                    names[name] = statement
                case ast.For(target, ast.List() | ast.Tuple() | ast.Name() as items, body, []):
                    for item in self._value(items, names):
                        _bind(target, item, names)
                        self.follow(body, names)
                case ast.With([ast.withitem(opened, ast.Name() as target)], body):
                    _bind(target, self._value(opened, names), names)
                    self.follow(body, names)
                case _:
                    raise ValueError

    def _value(self, node: ast.expr, names: ChainMap[str, Any]) -> Any:
        self._steps += 1
        match node:
            case _ if self._steps > MOST_STEPS:
                raise ValueError
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return names[name]
            case ast.List(items) | ast.Tuple(items):
                return [self._value(item, names) for item in items]
            case ast.FormattedValue(value, -1, None):
                return self._value(value, names)
            case ast.BinOp(left, ast.Add(), right):
                return _joined([self._value(left, names), self._value(right, names)])
            case ast.JoinedStr(pieces):
                return _joined([self._value(piece, names) for piece in pieces])
            case ast.Call(function, given, keywords) if all(each.arg == "encoding" for each in keywords):
                return self._called(function, [self._value(each, names) for each in given], names)
        raise ValueError

    def _called(self, function: ast.expr, given: list[Any], names: ChainMap[str, Any]) -> Any:
        match function, given:
            case ast.Name("open" | "Path") | ast.Attribute(_, "Path"), [str(path) | _File(path), *mode]:
                return _File(path, "a" in mode)
            case ast.Name(name), _ if isinstance(defined := names.get(name), ast.FunctionDef):
                parameters, usual = defined.args.args, [self._value(each, names) for each in defined.args.defaults]
                rest = usual[len(usual) - (len(parameters) - len(given)) :]
                own = dict(zip([each.arg for each in parameters], [*given, *rest], strict=True))
                return self.follow(defined.body, names.new_child(own | {_GLOBAL: ()}))
            case ast.Attribute(holder, method), _:
                return self._of_method(self._value(holder, names), method, given)
        raise ValueError

    def _of_method(self, holder: Any, method: str, given: list[Any]) -> Any:
        match holder, method, given:
            case _File(path), "read" | "read_text", []:
                return _Text(path, self._versions[path])
            case _Text(path), "replace", [str(old), str(new)] | [str(old), str(new), 1] if old:
                edit = Operation("edit", path, new, old, is_whole=len(given) == 2)
                return holder._replace(edits=(*holder.edits, edit))
            case _File(path, False), "write" | "write_text", [_Text() as text] if text[:2] == (
                path,
                self._versions[path],
            ):
                self.edits += text.edits
            case _File(path, is_appending), "write" | "write_text", [str(written)]:
                self.edits.append(Operation("append" if is_appending else "write", path, written))
            case _File(), "close", []:
                return None
            case _:
                raise ValueError
        self._versions[holder.path] += 1
        return None


def _bind(target: ast.expr, value: Any, names: ChainMap[str, Any]) -> None:
    if isinstance(target, ast.Name):
        names.maps[-1 if target.id in names.get(_GLOBAL, ()) else 0][target.id] = value
    elif isinstance(target, ast.Tuple) and isinstance(value, list):
        for each, item in zip(target.elts, value, strict=True):
            _bind(each, item, names)
    else:
        raise ValueError


def _joined(pieces: list[str]) -> str:
    if sum(map(len, pieces)) > LONGEST_SCRIPT:
        raise ValueError
    return "".join(pieces)
