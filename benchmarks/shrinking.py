"""What survives `shrink`: python benchmarks/shrinking.py SQUAD.json... [--pages FOLDER]"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from statistics import fmean

from timing import header, row

from ctxfold import count_tokens, shrink
from ctxfold.replay.facts import flattened
from ctxfold.replay.records import read_text

MODEL = "gpt-4o"
ANSWER_TOKENS = 500
PAGE_ROOM = 1.3  # times the tokens of its main text
NEIGHBOURS = 6  # characters


def answers_kept(articles):
    """For each question on these articles, joined into one document."""
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    document = "\n\n".join(paragraph["context"] for paragraph in paragraphs)
    for paragraph in paragraphs:
        source = flattened(paragraph["context"])
        for qa in paragraph["qas"]:
            short = flattened(shrink(document, ANSWER_TOKENS, qa["question"], model=MODEL))
            yield any(place in short for answer in qa["answers"] for place in places(answer["text"], source))


def places(answer, source):
    """The answer with what stands on either side of it, since a bare "4" could come from any line."""
    for match in re.finditer(re.escape(flattened(answer)), source):
        yield source[max(match.start() - NEIGHBOURS, 0) : match.end()]
        yield source[match.start() : match.end() + NEIGHBOURS]


def words_kept(folder):
    """For each page, the share of its main text's words."""
    for name, truth in json.loads((folder / "ground-truth.json").read_bytes()).items():
        page, main = read_text(folder / "html" / f"{name}.html.gz"), truth["articleBody"]
        short = shrink(page, int(PAGE_ROOM * count_tokens(main, MODEL)), model=MODEL)
        wanted, kept = (Counter(re.findall(r"\w+", text)) for text in (main, short))
        yield (wanted & kept).total() / wanted.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--join", type=int, default=16, help="so many articles make one document")
    parser.add_argument("--pages", type=Path, help="a checkout of article-extraction-benchmark")
    options = parser.parse_args()
    header("Set", "Cases", "What survives", "Share")
    for path in options.sets:
        articles = json.loads(path.read_bytes())["data"]
        documents = [articles[start : start + options.join] for start in range(0, len(articles), options.join)]
        kept = [is_kept for document in documents for is_kept in answers_kept(document)]
        row(path.stem, len(kept), f"The answer, in {ANSWER_TOKENS} tokens", f"{fmean(kept):.1%}")
    if options.pages:
        shares = list(words_kept(options.pages))
        result = f"{fmean(shares):.1%}; the worst page {min(shares):.1%}"
        row("Web pages", len(shares), f"The main words, in {PAGE_ROOM} times their size", result)


if __name__ == "__main__":
    main()
