"""Observation masking, as many agents do it for themselves. It works in batches, so that the cache lasts."""

from peers.base import Manager

KEPT_RESULTS = 3
TARGET = 0.7  # of the budget
PLACEHOLDER = "[output omitted]"


class Masking(Manager):
    title, package = "Masking, in batches", None

    def manage(self, new):
        view = self.view + new
        if self.size(view) <= self.budget:
            return view
        start = 1 + [message["role"] for message in view].index("user")
        opening, steps = view[:start], _masked(view[start:])
        replies = [at for at, message in enumerate(steps) if message["role"] == "assistant"]
        for cut in (0, *replies):
            if self.size(view := opening + steps[cut:]) <= TARGET * self.budget:
                break
        return view


def _masked(steps):
    """An agent without tool calls gets its results as user messages."""
    results = [each for each in steps if each["role"] == "tool"] or [each for each in steps if each["role"] == "user"]
    old = {id(result) for result in results[:-KEPT_RESULTS] if len(str(result["content"])) > 3 * len(PLACEHOLDER)}
    return [message | {"content": PLACEHOLDER} if id(message) in old else message for message in steps]
