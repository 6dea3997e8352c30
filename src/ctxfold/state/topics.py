"""What a sentence is about, for matching one against another."""

from __future__ import annotations

from functools import cache

from ctxfold.erasable import erasable_cache
from ctxfold.text.terms import terms

_EMPTY_WORDS = (
    "never always must don't please now use may want need make sure keep go get ok okay fine again any anything "
    "actually instead anymore longer feel free ahead back only yes yeah thanks one up out like really know "
    "不要 不能 不许 不用 不再 可以 现在 以后 永远 必须 一定 使用 这个 那个 一个 我们 你们 什么 怎么 一下 都要"
)


@erasable_cache(1024)
def topics(sentence: str) -> frozenset[str]:
    """Its search terms, less those that any instruction might hold. One Chinese character alone says too little."""
    return frozenset(term for term in terms(sentence) if len(term) > 1) - _empty_terms()


@cache
def _empty_terms() -> frozenset[str]:
    return frozenset(terms(_EMPTY_WORDS))
