"""ctxfold with its defaults, which include writing every folded message to a file."""

import tempfile
from pathlib import Path

from ctxfold import Context
from peers.base import MODEL, Manager

_FOLDER = tempfile.TemporaryDirectory()


class Ctxfold(Manager):
    title, package = "ctxfold", "ctxfold"

    def __init__(self, budget):
        super().__init__(budget)
        self.context = Context(MODEL, budget, store=Path(tempfile.mkdtemp(dir=_FOLDER.name), "store.db"))

    def manage(self, new):
        return self.context.fit(self.history)
