"""Each model's window, input limit and prices."""

from __future__ import annotations

import functools
import re
import time
from datetime import UTC, datetime
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ctxfold.errors import CtxfoldError
from ctxfold.formats import read_charges
from ctxfold.messages import Usage
from ctxfold.tokens.listings import other_listings, own_listing, spelling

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
# By `spelling`, and the first match counts. genai-prices has neither DashScope nor Ark, and an old window for DeepSeek.
_KNOWN_CHINESE = {
    r"qwen-max(-.*)?": Limits(32_768, 30_720),
    r"qwen-plus-2025-(01|04|07-14).*|qwen-turbo|qwen-vl-(max|plus)(-.*)?": Limits(131_072, 129_024),
    r"qwen-(plus|flash|turbo|coder)(-.*)?|qwen3-coder-(plus|flash)(-.*)?": Limits(1_000_000, 997_952),
    r"qwen-long(-.*)?": Limits(1_000_000, 1_000_000),  # more only as uploaded files
    r"qwen3-max(-.*)?": Limits(262_144, 258_048),
    r"qwq-plus(-.*)?": Limits(131_072, 98_304),
    r"glm-4(-flashx?)?(-\d{6})?|glm-4-5-(x|airx|flash)": Limits(128_000, 128_000),
    r"kimi-for-coding|qwen3-coder": Limits(262_144, 262_144),
    r"minimax-text-01": Limits(1_000_192, 1_000_192),
    r"seed-2-1-(pro|lite)-260915": Limits(1_024_000, 1_024_000),
    r"seed-([12]-\d|code|evolving)(-.*)?": Limits(256_000, 224_000),
    r"doubao-1-5-(thinking|vision)-.*pro(-m)?(-\d{6})?": Limits(128_000, 96_000),
    r"deepseek-(chat|reasoner|coder)|moonshot-v1-auto": Limits(131_072, 131_072),
}
_LEAST_QWEN = 32_768  # the window of the open Qwen models, at the least
_KNOWN_PRICES = {
    r"qwen-flash(-.*)?": Prices(0.05, 0.01, 0.0625, 0.4),
    r"qwq-plus(-.*)?": Prices(0.8, 0.8, 0.8, 2.4),
    r"seed-2-0-pro(-.*)?": Prices(0.46, 0.092, 0.46, 2.3),
    r"seed-2-1-pro(-.*)?": Prices(0.8625, 0.1725, 0.8625, 4.3125),
    r"seed-2-1-lite(-.*)?": Prices(0.115, 0.023, 0.115, 0.3881),
}
_CACHED_AT_A_FIFTH = re.compile(r"seed-|qwen.*-(max|plus|flash|turbo)")  # on Ark and DashScope

_ROUTE = re.compile(
    r"^(.*/)?(ft:|(openai|anthropic|google|gemini|azure|bedrock)[-\w]*:|\w+:(?=deepseek|qwen|glm|kimi|minimax|doubao))?"
    r"([-a-z]+\.(?=[a-z]))*"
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
    name = model.strip().lower().replace("deepseek.", "deepseek-")  # Bedrock's "deepseek.r1" has no other name
    return _RELEASE.sub("", _ROUTE.sub("", name, count=1), count=1)


def _registered(table: dict[str, _T], model: str) -> _T | None:
    name = model.lower()
    return table.get(name) or table.get(name.rpartition("/")[2]) or table.get(bare_name(model))


def _matching(table: dict[str, _T], name: str) -> _T | None:
    return next((value for pattern, value in table.items() if re.fullmatch(pattern, name)), None)


@functools.lru_cache(maxsize=256)
def _published_limits(model: str) -> Limits | None:
    if known := _matching(_KNOWN, bare_name(model)) or _matching(_KNOWN_CHINESE, spelling(model)):
        return known
    window = _listed_window(model)
    return Limits(window, window) if window else None


def _listed_window(model: str) -> int | None:
    if (own := own_listing(model, bare_name(model))) and own.context_window:
        return own.context_window
    if named := re.search(r"-(\d+)k\b", spelling(model)):
        return 1_000 * int(named[1])
    for listings in other_listings(model):
        if windows := sorted(listed.context_window for listed in listings if listed.context_window):
            return windows[(len(windows) - 1) // 2]  # some hosts cut the window, and some stretch it
    return _LEAST_QWEN if re.match(r"qwen[2-9].*-\d+b\b", spelling(model)) else None


@functools.lru_cache(maxsize=256)
def _published_prices(model: str, hour: int) -> Prices | None:
    now = datetime.fromtimestamp(3_600 * hour, UTC)
    own = own_listing(model, bare_name(model))
    listed = (_prices_in(each, now) for each in ([own] if own else chain(*other_listings(model))))
    found = _matching(_KNOWN_PRICES, spelling(model)) or next(filter(None, listed), None)
    if found and _CACHED_AT_A_FIFTH.match(spelling(model)):
        return found._replace(cache_read=min(found.cache_read, found.input / 5))
    return found


def _prices_in(listed: ModelInfo, now: datetime) -> Prices | None:
    today = listed.get_prices(now)
    fresh, read, written, output = (getattr(today, f"{field}_mtok") for field in Prices._fields)
    if fresh is None:
        return None
    rates = (fresh, fresh if read is None else read, written or fresh, output or 0)
    return Prices(*(float(getattr(rate, "base", rate)) for rate in rates))
