from pathlib import Path

import pytest

from ctxfold import Context
from ctxfold.entries import HIDDEN_TAG
from tests.support.branches import order_lookups, said

RUN = order_lookups()


@pytest.fixture
def stored():
    with Context("gpt-4o", 2000) as context:
        context.open("ann", "orders").fit(RUN)
        context.open("bob\x1b[31m\nx", "chat").fit([said("\x1b]0;title\x07[red]hi\n#1 assistant")])


def test_list_names_each_conversation_for_show(ctxfold, stored):
    _, bob, ann = ctxfold("archive", "list").out.splitlines()
    assert "\x1b" not in bob
    assert ann.split()[3:] == [str(len(RUN)), "chat", "ann", "orders"]
    assert ctxfold("archive", "show", ann.split()[0], "--json").json == RUN
    assert "bob" not in ctxfold("archive", "list", "--owner", "ann").out


def test_show_brings_back_a_ref(ctxfold, stored):
    show = ["archive", "show", "--conversation", "orders", "--ref"]
    assert ctxfold(*show, "#7").out == RUN[7]["content"] + "\n"
    assert ctxfold(*show, 6, "--json").json == RUN[6]
    assert ctxfold(*show, 999).is_refusal("no #999")
    assert ctxfold("archive", "show", "zzz").is_refusal("No such conversation")


def test_show_keeps_the_refs_of_a_history_with_hidden_rounds(ctxfold):
    hidden = [message | {HIDDEN_TAG: True} for message in RUN[2:4]]
    Context("gpt-4o", conversation="relayed").fit([*RUN[:2], *hidden, *RUN[4:6]])
    assert ctxfold("archive", "show", "--ref", "1h2").out == RUN[3]["content"] + "\n"
    assert ctxfold("archive", "show", "--ref", 3).out == RUN[5]["content"] + "\n"


def test_shown_text_stays_text(ctxfold, stored):
    assert ctxfold("archive", "show").out == "#0 user\n    \\u001b]0;title\\u0007[red]hi\n    #1 assistant\n\n"


def test_export_and_forget(ctxfold, stored):
    [conversation] = ctxfold("archive", "export", "--owner", "ann").json["conversations"]
    assert conversation["messages"] == RUN
    assert ctxfold("archive", "forget").is_refusal("--owner")
    assert ctxfold("archive", "forget", "--owner", "ann", "--conversation", "").is_refusal("Name the conversation")
    assert "Found no messages" in ctxfold("archive", "forget", "--conversation", "orders").err
    assert "Erased" in ctxfold("archive", "forget", "--owner", "ann").err
    assert ctxfold("archive", "export", "--owner", "ann").json["conversations"] == []
    assert len(ctxfold("archive", "list").out.splitlines()) == 2


def test_erasing_needs_none_of_the_models_in_the_settings_file(ctxfold, stored):
    Path("all.toml").write_text('summarizer = "absent-folder"\nembedder = "./absent-folder"\n')
    assert "Erased" in ctxfold("archive", "forget", "--owner", "ann", "--config", "all.toml").err


def test_an_owner_without_quotes_gets_one_line(ctxfold):
    Path("all.toml").write_text("owner = 42")
    assert ctxfold("archive", "export", "--config", "all.toml").is_refusal("in quotes")


def test_a_mistyped_store_is_not_taken_for_an_empty_one(ctxfold):
    assert ctxfold("archive", "forget", "--owner", "ann", "--store", "typo.db").is_refusal("no store")
    assert "No conversations" in ctxfold("archive", "list").err
