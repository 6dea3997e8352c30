"""What a handle works with."""

from __future__ import annotations

from typing import NamedTuple

from ctxfold.archive import Scope
from ctxfold.engine.branch import Branches
from ctxfold.engine.journal import Journals
from ctxfold.engine.ledger import Ledger
from ctxfold.settings import Settings
from ctxfold.state.modules import ModuleLibrary


class Setup(NamedTuple):
    settings: Settings
    scope: Scope
    journals: Journals
    ledger: Ledger  # this and the cache are shared with the context that opened the handle
    branches: Branches
    shared_modules: ModuleLibrary

    @property
    def modules(self) -> ModuleLibrary:
        return self.journals.library(self.shared_modules)
