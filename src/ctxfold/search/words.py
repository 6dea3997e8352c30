"""Text as the terms that it is found by."""

from __future__ import annotations

import functools
import re
import threading
import unicodedata
from itertools import chain
from operator import add

import Stemmer  # type: ignore[import-not-found]

# Thai, kana, Han and Hangul: scripts in which spaces do not set the words apart.
_UNSPACED = "\u0e00-\u0e7f\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(r"\w{1,80}+(?:[-./:@'’]\w{1,80}+){0,12}")
_PART = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CONTRACTION = re.compile(r"(?:n['’]t|['’](?:s|m|d|re|ve|ll))$", re.IGNORECASE)

_STOP = frozenset(
    re.findall(
        r"\w+",
        """a about all also am an and any are as at be been being but by ca can could did do does doing for from had
        has have having he her here hers him his how i if in into is it its just me my no not of on or our she should
        so some such than that the their them then there these they this those to too us very was we were what when
        where which who whom whose why will with wo would you your""",
    )
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    """Stems of words, identifiers whole and in parts, and characters and their pairs for Chinese and the like."""
    if text.isascii():
        return list(chain.from_iterable(map(_terms_of, _WORD.findall(text))))
    found = list(chain.from_iterable(map(_terms_of, _WORD.findall(_RUN.sub(" ", text)))))
    for run in _RUN.findall(text):
        found += run
        found += map(add, run, run[1:])
    return found


@functools.lru_cache(maxsize=1 << 16)
def _terms_of(word: str) -> tuple[str, ...]:
    if not word.isascii():
        word = "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))
    word = _CONTRACTION.sub("", word)
    parts = _PART.findall(word)
    if len(parts) > 1:
        return (word.casefold(), *chain.from_iterable(map(_terms_of, parts)))
    lower = word.casefold()
    if not word.isalpha():
        return (lower,) if parts else ()
    if lower in _STOP:
        return ()
    with _stemming:
        stem = _stemmer.stemWord(lower)
    humps = _HUMP.findall(word) if word.isascii() else []
    return (stem, *chain.from_iterable(map(_terms_of, humps))) if len(humps) > 1 else (stem,)
