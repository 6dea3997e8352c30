"""Finding a model in the data of genai-prices, whose import is slow and so waits until it is needed."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Many hosts serve these families, each under a spelling of its own, and not every maker's own service is listed.
_FAMILY = re.compile(r"\b(qwen(?!\.)|qwq|glm-|doubao-|seed-|kimi-|moonshot-v|minimax-|deepseek[-_])[^/]*$")
_PRICE_SETTERS = ("deepseek", "moonshotai", "minimax", "zai", "zhipuai", "openrouter")  # the likeliest first
_CLOUDS = {"aws": r"[a-z]\.[a-z]", "google": r"-maas$"}  # their ids give them away

_SERVING = r"(-v?\d:\d|:(free|nitro|floor|exacto|online|thinking|extended|batch)|\[1m\]|-maas|-fp\d|-awq|-gguf)+$"
_EDITION = re.compile(
    r"-(\d\d|\d{4}|\d{6}|\d{8}|a\d+b|latest|preview|exp|instruct|thinking"
    r"|turbo|(ultra)?fast|highspeed|lightning|tput|flex|spot|us|eu)(?=-|$)"
)


def spelling(model: str) -> str:
    """One spelling for all hosts: "zai-org/GLM-4.6-FP8" and "glm-4p6" are "glm-4-6". Empty for other families."""
    if model.startswith("ollama"):
        return ""  # its window is a setting of the server, which silently drops what does not fit
    found = _FAMILY.search(model.strip().lower().replace("deepseek.", "deepseek-"))
    name = re.sub(_SERVING, "", found[0] if found else "").replace("qwen-3", "qwen3").replace("qwen-2", "qwen2")
    return re.sub(r"[._]|(?<=\d)p(?=\d)", "-", name).replace("doubao-seed", "seed")


@functools.lru_cache(maxsize=256)
def own_listing(model: str, bare_name: str) -> ModelInfo | None:
    """That of the host in the model's route, or else of its maker."""
    from genai_prices.data_snapshot import get_snapshot

    host, _, hosted = model.partition("/")
    clouds = [cloud for cloud, sign in _CLOUDS.items() if spelling(model) and re.search(sign, model)]
    in_cloud = [(model.rpartition("/")[2], cloud) for cloud in clouds]
    for name, provider in ((hosted, host), *in_cloud, (model, None), (bare_name, None)):
        with suppress(LookupError):
            if name:
                return get_snapshot().find_provider_model(name, None, provider, None)[1]
    return None


def other_listings(model: str) -> list[list[ModelInfo]]:
    """Every host's listing of this edition of the model, and then of any edition."""
    if not (name := spelling(model)):
        return []
    editions = _editions().get(_EDITION.sub("", name), [])
    return [[listed for listed in editions if spelling(listed.id) == name], editions]


@functools.cache
def _editions() -> dict[str, list[ModelInfo]]:
    from genai_prices.data_snapshot import get_snapshot

    rank = {provider: place for place, provider in enumerate(_PRICE_SETTERS)}
    editions = defaultdict(list)
    for provider in sorted(get_snapshot().providers, key=lambda each: rank.get(each.id, len(rank))):
        for listed in provider.models:
            if not listed.id.endswith((":free", ":batch")):
                editions[_EDITION.sub("", spelling(listed.id))].append(listed)
    return editions
