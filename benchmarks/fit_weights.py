"""Fit the step log's weights by hindsight: recorded runs show which folded lines and names were used again.

    python benchmarks/fit_weights.py coding.jsonl support.jsonl --every 2

Each run is replayed at several budgets. At each fold, every fact that the log could quote is one example, and it is a
positive one if the model used it before the next fold was due and before anything else showed it again.
"""

import argparse
import json
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctxfold import BudgetError, Context, CtxfoldError, count_tokens, formats
from ctxfold.entries import rounds_of
from ctxfold.replay import transcripts
from ctxfold.strategies.steplog import StepLog, worth
from ctxfold.strategies.steplog.pool import IN_FULL, Pool
from ctxfold.strategies.steplog.reader import Reader

MODEL = "gpt-4o"
BUDGETS = (0.12, 0.18, 0.27, 0.4, 0.55, 0.7)  # of each run's tokens
LEAST_BUDGET = 2_800
UNTIL_NEXT_FOLD = 0.45  # of the budget
SHRINKAGE = 30.0
PASSES = 30


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", help="transcripts; give each kind of work a file of its own")
    parser.add_argument("--every", type=int, default=1, help="use only every Nth run of a file, to check on the rest")
    parser.add_argument("--out", type=Path, default=worth.WEIGHTS_FILE)
    args = parser.parse_args()
    tables = {"names": Examples(), "lines": Examples()}
    for source, path in enumerate(args.files):
        for transcript in transcripts.read(path)[:: args.every]:
            for facts, used in hindsight(transcript.body):
                tables["names"].add(
                    source, columns(facts, facts.name_features()), [name in used for name in facts.names]
                )
                needed = [line.size >= worth.SHORTEST_LINE and line.fact in used for line in facts.lines]
                tables["lines"].add(source, columns(facts, facts.line_features()), needed)
    for name, examples in tables.items():
        print(f"{name}: {len(examples.labels):,} examples, {sum(examples.labels):,} used again")
        if not any(examples.labels):
            raise CtxfoldError("These runs are too short to learn from. Name more, or longer ones.")
    args.out.write_text(spelled({name: examples.fitted() for name, examples in tables.items()}), encoding="utf-8")


def columns(facts, features):
    of_steps = {
        name: [facts.of_steps[step][index] for step in features.step] for index, name in enumerate(worth.STEP_FEATURES)
    }
    return of_steps | {"use": features.use, "shape": features.shape}


def hindsight(body):
    """For each fold of a run, the facts at hand and the ones that the model went on to use."""
    tokens = count_tokens(body, model=MODEL)
    for budget in (budget for share in BUDGETS if (budget := int(share * tokens)) >= LEAST_BUDGET):
        try:
            history, folds = replay(body, budget)
        except BudgetError:
            continue
        reader = Reader()
        future = [(round_, reader.steps(round_.entries, IN_FULL)) for round_ in rounds_of(history)]
        for length, facts in folds:
            ahead = [(round_, steps) for round_, steps in future if round_.entries[0].position >= length]
            yield facts, used_within(ahead, UNTIL_NEXT_FOLD * budget)


def replay(body, budget):
    messages = formats.listed(body)
    field = next(key for key, value in body.items() if value is messages)
    history, folds = [], []

    def watching(draft):
        history[:] = draft.history
        draft = StepLog()(draft)

        def write(gap):
            pool = Pool(gap)
            folds.append((len(gap.history), worth.Facts(pool.steps, pool.shown_facts())))
            return draft.writer(gap)

        return replace(draft, writer=write)

    def fresh():
        return Context(MODEL, budget, store=":memory:", strategy=watching)

    fresh().fit_request(body)
    whole, folds[:], context = list(history), [], fresh()
    for round_ in rounds_of(whole):
        if round_.is_reply and (length := round_.entries[0].position):
            context.fit_request(body | {field: messages[:length]})
    return whole, folds


def used_within(rounds, tokens):
    used, shown_again = set(), set()
    for round_, steps in rounds:
        for step in steps:
            if round_.is_reply:
                used |= (step.sent if step.call else step.facts) - shown_again
            shown_again |= step.facts
        if (tokens := tokens - round_.tokens) < 0:
            break
    return used


class Examples:
    def __init__(self):
        self.features = defaultdict(list)
        self.labels = []
        self.sources = []

    def add(self, source, features, labels):
        for name, values in features.items():
            self.features[name] += values
        self.labels += labels
        self.sources += [source] * len(labels)

    def fitted(self):
        """Ridge logistic regression, by a Newton step on one feature at a time. Small files count for more."""
        features = {name: np.array(values) for name, values in self.features.items()}
        labels, sources = np.array(self.labels, float), np.array(self.sources)
        importance = np.bincount(sources)[sources] ** -0.5
        importance /= importance.mean()
        rate = np.average(labels, weights=importance)
        base = np.log(rate / (1 - rate))
        logits = np.full(len(labels), base)
        weights = {name: np.zeros(worth.VALUES) for name in features}
        for _ in range(PASSES):
            for name, values in features.items():
                chances = 1 / (1 + np.exp(-logits))
                slope = np.bincount(values, importance * (labels - chances), worth.VALUES) - SHRINKAGE * weights[name]
                curve = np.bincount(values, importance * chances * (1 - chances), worth.VALUES) + SHRINKAGE
                change = np.clip(slope / curve, -1, 1)
                weights[name] += change
                logits += change[values]
        weights[next(iter(weights))] += base
        return {name: row.round(2).tolist() for name, row in weights.items()}


def spelled(tables):
    """JSON with a line for each feature."""
    blocks = (
        f'  "{kind}": {{\n' + ",\n".join(f'    "{name}": {json.dumps(row)}' for name, row in rows.items()) + "\n  }"
        for kind, rows in tables.items()
    )
    return "{\n" + ",\n".join(blocks) + "\n}\n"


if __name__ == "__main__":
    try:
        main()
    except CtxfoldError as error:
        sys.exit(str(error))
