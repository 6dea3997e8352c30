"""What became of one request, as response headers, as a log line, and summed up for Prometheus."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import httpx2

from ctxfold.conversation.fit import Fit
from ctxfold.formats import read_usage
from ctxfold.messages import Json, Request, Usage
from ctxfold.tokens.models import Prices

log = logging.getLogger("ctxfold.relay")

Notice = Literal[
    "over-budget",
    "store-failed",
    "too-slow",
    "fit-failed",
    "not-understood",
    "not-folded",
    "side-request",
    "thrashing",
    "truncated",
    "thinking-dropped",
    "recall-withdrawn",
    "view-refused",
    "refused",
    "upstream-failed",
]
HUNG_UP = 499  # the status that servers log for a client that left


@dataclass
class Tally:
    method: str
    path: str  # without the query, which can hold a key
    api: str = "other"
    owner: str = ""
    session: str = ""  # the client's, with its subagents
    model: str = ""
    is_call: bool = False  # of a model
    is_answered: bool = False  # by the relay itself
    is_over: bool = False  # so a client that hangs up leaves nothing to cancel
    request: Request | None = None
    fit: Fit | None = None
    store_usage: Callable[[], None] | None = None  # left for when the client has its reply
    status: int = HUNG_UP
    tokens: int = 0  # the last view's, by our count
    history_tokens: int = 0  # of the history that the client holds
    folds: int = 0
    recalls: int = 0
    retries: int = 0
    usages: list[Usage] = field(default_factory=list)
    prices: Prices | None = None
    costs: list[float] = field(default_factory=list)  # of each round
    unfolded_cost: float = 0.0
    notices: dict[Notice, str] = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)

    @property
    def usage(self) -> Usage:
        return Usage.total(self.usages)

    def spent(self, reply: Json, window: int | None) -> None:
        """Add one round. Without ctxfold there would have been only the first."""
        usage = read_usage(reply)
        if prices := self.prices:
            self.costs.append(cost := prices.cost(reply))
            self.unfolded_cost += 0 if self.usages else cost + self._spared(usage, prices, window)
        self.usages.append(usage)

    def failed(self, error: httpx2.RequestError) -> None:
        self.notices["upstream-failed"] = (
            f"The upstream {error.request.url.host} failed ({type(error).__name__}). {error}".strip()
        )
        if self.status == HUNG_UP:
            self.status = 504 if isinstance(error, httpx2.TimeoutException) else 502

    def _spared(self, usage: Usage, prices: Prices, window: int | None) -> float:
        """What more the whole history would cost, up to a full window, with as much of it cached as there can be."""
        folded_away = max(min(self.history_tokens - self.tokens, (window or self.history_tokens) - usage.input), 0)
        size = usage.input + folded_away
        cached = size if self.folds else usage.cache_read and usage.cache_read + folded_away
        return prices.cost(usage.resized(size, cached)) - prices.cost(usage) if folded_away else 0.0

    def figures(self) -> dict[str, int]:
        figures = {"tokens": self.tokens, "history-tokens": self.history_tokens} if self.tokens else {}
        counts = {"folds": self.folds, "recalls": self.recalls, "retries": self.retries}
        figures |= {name: count for name, count in counts.items() if count}
        if self.usages:
            figures |= {f"total-{name.replace('_', '-')}": count for name, count in self.usage._asdict().items()}
        return figures

    def headers(self) -> dict[str, str]:
        headers = {f"x-ctxfold-{name}": str(figure) for name, figure in self.figures().items()}
        return headers | ({"x-ctxfold-notice": ", ".join(self.notices)} if self.notices else {})

    def write_to_log(self) -> None:
        milliseconds = (time.monotonic() - self.started) * 1000
        fields = [f"{self.method} {self.path!a:.200} {self.status} {milliseconds:.0f}ms"]
        fields += [f"owner={self.owner!a}"] if self.owner else []
        fields += [f"{name}={figure}" for name, figure in self.figures().items()]
        fields += [f"{notice}={detail!r:.500}" for notice, detail in self.notices.items()]
        log.log(logging.WARNING if self.notices else logging.INFO, "%s", " ".join(fields))


_HELP = {
    "requests": "Requests, by the status that the client got.",
    "notices": "Requests that carried each notice.",
    "history_tokens": "Tokens that clients sent, by ctxfold's count.",
    "view_tokens": "Tokens in the views of those requests, by ctxfold's count.",
    "input_tokens": "Input tokens that the provider reported, hidden rounds included.",
    "cache_read_tokens": "Of the input, tokens read from the provider's cache.",
    "cache_write_tokens": "Of the input, tokens written to the provider's cache.",
    "output_tokens": "Output tokens that the provider reported.",
    "folds": "Folds made.",
    "recalls": "Recall calls answered.",
    "retries": "Requests sent again after an overflow or a thinking error.",
    "cost_dollars": "Cost of the reported usage at list prices.",
    "unfolded_cost_dollars": "Estimated cost of sending every history whole, up to the window, with the cache.",
}


Counters = dict[str, defaultdict[str, float]]  # by name, then by labels


class Metrics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counters: Counters = {name: defaultdict(int) for name in _HELP}

    def add(self, tally: Tally) -> None:
        api = f'api="{tally.api}"'
        amounts = {
            "history_tokens": tally.history_tokens,
            "view_tokens": tally.tokens,
            **{f"{name}_tokens": count for name, count in tally.usage._asdict().items()},
            "folds": tally.folds,
            "recalls": tally.recalls,
            "retries": tally.retries,
            "cost_dollars": sum(tally.costs),
            "unfolded_cost_dollars": tally.unfolded_cost,
        }
        with self._lock:
            self._counters["requests"][f'{api},status="{tally.status}"'] += 1
            for notice in tally.notices:
                self._counters["notices"][f'{api},notice="{notice}"'] += 1
            for name, amount in amounts.items():
                self._counters[name][api] += amount

    def render(self) -> str:
        lines = []
        with self._lock:
            counted = self._counted()
            for name in _HELP:
                series = Counter[str]()
                for counters in counted:
                    series.update(counters[name])
                metric = f"ctxfold_{name}_total"
                lines += [f"# HELP {metric} {_HELP[name]}", f"# TYPE {metric} counter"]
                lines += [f"{metric}{{{labels}}} {value}" for labels, value in sorted(series.items())]
        return "\n".join([*lines, ""])

    def _counted(self) -> list[Counters]:
        return [self._counters]
