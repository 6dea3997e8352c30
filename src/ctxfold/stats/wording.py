"""Figures as a line, as notes, and as the cells of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ctxfold.stats.accounts import FAULTS, Figures, accounts, total
from ctxfold.stats.records import Call
from ctxfold.text.figures import counted, dollars, short

_EXPLAINED = {*FAULTS, "upstream-failed", "over-budget", "thrashing"}

COLUMNS: dict[str, Callable[[Figures], str]] = {
    "Calls": lambda each: f"{each.calls:,}",
    "With\nctxfold": lambda each: dollars(each.cost_with) if each.cost else "-",
    "Without": lambda each: dollars(each.cost_without) if each.cost else "-",
    "Saved": lambda each: f"{round(100 * each.saving)}%{'*' * (each.shadow_calls == each.calls)}",
    "Folds": lambda each: f"{each.folds:,}",
    "Recalls": lambda each: f"{each.recalls:,}",
    "Missed:\nnew": lambda each: _thousands(each.missed_new),
    "folds": lambda each: _thousands(each.missed_fold),
    "expiry": lambda each: _thousands(each.missed_expiry),
}


def notes(whole: Figures) -> Iterator[str]:
    yield "Costs are the billed usage at list prices. The cost without ctxfold is an estimate."
    yield "Missed: tokens that the cache did not hold, as they were new, rewritten by a fold, or expired."
    if whole.missed_other:
        yield f"{short(whole.missed_other)} more tokens missed as the client changed its prompt, or nothing was cached."
    if whole.shadow_calls:
        yield '* With --shadow, "Without" was billed, and the saving is an estimate. It adds to no real saving.'
    if whole.unpriced:
        yield f"The costs leave out {counted(whole.unpriced, 'call')} with no usage or no known price."
    if whole.unfolded:
        causes = ", ".join(f"{name} {count:,}" for name, count in whole.notices.items() if name in FAULTS)
        yield f"{counted(whole.unfolded, 'request')} went out unfolded ({causes}). --json has each cause."
    if over := whole.notices["over-budget"]:
        yield f"{counted(over, 'request')} could not be brought within the budget. Raise it, or use auto."
    elif whole.notices["thrashing"]:
        yield "A budget forced a fold on most calls, which defeats the cache. Raise it, or use auto."
    if whole.failed:
        yield f"{counted(whole.failed, 'request')} failed."


def line(figures: Figures) -> str:
    """Short enough for a status line."""
    if figures.cost:
        ours, theirs = dollars(figures.cost_with), dollars(figures.cost_without)
    else:
        ours, theirs = f"{short(figures.tokens_with)} tokens", short(figures.tokens_without)
    percent = round(100 * figures.saving)
    change = f"{abs(percent)}% {'more' if percent < 0 else 'less'}" if percent else "the same"
    if figures.shadow_calls == figures.calls:
        text = f"would have been about {ours} instead of {theirs}, {change}"
    else:
        text = f"{ours} instead of about {theirs}, {change}"
    counts = {"call": figures.calls, "fold": figures.folds, "recall": figures.recalls}
    troubles = {
        "unfolded": figures.unfolded,
        "over budget": figures.notices["over-budget"],
        "failed": figures.failed,
        "unpriced": figures.cost and figures.unpriced,
    }
    pieces = [counted(count, name) for name, count in counts.items() if count]
    pieces += [f"{count:,} {name}" for name, count in troubles.items() if count]
    return f"ctxfold: {text} ({', '.join(pieces)})"


def closing_line(earlier: Sequence[Call], calls: Sequence[Call], client: str) -> str:
    """A resumed session's `earlier` calls show what the cache held."""
    if not calls:
        return f"ctxfold: no model request came through. If {client} made any, they went past the proxy, unfolded."
    causes = [detail for call in calls for name, detail in call.notices.items() if name in _EXPLAINED]
    figures = total(list(accounts([*earlier, *calls]))[len(earlier) :])
    return " ".join([f"{line(figures)}.", *" ".join(causes[-1:]).split()])


def _thousands(tokens: int) -> str:
    return f"{tokens / 1_000:,.0f}k" if 1_000 <= tokens < 1_000_000 else short(tokens)
