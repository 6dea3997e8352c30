"""Each fold shows in the program's logs and traces, without its words."""

import asyncio
import logging
import subprocess
import sys

import pytest

from ctxfold import Context
from tests.support.needs import missing
from tests.support.summarizers import chat


@pytest.fixture
def lines(caplog):
    caplog.set_level(logging.INFO, "ctxfold")
    return lambda: [record.getMessage() for record in caplog.records if record.name == "ctxfold"]


def test_one_line_for_each_fold_and_none_for_other_calls(lines):
    context, folds = Context("gpt-4o", 2_000, store=":memory:", conversation="night\nshift"), []
    for steps in range(40):
        context.fit(chat(steps))
        folds += [context.report] * context.report.folded
    assert 1 < len(folds) == len(lines())
    for report, line in zip(folds, lines(), strict=True):
        assert line.startswith(r"folded model='gpt-4o' conversation='night\nshift' ")
        assert f"history_tokens={report.history_tokens} tokens={report.tokens} budget=2000 folds={report.folds}" in line


def test_a_fold_on_demand_or_after_an_overflow_is_logged(lines):
    context = Context("gpt-4o", 20_000, store=":memory:")
    context.fit(chat(40))
    context.refit("prompt is too long")
    context.fit(chat(60))
    before = len(lines())
    context.fold()
    assert before >= 1 and len(lines()) == before + 1


def test_a_rejected_summary_is_named_but_not_quoted(lines):
    context = Context("gpt-4o", 2_000, store=":memory:", summarizer=lambda prompt: "Done: read secret_file")
    context.fit(chat(30))
    assert "secret_file" in context.report.summary.reason
    assert "summary='rejected'" in lines()[0] and "secret" not in lines()[0]


def test_the_span_is_a_child_of_the_callers(monkeypatch):
    try:
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    except ImportError:
        missing("opentelemetry-sdk")
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(export.SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # the public setter works once in a process
    context = Context("gpt-4o", 2_000, store=":memory:")
    with provider.get_tracer("agent").start_as_current_span("turn"):
        context.fit(chat(1))
        asyncio.run(context.afit(chat(30)))
        context.fit(chat(30))
    fold, turn = exporter.get_finished_spans()
    assert (fold.name, fold.parent.span_id) == ("ctxfold.fold", turn.context.span_id)
    assert turn.start_time < fold.start_time < fold.end_time < turn.end_time
    assert fold.attributes["ctxfold.tokens"] == context.report.tokens
    assert [value for value in fold.attributes.values() if isinstance(value, str)] == ["gpt-4o"]


def test_a_program_that_does_not_trace_never_loads_the_api():
    script = (
        "import sys; from ctxfold import Context; from tests.support.summarizers import chat;"
        "context = Context('gpt-4o', 2000, store=':memory:'); context.fit(chat(30));"
        "assert context.report.folded and 'opentelemetry' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""
