"""Shrinking structured content, which clients check against the tool's output schema."""

from __future__ import annotations

from typing import Any, NamedTuple

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry

from ctxfold.formats.values import to_json
from ctxfold.messages import Json
from ctxfold.search.relevance import relevance
from ctxfold.shrink.job import Job

MARK_FIELD = "ctxfold"
MOST_FIELDS = 64  # of a record; an object with more is a table, which may lose entries
LEAST_TOKENS = 32  # a string this short is a value, not a text
TRIES = 4

Path = tuple[str | int, ...]


def shrink_structured(value: Any, schema: Json | bool, job: Job, mark: str) -> Any:
    """A value with fewer items and shorter texts that still matches the schema, or else the value itself."""
    if schema is False or job.fits(to_json(value)):
        return value
    # With a registry of its own, the validator fetches no schema that a `$ref` links to.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    cutter = _Cutter(job, set(), {})
    for _ in range(TRIES):
        cutter.sources.clear()
        short = cutter.cut(value, job.budget, (), ())
        errors = list(validator.iter_errors(short))
        if not errors:
            marked = {MARK_FIELD: mark, **short} if isinstance(short, dict) else short
            return marked if validator.is_valid(marked) else short
        for error in errors:
            errors += error.context or ()
            cutter.spared.add(cutter.sources.get(tuple(error.absolute_path), ()))
    return value


class _Cutter(NamedTuple):
    job: Job
    spared: set[Path]  # the strings and collections whose cutting broke the schema
    sources: dict[Path, Path]  # for each place in the result, its place in the original

    def cut(self, value: Any, tokens: int, source: Path, place: Path) -> Any:
        self.sources[place] = source
        job = self.job._replace(budget=max(tokens, LEAST_TOKENS))
        if not isinstance(value, str | list | dict) or job.fits(to_json(value)):
            return value
        if isinstance(value, str):
            quoted = job._replace(count=lambda text: job.count(to_json(text)))
            return value if source in self.spared else quoted.shrink(value, job.budget)

        is_list = isinstance(value, list)
        children: dict[Any, Any] = dict(enumerate(value)) if isinstance(value, list) else value
        texts = {key: to_json(child if is_list else {key: child}) for key, child in children.items()}
        may_lose = source not in self.spared and (is_list or len(children) > MOST_FIELDS)
        shares = self._best(texts, tokens) if may_lose else self._even(texts, tokens)
        kept = {
            key: self.cut(children[key], shares[key], (*source, key), (*place, number if is_list else key))
            for number, key in enumerate(key for key in children if key in shares)
        }
        return list(kept.values()) if is_list else kept

    def _best(self, texts: dict[Any, str], tokens: int) -> dict[Any, int]:
        """Room for the children that match the call best, and then for the first. None takes more than half."""
        scores = dict(zip(texts, relevance(list(texts.values()), self.job.query, self.job.embedder), strict=True))
        most, shares = tokens // min(len(texts), 2), dict[Any, int]()
        for key in sorted(texts, key=lambda key: -scores[key]):
            size = min(self._size(texts[key], most), most)
            if size > tokens and shares:
                break
            shares[key] = size
            tokens -= size
        return shares

    def _even(self, texts: dict[Any, str], tokens: int) -> dict[Any, int]:
        """Room for every child. The small ones go first, and pass on what they spare."""
        shares = {}
        for number, key in enumerate(sorted(texts, key=lambda key: len(texts[key]))):
            share, size = tokens // (len(texts) - number), self._size(texts[key], tokens)
            shares[key] = size if size <= share else share - self.job.count(f'"{key}": , ')
            tokens -= min(size, share)
        return shares

    def _size(self, text: str, most: int) -> int:
        return self.job.count(text) + 1 if self.job._replace(budget=most).fits(text) else most + 1
