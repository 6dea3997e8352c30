"""Agent runs of any length for the benchmarks, in Chat's format. The same seed gives the same run.

English output is pieces of Python's own library. Chinese is made-up words of common characters, in Zipf's proportions.
"""

import json
import random
import sysconfig
from functools import cache
from itertools import accumulate
from pathlib import Path

LANGUAGES = ("English", "Chinese")
LINES = {"English": 68, "Chinese": 18}  # a result's mean, for about 700 tokens a step


@cache
def library():
    root = Path(sysconfig.get_path("stdlib"))
    paths = sorted([*root.glob("*.py"), *(path for path in root.glob("*/*.py") if path.parent.name != "site-packages")])
    return [(str(path.relative_to(root)), path) for path in paths if path.stat().st_size > 8_000]


@cache
def vocabulary(language):
    chance = random.Random(0)
    if language == "English":
        from pydoc_data.topics import topics

        words = list(dict.fromkeys(word for word in " ".join(topics.values()).split() if word.isalpha()))
    else:
        common = [bytes([row, cell]).decode("gb2312") for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF)]
        words = ["".join(chance.choices(common, k=chance.choice([1, 2, 2, 3]))) for _ in range(20_000)]
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


def sentence(chance, language):
    words, weights = vocabulary(language)
    chosen = chance.choices(words, cum_weights=weights, k=chance.randint(6, 18))
    return " ".join(chosen).capitalize() + "." if language == "English" else "".join(chosen) + "。"


def output(chance, language):
    """A file's name, and some lines of it."""
    name, path = chance.choice(library())
    count = chance.randint(1, 2 * LINES[language])
    if language == "Chinese":
        return name, "\n".join(sentence(chance, language) for _ in range(count))
    lines = path.read_text("utf-8", "replace").splitlines()
    first = chance.randrange(max(len(lines) - count, 1))
    return name, "\n".join(lines[first : first + count])


def tool_loop(length, language="English", seed=0):
    """A system prompt and a task, then calls and results: `length` messages in all."""
    chance = random.Random(seed)
    yield {"role": "system", "content": "You are a careful engineer."}
    yield {"role": "user", "content": sentence(chance, language)}
    for step in range(length // 2 - 1):
        name, text = output(chance, language)
        function = {"name": "show", "arguments": json.dumps({"path": name, "page": step})}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        yield {"role": "assistant", "content": sentence(chance, language), "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call["id"], "content": text}


def chat(length, language="English", seed=0):
    """A system prompt, then a person and the model in turn."""
    chance = random.Random(seed)
    yield {"role": "system", "content": "You are a good listener."}
    for turn in range(length - 1):
        role, count = (("user", 2), ("assistant", 8))[turn % 2]
        yield {"role": role, "content": " ".join(sentence(chance, language) for _ in range(count))}
