"""Prompt modules: background text that is in the view only while it is needed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ctxfold.errors import CtxfoldError
from ctxfold.state.changes import text_field
from ctxfold.state.topics import topics
from ctxfold.text.terms import terms


@dataclass(frozen=True)
class Module:
    """`phases` and `keywords` say when it switches on. With neither, a turn that matches its description does it."""

    name: str
    text: str
    description: str = ""
    phases: Sequence[str] = ()
    keywords: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field in ("name", "text", "description"):
            text_field(vars(self), field, required=field != "description")
        for field in ("phases", "keywords"):
            value = getattr(self, field)
            items = (value,) if isinstance(value, str) else value
            if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
                raise CtxfoldError(f"The {field} of module {self.name} must be a list of strings.")
            object.__setattr__(self, field, tuple(items))

    @property
    def summary(self) -> str:
        return self.description or self.text.strip().partition("\n")[0].lstrip("# ")[:80]

    def matches(self, said: frozenset[str]) -> bool:
        return any(len(cue & said) >= needed for cue, needed in self._cues)

    @cached_property
    def _cues(self) -> list[tuple[frozenset[str], int]]:
        """Sets of terms, each with how many of them a turn must hold."""
        if self.keywords or self.phases:
            return [(cue, len(cue)) for keyword in self.keywords if (cue := frozenset(terms(keyword)))]
        return [(topics(f"{self.name.replace('_', ' ')} {self.summary}"), 2)]


class ModuleLibrary:
    """The modules that can be switched on."""

    def __init__(self, modules: Iterable[Module] = ()) -> None:
        self._modules = {module.name: module for module in modules}

    @classmethod
    def of(cls, source: ModuleSource) -> ModuleLibrary:
        if isinstance(source, ModuleLibrary):
            return source
        if source is None:
            return cls()
        if isinstance(source, str | os.PathLike):
            return cls(_read_folder(Path(source).expanduser()))
        if isinstance(source, Mapping):
            return cls(Module(name, text) for name, text in source.items())
        if isinstance(source, list | tuple) and all(isinstance(module, Module) for module in source):
            return cls(source)
        raise CtxfoldError("`modules` must be a folder, a dict of names and texts, or a list of Module.")

    def includes(self, other: ModuleLibrary) -> bool:
        return other is self or all(self.has(module.name, module.text) for module in other)

    def has(self, name: str, text: str) -> bool:
        return name in self._modules and self._modules[name].text == text

    def index(self) -> str:
        return "\n".join(f"- {module.name}: {module.summary}" for module in self)

    def __getitem__(self, name: str) -> Module:
        if name not in self._modules:
            raise CtxfoldError(f"There is no module {name!r:.60}. There are: {', '.join(self._modules) or 'none'}.")
        return self._modules[name]

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())

    def __len__(self) -> int:
        return len(self._modules)


ModuleSource = ModuleLibrary | Mapping[str, str] | Sequence[Module] | str | os.PathLike[str] | None


def _read_folder(folder: Path) -> list[Module]:
    paths = sorted(path for pattern in ("[!.]*.md", "[!.]*.txt") for path in folder.glob(pattern))
    if not paths:
        raise CtxfoldError(f"{folder} is not a folder with .md or .txt modules in it.")
    return [_read_file(path) for path in paths]


def _read_file(path: Path) -> Module:
    import tomllib

    try:
        text, header = path.read_text("utf-8-sig"), ""
        if text.startswith("+++\n"):
            header, _, text = text[3:].partition("\n+++\n")
        fields = tomllib.loads(header)
        if unknown := fields.keys() - {"description", "phases", "keywords"}:
            raise CtxfoldError(f"its header may set description, phases and keywords, but not {min(unknown)}.")
        return Module(path.stem, text.strip(), **fields)
    except (OSError, ValueError, CtxfoldError) as error:
        raise CtxfoldError(f"Cannot read the module {path}: {error}") from None
