"""`ctxfold stats --html`, in a real browser, against what the provider received."""

import json
import subprocess
import sys

import pytest

from ctxfold import CtxfoldError, formats
from ctxfold.archive import open_archive
from ctxfold.stats.accounts import accounts, total
from ctxfold.stats.page import save_page
from ctxfold.stats.records import Call, calls_in
from ctxfold.stats.sessions import sessions_of
from ctxfold.stats.wording import COLUMNS
from tests.replay.browser import chromium, opened
from tests.replay.samples import forgetful
from tests.support import fake_provider
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.runs import TASK, user

SENDER = """
import json, os, sys, urllib.request
for body in json.load(sys.stdin):
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()).read()
"""
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object", "properties": {}}}}]
HISTORY = forgetful(24)
# The task's thread ends with a branch, and then with a question that makes the model recall.
MAIN = [*(HISTORY[:end] for end in range(2, 51, 2)), [*HISTORY[:46], user("No, stop.")], [*HISTORY, user("Recall.")]]
SUBAGENT, SIDE = [user("<b>Search</b> the docs.")], [user("Write a title.")]
# Each call's view, as the page has it.
VIEWS = "steps().map((_, call) => viewAt(detail(), steps(), call).map(({ text }) => text))"


def model(asked):
    is_asked = asked.last.endswith("Recall.") and "ctxfold_recall" in asked.tools
    return Reply("Done.", (fake_provider.Call("ctxfold_recall", {"pattern": "table_002x"}),) * is_asked)


def played(store, *options):
    """Returns what the provider received, but for the side request."""
    bodies = [{"messages": SIDE}, *({"messages": each, "tools": TOOLS} for each in [SUBAGENT, *MAIN])]
    with FakeProvider(model) as fake:
        settings = ["--store", store, "--upstream", fake.url, "--budget", "2500", "--strategy", "truncate", *options]
        command = [sys.executable, "-m", "ctxfold", "run", *settings, "--", sys.executable, "-c", SENDER]
        sent = json.dumps([body | {"model": "gpt-5"} for body in bodies])
        subprocess.run(command, input=sent, text=True, check=True, timeout=100)
    return [each for each in fake.asked if each.api][1:]


def texts(messages):
    return [formats.named("chat").read(message).full_text for message in messages]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    store = tmp_path_factory.mktemp("run") / "store.db"
    return store, played(store)


@pytest.fixture
def show(browser, tmp_path):
    def shown(store, more=()):
        with open_archive(store) as archive:
            save_page(tmp_path / "page.html", archive, sessions_of(list(accounts([*calls_in(archive, 1), *more]))))
        return opened(browser, tmp_path / "page.html")

    return shown


def test_each_view_is_what_the_provider_received(show, session):
    store, (subagent, *main, _, after_recall) = session
    with show(store) as page:
        assert page.evaluate(VIEWS) == [texts(each.messages) for each in [*main, after_recall]]
        assert page.evaluate("steps().map(({ tokens }) => tokens)") == [each.tokens for each in [*main, after_recall]]
        page.fill("#step", str(len(MAIN) - 1))
        assert "in 2 rounds" in page.inner_text("#readout") and "1 recall" in page.inner_text("#readout")
        page.fill("#step", str(len(MAIN) - 2))
        assert "No, stop." in page.inner_text("#sides") and "#47" not in page.inner_text("#sides")

        names = page.locator("#run option").all_inner_texts()
        assert "› <b>Search</b> the docs." in names[1] and "› side requests" in names[2]
        page.select_option("#run", index=1)
        assert page.evaluate(VIEWS) == [texts(subagent.messages)]


def test_the_figures_are_those_of_stats_and_there_is_no_advice(show, session):
    with open_archive(session[0]) as archive:
        whole = total(accounts(calls_in(archive, 1)))
    with show(session[0]) as page:
        assert page.locator("#sessions .chosen td").all_inner_texts()[1:] == [cell(whole) for cell in COLUMNS.values()]
        costs = "sum(data.runs.flatMap(({ detail }) => detail.rows[0].steps.map(({ cost }) => cost)))"
        assert page.evaluate(costs) == pytest.approx(whole.cost) and page.locator(".fold").count() == whole.folds
        assert not any(word in page.inner_text("body") for word in ("Recommended", "Strategies", "would see", "NaN"))


def test_a_blind_step_leads_to_the_message_that_held_the_name(show, session):
    with show(session[0]) as page:
        page.fill("#step", "0")
        page.click("#next-blind")
        call = int(page.input_value("#step"))
        name = f"table_{call - 10:03}x"
        assert name not in session[1][call + 1].text
        page.click(f"#missing button:has-text('{name}')")
        assert page.inner_text("#holder mark") == name


def test_in_the_shadow_the_history_was_received_and_the_view_was_not(show, session, tmp_path):
    last = played(tmp_path / "shadow.db", "--shadow")[-1]
    with show(tmp_path / "shadow.db") as page:
        page.fill("#step", str(len(MAIN) - 1))
        history, view = page.locator(".titles .side").all_inner_texts()
        assert history == f"Received: {last.tokens:,} tokens" and "would be" in view
        assert "would have" in page.inner_text("h1") and len(page.evaluate(VIEWS)[-1]) < len(last.messages)


def test_calls_with_no_messages_say_why(show, tmp_path):
    calls = [
        Call("1", 1e9, "run", "claude", "one", title=TASK, thread="gone", tip="00"),
        Call("2", 1e9, "run", "claude", "one", is_answered=True),
        Call("3", 1e9, "run", "claude", "one", status=500, notices={"fit-failed": "It broke."}),
    ]
    with show(tmp_path / "empty.db", calls) as page:
        assert "no longer stored" in page.inner_text("#readout") and page.is_hidden("#sides")
        page.select_option("#run", index=1)
        assert all(words in page.inner_text("#readout") for words in ("status 500", "as it came", "It broke."))
        page.fill("#step", "0")
        assert "received nothing" in page.inner_text("#readout")


def test_an_expired_history_keeps_its_figures(show, session, tmp_path):
    with open_archive(session[0]) as archive:
        calls = calls_in(archive, 1)
    with show(tmp_path / "empty.db", calls) as page:
        assert "billed" in page.inner_text("#readout") and "no longer stored" in page.inner_text("#readout")


def test_only_the_latest_sessions_are_opened(show, tmp_path):
    calls = [Call(str(day), 1e9 + day * 86_400, "run", "pi", str(day), title=f"Task {day}") for day in range(7)]
    with show(tmp_path / "empty.db", calls) as page:
        assert (page.locator("#sessions tbody tr").count(), page.locator("#sessions button").count()) == (8, 5)
        page.click("#sessions button:has-text('Task 3')")
        assert page.inner_text("#run option:checked").endswith("Task 3")


def test_with_no_calls_there_is_no_page(tmp_path):
    with open_archive(tmp_path / "empty.db") as archive, pytest.raises(CtxfoldError, match="no calls"):
        save_page(tmp_path / "page.html", archive, [])
