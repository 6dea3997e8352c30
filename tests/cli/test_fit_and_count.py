import json
from pathlib import Path

import pytest

from ctxfold import Context, count_tokens, formats
from tests.support.branches import order_lookups, said
from tests.support.fake_provider import FakeProvider, Reply

RUN = order_lookups()


def saved(value, name="run.json"):
    Path(name).write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
    return name


def as_lines(values, ending="\n"):
    return "".join(json.dumps(value, ensure_ascii=False) + ending for value in values)


@pytest.mark.parametrize(
    "content", [RUN, as_lines(RUN), "\ufeff" + as_lines(RUN, "\r\n\r\n")], ids=["list", "lines", "bom"]
)
def test_messages_are_folded_as_the_library_folds_them(ctxfold, content):
    outcome = ctxfold("fit", saved(content), "--budget", 2000)
    assert outcome.json == Context("gpt-4o", 2000, store=":memory:").fit(RUN)
    assert count_tokens(outcome.json) <= 2000 < count_tokens(RUN)
    assert outcome.err.count("\n") == 1 and "of 2,000 tokens" in outcome.err


def test_a_request_on_standard_input_keeps_its_other_fields(ctxfold):
    body = ctxfold("fit", "-", "--budget", 2000, stdin=json.dumps({"messages": RUN, "temperature": 0})).json
    assert body["temperature"] == 0 and len(body["messages"]) < len(RUN)


@pytest.mark.parametrize(
    "content",
    [
        [said("\x1b[2J\x9b\u202e \ud800 \0 \r\n [bold]中文")],
        [{"role": "user", "parts": [{"text": "hi"}]}],
        {"model": "gpt-5", "input": [said("hi")]},
        {"model": "claude-sonnet-4-5", "max_tokens": 9, "system": "Be brief.", "messages": [said("hi")]},
    ],
)
def test_what_fits_comes_back_exactly_and_cannot_drive_a_terminal(ctxfold, content):
    outcome = ctxfold("fit", saved(content), "--budget", 2000)
    assert outcome.json == content
    assert outcome.out.rstrip("\n").isprintable()


@pytest.mark.parametrize(("api", "model"), [("anthropic", "claude"), ("gemini", "gemini")])
def test_a_file_that_names_no_model_is_counted_as_its_provider_would(ctxfold, api, model):
    body = formats.convert([formats.named("chat").read(message) for message in RUN], api)
    assert ctxfold("count", saved(body)).json == count_tokens(body, model) != count_tokens(body, "gpt-4o")
    assert f"from {count_tokens(body, model):,}." in ctxfold("fit", "run.json", "--budget", 3000).err


def test_a_file_of_several_runs_needs_a_choice(ctxfold):
    runs = [{"messages": [said("one")]}, {"messages": [said("two, please")]}]
    file = saved(as_lines(runs), "runs.jsonl")
    assert ctxfold("fit", file).is_refusal("--run")
    assert ctxfold("fit", file, "--run", 3).is_refusal("from 1 to 2")
    assert ctxfold("fit", file, "--run", 2).json == runs[1]
    assert [int(line.split("\t")[0]) for line in ctxfold("count", file).out.splitlines()] == [*map(count_tokens, runs)]


def test_flags_override_the_settings_file(ctxfold):
    config = saved('budget = 1500\nstore = "mine.db"\n', "ctxfold.toml")
    assert "of 1,500 tokens" in ctxfold("fit", saved(RUN), "--config", config).err
    assert Path("mine.db").exists()
    assert "of 2,000 tokens" in ctxfold("fit", "run.json", "--config", config, "--budget", 0.5, "--window", 4000).err


def test_a_guideline_applies_to_the_summariser_of_the_settings_file(ctxfold):
    asked = []
    with FakeProvider(
        lambda request: asked.append(request) or Reply("Goal: look up orders\nPending: the rest")
    ) as fake:
        config = saved(f'[summarizer]\nmodel = "openai:gpt-4o"\nurl = "{fake.url}/v1"\n', "ctxfold.toml")
        guideline = saved("Keep each courier.", "guideline.txt")
        assert ctxfold("fit", saved(RUN), "--budget", 3000, "--config", config, "--guideline", guideline).json
    assert "Keep each courier." in str(asked)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("", [], "run.json"),
        ("Dear diary", [], "run.json"),
        ("[" * 100_000, [], "run.json"),
        ({"name": "left-pad"}, [], "run.json"),
        ([said("hi"), {"role": "wizard", "content": "hi"}], [], "Message 1"),
        (RUN, ["--budget", 5], "the budget is 5"),
        (RUN, ["--budget", 0], "`budget`"),
        (RUN, ["--model", "nobody-knows"], "not known"),
        (RUN, ["--strategy", "wishful"], "wishful"),
        (RUN, ["--store", "."], "not a file"),
        (RUN, ["--config", "absent.toml"], "absent.toml"),
        (RUN, ["--summarizer-url", "http://localhost"], "--summarizer"),
    ],
    ids=range(12),
)
def test_bad_input_gets_one_line(ctxfold, content, flags, cause):
    assert ctxfold("fit", saved(content), *flags).is_refusal(cause)


@pytest.mark.parametrize("command", ["fit", "count"])
def test_a_file_that_cannot_be_read_gets_one_line(ctxfold, command):
    Path("photo.png").write_bytes(b"\x89PNG\xff")
    assert ctxfold(command, "photo.png").is_refusal("UTF-8")
    assert ctxfold(command, "absent\x1b.json").is_refusal("absent\\u001b.json")


def test_count_tells_conversations_from_text(ctxfold):
    assert ctxfold("count", saved(RUN)).json == count_tokens(RUN)
    assert ctxfold("count", "run.json", "--text").json == count_tokens(json.dumps(RUN))
    assert ctxfold("count", "--model", "gpt-4", stdin="你好，世界").json == count_tokens("你好，世界", "gpt-4")
    assert ctxfold("count", stdin="").json == 0


def test_count_does_not_take_a_broken_conversation_for_text_in_silence(ctxfold):
    broken = json.dumps(RUN)[:-9]
    assert ctxfold("count", saved(broken)).is_refusal("--text")
    assert "Counted as plain text" in ctxfold("count", stdin=broken).err
