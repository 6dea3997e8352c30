"""CliffCompaction's engine, which its proxy runs. It keeps no originals, and counts four characters as a token."""

from cliffcompaction.config import Config
from cliffcompaction.dialects import detect
from cliffcompaction.engine import Engine, estimate_tokens

from peers.base import Manager


class Cliff(Manager):
    title, package = "CliffCompaction", "cliffcompaction"

    def __init__(self, budget):
        super().__init__(budget)
        self.engine, self.dialect = Engine(Config(strict=True)), detect("/chat/completions")

    def convert(self, messages):
        """Its threshold is put in its own unit, so that it has the same budget as the others."""
        grown = self.view + messages
        self.engine.cfg.threshold_tokens = self.budget * estimate_tokens({"messages": grown}) // self.size(grown)
        return messages

    def manage(self, new):
        return self.engine.prepare({"messages": self.history}, self.dialect).outgoing_body()["messages"]
