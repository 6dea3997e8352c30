"""Text as the terms that it is found by."""

from __future__ import annotations

import functools
import re
import threading
import unicodedata
from itertools import chain
from operator import add
from typing import Any

from ctxfold.erasable import erasable_cache
from ctxfold.text.patterns import lazy

# Thai, kana, Han and Hangul: scripts in which spaces do not set the words apart.
_UNSPACED = "\u0e00-\u0e7f\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
_RUN = lazy(f"[{_UNSPACED}]+")
_WORD = lazy(r"\w{1,80}+(?:[-./:@'’]\w{1,80}+){0,12}")
_JOINTS = ("/", ":", "@", ".", "-", "_", "'", "’")  # loosest first
_HUMP = lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CONTRACTION = lazy(r"(?:n['’]t|['’](?:s|m|d|re|ve|ll))$", re.IGNORECASE)

_STOP_WORDS = """
a about all also am an and any are as at be been being but by ca can could did do does doing for from had has have
having he her here hers him his how i if in into is it its just me my no not of on or our she should so some such
than that the their them then there these they this those to too us very was we were what when where which who whom
whose why will with wo would you your
"""
# The forms that a stemmer cannot trace to their base.
_IRREGULAR_FORMS = """
become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught child:children
choose:chose,chosen come:came draw:drew,drawn drink:drank drive:drove,driven eat:ate,eaten fall:fell,fallen feel:felt
fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten get:got,gotten give:gave,given
go:went,gone,goes grow:grew,grown hear:heard hide:hid,hidden hold:held keep:kept know:knew,known lead:led lose:lost
make:made man:men mean:meant meet:met pay:paid ride:rode,ridden run:ran say:said see:saw,seen seek:sought sell:sold
send:sent shoot:shot show:shown sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood
steal:stole,stolen swim:swam take:took,taken teach:taught tell:told think:thought throw:threw,thrown
understand:understood wake:woke wear:wore,worn win:won woman:women write:wrote,written
"""
_STOP = frozenset(_STOP_WORDS.split())
_BASE = {form: base for base, forms in re.findall(r"(\w+):(\S+)", _IRREGULAR_FORMS) for form in forms.split(",")}

_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    """Stems of words, identifiers whole and in parts, and characters and their pairs for Chinese and the like."""
    runs = [] if text.isascii() else _RUN.findall(text)
    found = list(chain.from_iterable(map(_terms_of, _WORD.findall(_RUN.sub(" ", text) if runs else text))))
    for run in runs:
        found += run
        found += map(add, run, run[1:])
    return found


def is_identifier(term: str) -> bool:
    """Is this a name or number for which a near miss is no match at all?"""
    return len(term) > 1 and not term.isalpha() and (len(term) > 2 or not term.isdigit())


def is_character(term: str) -> bool:
    """Is this one character of an unspaced script, which is mostly less than a word?"""
    return len(term) == 1 and bool(_RUN.match(term))


@erasable_cache(1 << 16)
def _terms_of(word: str) -> tuple[str, ...]:
    if word.isascii() and word.isalnum():
        return _stems(word) if word.isalpha() else (word.lower(),)
    if not word.isascii():
        word = "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))
    word = _CONTRACTION.sub("", word)
    for joint in _JOINTS:
        if joint in word:
            parts = tuple(chain.from_iterable(map(_terms_of, filter(None, word.split(joint)))))
            return (word.casefold(), *parts) if word.strip("_") else ()
    return _stems(word) if word.isalpha() else (word.casefold(),) if word else ()


def _stems(word: str) -> tuple[str, ...]:
    lower = word.casefold()
    if lower in _STOP:
        return ()
    with _stemming:
        stem = _stemmer().stemWord(_BASE.get(lower, lower))
    if word[1:] == lower[1:] or word.isupper() or not word.isascii():
        return (stem,)
    return (stem, *chain.from_iterable(_terms_of(hump.lower()) for hump in _HUMP.findall(word)))


@functools.cache
def _stemmer() -> Any:
    import Stemmer  # type: ignore[import-not-found]

    return Stemmer.Stemmer("english", 0)
