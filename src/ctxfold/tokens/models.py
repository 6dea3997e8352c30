"""Each model's window, input limit and prices."""

from __future__ import annotations

import functools
import re
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ctxfold.errors import CtxfoldError
from ctxfold.formats import read_charges
from ctxfold.messages import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

DEFAULT_SHARE = 0.75  # of the window
HOUR_WRITE = 2.0  # of the input price, for a cache that lives an hour

_T = TypeVar("_T")


class Limits(NamedTuple):
    window: int  # input and output together
    max_input: int


class Prices(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    cache_read: float
    cache_write: float
    output: float

    def cost(self, usage: Usage | Any) -> float:
        """The price of one call in dollars, from anything that `read_usage` takes, with each of a server's passes."""
        cost = 0.0
        for used, for_an_hour in read_charges(usage):
            fresh = max(used.input - used.cache_read - used.cache_write, 0) + HOUR_WRITE * for_an_hour
            cached = used.cache_read * self.cache_read + max(used.cache_write - for_an_hour, 0) * self.cache_write
            cost += (fresh * self.input + cached + used.output * self.output) / 1e6
        return cost


# What genai-prices lacks: input limits below the window, and some windows. The commonest models are here too,
# which spares their users its import.
_KNOWN = {
    r"gpt-4o(-mini)?|gpt-4\.5-preview": Limits(128_000, 128_000),
    r"gpt-5(\.[12])?(-mini|-nano|-pro|-codex(-mini|-max)?)?|gpt-5\.3-codex": Limits(400_000, 272_000),
    r"gpt-5\.4-(mini|nano)": Limits(400_000, 272_000),
    r"gpt-5(\.\d)?-chat(-latest)?": Limits(128_000, 128_000),
    r"gpt-(5\.6|6(\.\d)?)(-sol|-terra|-luna|-astra)?": Limits(1_050_000, 922_000),
    r"claude-(haiku|sonnet|opus)-4-5": Limits(200_000, 200_000),
    r"gemini-(2\.5|3(\.\d)?)-(pro|flash)(-preview[-\d]*)?": Limits(1_048_576, 1_048_576),
}

_ROUTE = re.compile(
    r"^(.*/)?(ft:|(openai|anthropic|google|gemini|azure|bedrock|deepseek)[-\w]*:)?([-a-z]+\.(?=[a-z]))*"
)
_RELEASE = re.compile(r"([-@]20\d\d-?\d\d-?\d\d)?(-v\d:\d)?(:[^:]*:.*)?$")
_LONGEST_NAME = 500

_registered_limits: dict[str, Limits] = {}
_registered_prices: dict[str, Prices] = {}


def register_model(
    name: str, *, window: int | None = None, max_input: int | None = None, prices: Prices | None = None
) -> None:
    """Describe a model that ctxfold does not know, or override what it knows, for this whole process."""
    bare_name(name)  # refuses what is no name
    for label, tokens in (("window", window), ("max_input", max_input)):
        if tokens is not None and (type(tokens) is not int or tokens <= 0):
            raise CtxfoldError(f"{label} must be a positive number of tokens, but it is {tokens!r}.")
    if prices is not None and not (isinstance(prices, Prices) and all(map(_is_price, prices))):
        raise CtxfoldError(f"prices must be Prices(input, cache_read, cache_write, output), none below 0: {prices!r}.")
    if window and max_input and max_input > window:
        raise CtxfoldError(f"max_input ({max_input:,}) cannot be above the window ({window:,}).")
    if window:
        _registered_limits[name.lower()] = Limits(window, max_input or window)
    elif max_input:
        known = limits(name)
        _registered_limits[name.lower()] = Limits(max(known.window if known else 0, max_input), max_input)
    if prices is not None:
        _registered_prices[name.lower()] = prices
    budget_for.cache_clear()


def _is_price(value: object) -> bool:
    return isinstance(value, int | float) and value >= 0


def limits(model: str) -> Limits | None:
    """The model's limits in tokens, or None if they are unknown."""
    return _registered(_registered_limits, model) or _published_limits(model)


@functools.lru_cache(maxsize=256, typed=True)
def budget_for(model: str, budget: int | float | None, window: int | None, max_output: int = 0) -> int:
    """What the settings `budget` and `window` come to in tokens."""
    if isinstance(budget, int) and not window:
        return budget
    if (known := _limits(model, window)) is None:
        subject = f"The context window of {model!r} is not known" if model else "No model is named"
        raise CtxfoldError(f"{subject}. Give `budget` in tokens, or the model's `window`.")
    wanted = budget if isinstance(budget, int) else int(known.window * (budget or DEFAULT_SHARE))
    return min(wanted, most_input(model, window, max_output) or wanted)


def most_input(model: str, window: int | None, max_output: int) -> int | None:
    """What the model can take beside the requested output, if its window is known."""
    known = _limits(model, window)
    if known and max_output >= known.window:
        raise CtxfoldError(
            f"The request reserves {max_output:,} tokens for output, which leaves no room for input in a "
            f"window of {known.window:,}. Lower its maximum output."
        )
    return known and min(known.max_input, known.window - max_output)


def _limits(model: str, window: int | None) -> Limits | None:
    return Limits(window, window) if window else limits(model) if model else None


def prices(model: str) -> Prices | None:
    """Today's list prices for a prompt below any long-context tier, or None if they are unknown."""
    return _registered(_registered_prices, model) or _published_prices(model, int(time.time()) // 3_600)


@functools.lru_cache(maxsize=256)
def bare_name(model: str) -> str:
    """The name without its route or release: "bedrock/us.anthropic.claude-x-20250101-v1:0" is "claude-x"."""
    if not isinstance(model, str):
        raise CtxfoldError(f"A model's name must be a string, but it is {model!r:.40}.")
    if len(model) > _LONGEST_NAME:
        raise CtxfoldError(f"A model's name may have {_LONGEST_NAME} characters, but this one has {len(model):,}.")
    return _RELEASE.sub("", _ROUTE.sub("", model.strip().lower(), count=1), count=1)


def _registered(table: dict[str, _T], model: str) -> _T | None:
    name = model.lower()
    return table.get(name) or table.get(name.rpartition("/")[2]) or table.get(bare_name(model))


@functools.lru_cache(maxsize=256)
def _published_limits(model: str) -> Limits | None:
    for pattern, known in _KNOWN.items():
        if re.fullmatch(pattern, bare_name(model)):
            return known
    listed = _listed(model)
    return Limits(listed.context_window, listed.context_window) if listed and listed.context_window else None


@functools.lru_cache(maxsize=256)
def _published_prices(model: str, hour: int) -> Prices | None:
    listed = _listed(model)
    if listed is None:
        return None
    today = listed.get_prices(datetime.fromtimestamp(3_600 * hour, UTC))
    fresh, read, written, output = (getattr(today, f"{field}_mtok") for field in Prices._fields)
    if fresh is None:
        return None
    rates = (fresh, fresh if read is None else read, written or fresh, output or 0)
    return Prices(*(float(getattr(rate, "base", rate)) for rate in rates))


@functools.lru_cache(maxsize=256)
def _listed(model: str) -> ModelInfo | None:
    from genai_prices.data_snapshot import get_snapshot

    host, _, hosted = model.partition("/")
    for name, provider in ((hosted, host), (model, None), (bare_name(model), None)):
        try:
            if name:
                return get_snapshot().find_provider_model(name, None, provider, None)[1]
        except LookupError:
            continue
    return None
