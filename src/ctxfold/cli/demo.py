from __future__ import annotations

import json
from dataclasses import dataclass, field
from textwrap import fill
from typing import Annotated

import typer
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ctxfold import formats
from ctxfold.cli import demo_agent
from ctxfold.cli.output import harmless
from ctxfold.context import Context
from ctxfold.conversation.recall import RECALL
from ctxfold.messages import Json
from ctxfold.replay.billing import TYPICAL_PRICES, Bill, Block
from ctxfold.tokens import counter_for

MODEL = "claude-sonnet-4-5"  # folds are timed by its prices, which are those of the bill
DOLLARS = 3  # for a million input tokens
CHART_ROWS = 10
QUOTED_LINES = 12
FIRST_READ = 5  # a ref

CHAT = formats.named("chat")


@dataclass
class _Run:
    """Every call of the agent's, billed both ways."""

    whole: Bill = field(default_factory=Bill)
    folded: Bill = field(default_factory=Bill)
    history: list[Json] = field(default_factory=list)
    view: list[Json] = field(default_factory=list)


def command(budget: Annotated[int, typer.Option(metavar="N", help="Input tokens for each call.")] = 16_000) -> None:
    """Watch a scripted agent work with and without ctxfold. It needs no key and no network, and stores nothing."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 100)
    with Context(MODEL, budget, format=CHAT.name, store=":memory:") as context:
        with console.status("The agent is reading", spinner="line"):
            run = _run(context)
        console.print("ctxfold demo", style="bold")
        console.print(
            f"A scripted agent (no model is called) surveys the exceptions of Python's standard library, in "
            f"{len(run.whole.calls) - 1} real searches and reads. Its budget is {budget:,} tokens."
        )
        _show_chart(console, run)
        _show_totals(console, run)
        if context.report and context.report.folds:
            _show_log(console, run, context.report.folds)
            _show_recall(console, run, context)
        else:
            console.print("\nEverything fitted, so ctxfold changed nothing. Try a smaller --budget.")
    _heading(console, "Next")
    console.print("A script shows sizes and costs, not how well a model does. Try your own runs:")
    console.print("  ctxfold replay LOGS --html report.html", style="cyan")


def _run(context: Context) -> _Run:
    run, counter = _Run(), counter_for(MODEL)
    own_tools = [CHAT.tool(tool) for tool in demo_agent.TOOLS]
    all_tools = own_tools + context.tools()

    def prompt(messages: list[Json], tools: list[Json]) -> list[Block]:
        overhead = counter.tools(CHAT.unpack(CHAT.body(messages, tools=tools)))
        return [Block(tools, overhead), *(Block(each, counter.message(CHAT.read(each))) for each in messages)]

    for history in demo_agent.histories():
        run.history, run.view = history, context.fit(history, tools=all_tools)
        run.whole.add(prompt(history, own_tools))
        run.folded.add(prompt(run.view, all_tools))
    return run


def _show_chart(console: Console, run: _Run) -> None:
    shade, bars = (".", "_#") if console.options.ascii_only else ("░", "▁▂▃▄▅▆▇█")
    _heading(console, "Tokens in each call")
    calls = list(zip(run.whole.calls, run.folded.calls, strict=True))
    width = max(min(len(calls), console.width - 10), 2)
    columns = [calls[column * (len(calls) - 1) // (width - 1)] for column in range(width)]
    top = max(run.whole.peak, run.folded.peak)
    for row in range(CHART_ROWS, 0, -1):
        line = Text.assemble((f"{top * row // CHART_ROWS:>8,} " if row % 2 == 0 else " " * 9, "dim"))
        for column in columns:
            # How much of this row's cell each of the two bars fills.
            whole, folded = (min(call.input * CHART_ROWS / top - row + 1, 1) for call in column)
            if (steps := round(folded * len(bars))) > 0:
                line.append(bars[steps - 1], "green")
            else:
                line.append(shade if whole >= 0.5 else " ", "dim")
        console.print(line)
    console.print(Text.assemble(" " * 9, (shade, "dim"), " without ctxfold   ", (bars[-1], "green"), " with ctxfold"))


def _show_totals(console: Console, run: _Run) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column()
    for title, style in (("without", ""), ("with ctxfold", "green"), ("change", "bold")):
        table.add_column(title, justify="right", style=style)
    for label, shape, without, with_ctxfold in (
        ("Largest call, in tokens", "{:,}", run.whole.peak, run.folded.peak),
        ("All calls, in tokens", "{:,}", run.whole.tokens, run.folded.tokens),
        ("Input cost, with caching", "${:.2f}", DOLLARS * run.whole.cost(), DOLLARS * run.folded.cost()),
    ):
        table.add_row(label, shape.format(without), shape.format(with_ctxfold), f"{with_ctxfold / without - 1:+.0%}")
    console.print(Padding(table, (1, 0, 0, 2), expand=False))
    rates = f"{TYPICAL_PRICES.cache_read:g}x for a cache read and {TYPICAL_PRICES.cache_write:g}x for a write"
    console.print(f"  Assumes ${DOLLARS} a million tokens, {rates}.", style="dim")


def _show_log(console: Console, run: _Run, folds: int) -> None:
    logs = [text for message in run.view if message not in run.history and (text := message["content"])]
    sections = [text for text in logs if text.startswith("[Steps")] or logs
    shown = f"{len(sections)} logs of the old steps. The first" if sections[1:] else "a log of the old steps"
    _heading(console, f"After {folds} {'fold' if folds == 1 else 'folds'}, the model sees {shown}")
    legend, _, log = "".join(sections[:1]).partition("\n")
    _quote(console, f"{fill(legend, max(console.width - 4, 1))}\n{log}")


def _show_recall(console: Console, run: _Run, context: Context) -> None:
    _heading(console, "Nothing is lost: the model can unfold any step")
    call = {"ref": str(FIRST_READ), "lines": "1-4"}
    console.print(f"  {RECALL.name}({json.dumps(call)})", style="cyan")
    _quote(console, context.run_tool(RECALL.name, call))
    results = {ref: message["content"] for ref, message in enumerate(run.history) if message["role"] == "tool"}
    exact = sum(context.recall(ref) == text for ref, text in results.items())
    console.print(f"  {exact} of {len(results)} tool results came back identical to the originals.")


def _heading(console: Console, text: str) -> None:
    console.print(f"\n{text}", style="bold")


def _quote(console: Console, text: str) -> None:
    lines = harmless(text).split("\n")
    if len(lines) > QUOTED_LINES:
        lines[QUOTED_LINES:] = [f"({len(lines) - QUOTED_LINES:,} more lines)"]
    for line in lines:
        if console.options.ascii_only:
            console.print(f"  | {line.encode('ascii', 'replace').decode()}", no_wrap=True, overflow="crop")
        else:
            console.print(Text.assemble(("  │ ", "dim"), line), no_wrap=True, overflow="ellipsis")
