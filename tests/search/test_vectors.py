import sys
import threading
from importlib.util import find_spec

import pytest

from ctxfold.errors import CtxfoldError
from ctxfold.search import HistoryIndex, LocalEmbedder
from tests.search.histories import history, refs
from tests.support.needs import missing

CHAT = history("My car broke down.", "The soup needs salt.", "Parcel A124 is on the truck.", "A123 was lost.")


class Topics:
    """An embedder that knows two topics, and notes what it was asked and on which thread."""

    def __init__(self):
        self.asked = []

    def __call__(self, texts):
        self.asked += [(text.encode(), threading.current_thread().name) for text in texts]
        topics = (("car", "truck", "vehicle"), ("soup", "dinner"))
        return [[sum(word in text for word in topic) for topic in topics] for text in texts]


def test_meaning_and_keywords_are_fused():
    assert refs(HistoryIndex().search(CHAT, "dinner")) == []
    assert refs(HistoryIndex(Topics()).search(CHAT, "dinner")) == ["1"]
    assert refs(HistoryIndex(Topics()).search(CHAT, "vehicle parcel")) == ["2", "0"]


def test_meaning_never_beats_the_exact_identifier():
    assert refs(HistoryIndex(Topics()).search(CHAT, "parcel A123 on the truck"))[0] == "3"


def test_meaning_brings_a_turn_back():
    assert HistoryIndex(Topics()).related(CHAT, [range(4)], "dinner?", 40, len) == "#1 assistant: The soup needs salt."


def test_messages_are_embedded_once_and_in_the_background():
    embedder = Topics()
    index = HistoryIndex(embedder)
    index.prefetch(CHAT)
    index.search(CHAT, "dinner")
    HistoryIndex(embedder).search(CHAT, "dinner")
    assert [thread for _, thread in embedder.asked] == ["ctxfold-vectors"] * 4 + [threading.current_thread().name]


def test_prefetch_does_not_wait():
    release, finished = threading.Event(), []
    index = HistoryIndex(lambda texts: finished.append(release.wait(10)) or [[1]] * len(texts))
    index.prefetch(CHAT[:2])
    index.prefetch(CHAT)
    assert not finished
    release.set()


def test_a_branch_gets_its_own_vectors():
    index = HistoryIndex(Topics())
    index.search(CHAT, "dinner")
    assert refs(index.search(history("My car broke down.", "A truck \ud800", "More soup"), "dinner")) == ["2"]


@pytest.mark.parametrize(
    "embedder", [lambda texts: 1 / 0, lambda texts: [[1.0]], lambda texts: [[float("nan")]] * len(texts)]
)
def test_a_failing_embedder_leaves_the_keywords_and_a_warning(embedder, caplog):
    assert refs(HistoryIndex(embedder).search(CHAT, "salt")) == ["1"]
    assert "only keywords are used" in caplog.text


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(CtxfoldError, match=r"\[vectors\]"):
        LocalEmbedder()


@pytest.fixture
def extra():
    if not find_spec("sentence_transformers"):
        missing('Local embedding models need the "vectors" extra.')


def test_the_default_model_finds_english_by_chinese(extra):
    index = HistoryIndex(LocalEmbedder())
    assert [index.search(CHAT, query)[0].ref for query in ("汽车坏了", "这道菜太淡")] == [0, 1]


def test_a_folder_without_a_model_is_refused(extra, tmp_path):
    with pytest.raises(CtxfoldError, match="Cannot load"):
        LocalEmbedder(tmp_path)
