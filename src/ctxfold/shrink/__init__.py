"""One text made smaller, by its kind and by its relevance to a query.

The work is imported on first need, because it needs numpy and `import ctxfold` must be quick.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctxfold.errors import CtxfoldError
from ctxfold.shrink.job import Job

if TYPE_CHECKING:
    from ctxfold.search import Embedder
    from ctxfold.tokens import Count, Tokenizer

__all__ = ["shrink", "shrink_json", "shrink_with"]


def shrink(
    text: str,
    max_tokens: int,
    query: str = "",
    model: str = "gpt-4o",
    *,
    tokenizer: Tokenizer | None = None,
    embedder: Embedder | None = None,
) -> str:
    """The parts of `text` that matter most, to `query` if there is one, within `max_tokens` of `model`.

    Text that fits is returned as it is. Otherwise what is kept is verbatim and in order, and gaps are marked.
    """
    from ctxfold.tokens import counter_for

    for name, value in (("text", text), ("query", query)):
        if not isinstance(value, str):
            raise CtxfoldError(f"{name} must be a string, but it is {type(value).__name__}.")
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 0:
        raise CtxfoldError(f"max_tokens must be a whole number, 0 or more, but it is {max_tokens!r}.")
    if embedder is not None and not callable(embedder):
        raise CtxfoldError(f"embedder must be a function, such as ctxfold.search.LocalEmbedder(), not {embedder!r}.")
    return shrink_with(text, max_tokens, query, counter_for(model, tokenizer=tokenizer).text, embedder)


def shrink_with(text: str, max_tokens: int, query: str, count: Count, embedder: Embedder | None = None) -> str:
    """`shrink`, with tokens counted by `count`."""
    job = Job(max_tokens, query, count, embedder, _shrink)
    return _shrink(text, job)


def shrink_json(text: str, max_tokens: int, count: Count) -> str:
    """Valid JSON of the same type, with all its top-level keys if there is room.

    Text that is not JSON becomes `{"text": ...}`. Where not even `{}` or the like fits, that is still the result.
    """
    from ctxfold.shrink.data import shrink_keeping_shape

    return shrink_keeping_shape(text, Job(max_tokens, "", count, None, _shrink))


def _shrink(text: str, job: Job) -> str:
    if job.fits(text):
        return text
    from ctxfold.shrink.kinds import shrink_by_kind

    return shrink_by_kind(text, job)
