import random
import re
import textwrap
from collections import Counter

import pytest

from ctxfold.shrink import shrink
from ctxfold.text.sentences import sentences
from tests.shrink import samples
from tests.shrink.properties import tokens
from tests.support.needs import corpus

FACT = "The lighthouse keeper retired to Zürich in 1931 after studying the tides for forty years."


def with_fact(text, fact=FACT):
    middle = text.index("\n\n", len(text) // 2)
    return f"{text[:middle]} {fact}{text[middle:]}"


@pytest.mark.parametrize("size", [200, 20_000])
@pytest.mark.parametrize("query", ["When did the keepers retire?", "study", "Zürich"])
def test_the_matching_sentence_is_kept(size, query):
    assert FACT in shrink(with_fact(samples.prose(random.Random(0), size)), 100, query)


@pytest.mark.parametrize("size", [200, 20_000])
def test_the_matching_chinese_sentence_is_kept(size):
    fact = "灯塔看守人于1931年退休。"
    assert fact in shrink(with_fact(samples.chinese(random.Random(0), size), fact), 100, "看守人哪年退休？")


def test_sentences_stay_whole_and_in_order():
    text = samples.prose(random.Random(0), 200)
    kept = sentences(shrink(text, 200, "golden lantern").replace("[…]", ""))
    remaining = iter(sentences(text))
    assert len(kept) > 8
    assert all(sentence in remaining for sentence in kept)


def test_a_sentence_runs_over_the_breaks_of_wrapped_text():
    paragraphs = with_fact(samples.prose(random.Random(0), 200), FACT.replace("Zürich in 1931", "town")).split("\n\n")
    short = shrink("\n\n".join(textwrap.fill(paragraph, 30) for paragraph in paragraphs), 40, "lighthouse")
    assert "keeper retired to town after studying the tides for forty years." in " ".join(short.split())


def test_with_no_query_the_opening_and_the_close_are_kept():
    text = samples.prose(random.Random(0), 200)
    short = shrink(text, 200)
    assert short.startswith(sentences(text)[0])
    assert short.endswith(sentences(text)[-1])


def test_an_embedder_finds_what_shares_no_word():
    def embedder(texts):
        return [[1, 0] if re.search("lighthouse|beacon", text) else [0, 1] for text in texts]

    text = with_fact(samples.prose(random.Random(0), 200))
    assert FACT not in shrink(text, 60, "beacon")
    assert FACT in shrink(text, 60, "beacon", embedder=embedder)


def test_a_page_gives_its_title_and_main_text():
    short = shrink(samples.page(random.Random(0), 12), 400)
    assert short.startswith("The title\n")
    assert short.count(".") == 15
    assert not re.search("Menu|track|rights|<", short)


def test_a_query_reaches_outside_the_main_text():
    assert "All rights reserved" in shrink(samples.page(random.Random(0), 90), 100, "who is the publisher?")


def test_a_misleading_class_does_not_hide_the_article():
    page = samples.page(random.Random(0), 12).replace("<div>", '<div class="layout-with-sidebar">')
    assert all(paragraph in shrink(page, 400) for paragraph in re.findall("<b>(.*?)</b>", page))


def test_preformatted_text_tables_and_entities_survive():
    extra = "<pre>if a &lt; b:\n    swap()</pre><table><tr><td>Mass</td><td>9 kg</td></tr></table>"
    short = shrink(samples.page(random.Random(0), 12).replace("</p>\n", f"</p>{extra}", 1), 400)
    assert "if a < b:\n    swap()\nMass | 9 kg\n" in short


@pytest.mark.parametrize("markup", ["<div>" * 50_000 + "x" * 300, '<input name="a">\n' * 300])
def test_markup_that_is_too_deep_or_has_no_text_is_shrunk_as_text(markup):
    assert shrink(f"<html>{markup}", 100).startswith("<html>")


def test_the_main_text_of_real_pages_survives():
    for page in corpus("outputs/html"):
        short = shrink(page["text"], int(1.3 * tokens(page["main_text"])))
        wanted, kept = (Counter(re.findall(r"\w+", text)) for text in (page["main_text"], short))
        assert (wanted & kept).total() >= 0.9 * wanted.total(), page["url"]
