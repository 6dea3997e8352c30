"""Whether a question about a long chat brings its evidence into view: python benchmarks/chats.py LOCOMO.json..."""

import argparse
import json
from itertools import count, takewhile
from pathlib import Path
from statistics import fmean

from timing import header, row

from ctxfold import Context
from ctxfold.replay import Totals, measure
from ctxfold.replay.billing import TYPICAL_PRICES
from ctxfold.replay.facts import flattened
from ctxfold.tokens.models import register_model

MODEL = "gpt-4o"
ASKS_WHEN, HAS_NO_ANSWER = 2, 5  # LoCoMo's categories
BILLED_QUESTIONS = 40


def read(talk):
    """The messages, and by each turn's id its text and its date. A sitting's first message begins with the date."""
    messages, turns = [], {}
    for sitting in takewhile(talk.__contains__, (f"session_{number}" for number in count(1))):
        date = talk[f"{sitting}_date_time"]
        for place, turn in enumerate(talk[sitting]):
            role = "user" if turn["speaker"] == talk["speaker_a"] else "assistant"
            heading = "" if place else f"[{date}]\n"
            messages.append({"role": role, "content": f"{heading}{turn['speaker']}: {turn['text']}"})
            turns[turn["dia_id"]] = flattened(turn["text"]), date
    return messages, turns


def figures(chats, budget):
    found, dated, sent, whole = [], [], Totals(), Totals()
    for chat in chats:
        messages, turns = read(chat["conversation"])
        questions = [qa for qa in chat["qa"] if qa["category"] != HAS_NO_ANSWER and turns.keys() & qa["evidence"]]
        context, interview = Context(MODEL, budget, store=":memory:"), []
        for qa in questions:
            question = {"role": "user", "content": qa["question"]}
            shown = flattened(" ".join(message["content"] for message in context.fit([*messages, question])))
            evidence = [turns[id] for id in qa["evidence"] if id in turns]
            found.append(fmean(text in shown for text, _ in evidence))
            if qa["category"] == ASKS_WHEN:
                dated.append(fmean(text in shown and date in shown for text, date in evidence))
            interview += question, {"role": "assistant", "content": str(qa["answer"])}
        body = {"messages": messages + interview[: 2 * BILLED_QUESTIONS]}
        outcome = measure(body, Context(MODEL, budget, store=":memory:"))
        sent, whole = sent + outcome.totals(), whole + outcome.whole()
    return len(found), f"{fmean(found):.1%}", f"{fmean(dated):.1%}" if dated else "", f"{sent.cost / whole.cost:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--budget", nargs="+", type=int, default=[2_000, 8_000])
    options = parser.parse_args()
    register_model(MODEL, prices=TYPICAL_PRICES)
    header("Set", "Budget", "Questions", "Evidence", "With its date", "Bill")
    for path in options.sets:
        for budget in options.budget:
            row(path.stem, budget, *figures(json.loads(path.read_bytes()), budget))


if __name__ == "__main__":
    main()
