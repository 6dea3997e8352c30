"""What all the requests through one proxy or one wrapped client share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from ctxfold.context import Context
from ctxfold.conversation.fit import Fit
from ctxfold.errors import CtxfoldError
from ctxfold.messages import Request
from ctxfold.relay.compaction import Compactions
from ctxfold.relay.memo import Memo
from ctxfold.relay.metrics import Metrics, Tally
from ctxfold.relay.routes import Route
from ctxfold.relay.servers import Server, Servers
from ctxfold.relay.sessions import Owners
from ctxfold.tokens.models import DEFAULT_SHARE

PATIENCE = 10.0  # seconds that a fit may take before the request goes out unfolded
PATIENCE_WITH_SUMMARIES = 300.0
_BYTES_A_SECOND = 1_000_000  # well below the speed of reading a history for the first time


@dataclass
class Relay:
    context: Context
    recall: bool = True
    strict: bool = False
    patience: float | None = None
    # Called as a request starts, in the requester's own thread or task. What it returns is given each of its fits.
    expect_fit: Callable[[], Callable[[Fit | None], None]] = lambda: lambda fit: None
    # The rest is for `ctxfold run`, which stores every history, and sends a request on whatever goes wrong.
    on_record: Callable[[Tally], None] | None = None
    serves_a_client: bool = False  # one that compacts, though it may name no session
    shadow: bool = False  # fit each request, and send it as it came
    # Store a reply's usage only after the client has the reply. Not where another replica may get its next request.
    replies_first: bool = field(default=False, init=False)
    metrics: Metrics = field(default_factory=Metrics, init=False)
    memo: Memo = field(default_factory=Memo, init=False)
    owners: Owners = field(default_factory=Owners, init=False)
    servers: Servers = field(default_factory=Servers, init=False)

    def __post_init__(self) -> None:
        if self.patience is not None and not (isinstance(self.patience, int | float) and 0 < self.patience < 1e6):
            raise CtxfoldError(f"`patience` must be a positive number of seconds, not {self.patience!r}.")
        self._adjusted = lru_cache(maxsize=256)(self.context.open)
        self.compactions = Compactions(self.context.archive)

    @property
    def is_launched(self) -> bool:
        return self.on_record is not None

    def seconds_for(self, size: int) -> float:
        usual = PATIENCE_WITH_SUMMARIES if self.context.settings.summarizer else PATIENCE
        return (self.patience or usual) + size / _BYTES_A_SECOND

    def context_for(self, owner: str, route: Route, request: Request, server: Server) -> Context:
        settings = self.context.settings
        budget, window = settings.ceiling, settings.window or server.window
        if window and server.window and not server.reserves_output and request.max_output > window // 2:
            # Many clients ask for more output than a small window has, and this server does not hold them to it.
            wanted = budget if isinstance(budget, int) else int(window * (budget or DEFAULT_SHARE))
            budget, window = min(wanted, int(window * DEFAULT_SHARE)), None
        model = settings.model or route.model or None
        adjusted = self._adjusted(format=route.api.format.name, model=model, budget=budget, window=window)
        return adjusted.open(owner, self.context.scope.conversation)

    def drop_texts(self) -> None:
        """Let go of the messages that the relay itself holds in memory."""
        self.compactions = Compactions(self.context.archive)
        self.memo.clear()

    def record(self, tally: Tally) -> None:
        self.metrics.add(tally)
        tally.write_to_log()
        if self.on_record:
            self.on_record(tally)
