"""What each manager costs and forgets on recorded runs: python benchmarks/bills.py LOG... [--budget auto 80000]"""

import argparse
from statistics import fmean

import peers
from compare import as_chat
from timing import header, row

from ctxfold import Context
from ctxfold.replay import Recording, Totals, measure, transcripts
from ctxfold.replay.assumptions import ASSUMED_WINDOW
from ctxfold.replay.billing import TYPICAL_PRICES
from ctxfold.replay.facts import flattened
from ctxfold.tokens.models import limits, register_model

PARTS = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}
SHORTEST_LINE = 12  # characters; a shorter one turns up anywhere
LAUNCHES_SKILL = "Launching skill: "  # Claude Code then sends the skill as a user message


def recorded(transcript, model):
    """The run in Chat's format, which every manager takes, with the time and the usage of each call."""
    logged, (messages, ends) = Recording(transcript.body), as_chat(transcript)
    moved = dict(zip([call.end for call in logged.calls], ends, strict=True))
    receipts = {moved[end]: receipt for end, receipt in transcript.receipts.items() if end in moved}
    model = model or logged.counted_as
    register_model(model, prices=TYPICAL_PRICES, window=None if limits(model) else ASSUMED_WINDOW)
    return Recording({"model": logged.model, "messages": messages}, model, format="chat", receipts=receipts)


def played(run, name, budget):
    if name == "ctxfold":
        with Context(run.model, budget, store=":memory:", clock=lambda: 0.0) as context:
            return measure(run, context)
    manager = getattr(peers, name)(budget - run.overhead.tokens)
    manager.model = run.model
    return measure(run, manager, budget)


def lines_lost(run, outcome):
    """At each call, for each line that the person has written so far, whether the view lacks it."""
    skills = {piece.position + 1 for piece in run.pieces if piece.text.startswith(LAUNCHES_SKILL)}
    said = [(piece.position, flattened(line)) for piece in run.pieces for line in piece.words.splitlines()]
    said = [(position, line) for position, line in said if position not in skills and len(line) >= SHORTEST_LINE]
    for step, view in zip(outcome.steps, outcome.views(), strict=True):
        whole, shown = {piece.position for piece in view}, "\n".join([piece.text for piece in view])
        yield from (position not in whole and line not in shown for position, line in said if position < step.end)


def figures(runs, name, budget):
    sent, whole, nets, edits, lines = Totals(), Totals(), [], [], []
    for run in runs:
        outcome = played(run, name, budget)
        sent, whole = sent + outcome.totals(), whole + outcome.whole()
        nets.append(outcome.totals().net_cost / outcome.whole().cost)
        calls = zip(run.calls, outcome.steps, strict=True)
        edits += [bool(step.unseen_lines) for call, step in calls if call.edited_lines]
        lines += lines_lost(run, outcome)
    bills = sent.cost / whole.cost, sent.net_cost / whole.cost, max(nets)
    losses = sent.blind_share, fmean(edits or [0]), fmean(lines or [0]), sent.lost_share
    return *map("{:.1%}".format, (*bills, *losses, sent.over_budget / sent.calls)), sent.invalid


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", help="files that `ctxfold replay` reads")
    parser.add_argument("--budget", nargs="+", default=["auto", 80_000], type=lambda n: n if n == "auto" else int(n))
    parser.add_argument("--only", nargs="+", choices=peers.HOMES, default=["ctxfold", "masking", "cliff"])
    parser.add_argument("--part", choices=PARTS, default="all", help="the runs are counted from 0")
    parser.add_argument("--model", help="count tokens as for this one, and not for each run's own")
    options = parser.parse_args()
    found = [transcript for path in options.logs for transcript in transcripts.read(path)][PARTS[options.part]]
    runs = [run for transcript in found if (run := recorded(transcript, options.model)).calls]
    if not runs:
        parser.error("that part has no run with a call")
    print(f"{len(runs)} runs, {sum(len(run.calls) for run in runs):,} calls.")
    losses = "Blind steps", "Blind edits", "The person's lines lost", "Names lost"
    header("Manager", "Budget", "Bill", "Net bill", "The worst run's", *losses, "Over budget", "Invalid")
    for budget in options.budget:
        for name in options.only:
            if budget != "auto" or name == "ctxfold":
                row(getattr(peers, name).title, budget, *figures(runs, name, budget))


if __name__ == "__main__":
    main()
