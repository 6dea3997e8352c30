"""How quickly text and requests are counted: python benchmarks/counting.py"""

import random
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from timing import seconds

from ctxfold import formats
from ctxfold.tokens import count_tokens, counter_for

MODELS = ("gpt-4o", "claude-sonnet-4-5", "gemini-2.5-pro", "deepseek-chat")
CHINESE = "我们今天的数据库迁移失败了，需要检查配置文件。用户的订单已经取消，请稍后再试。"


def milliseconds(function, *arguments):
    return seconds(function, *arguments) * 1e3


def samples():
    files = sorted(Path(random.__file__).parent.glob("*.py"))
    code = "".join(file.read_text(encoding="utf-8") for file in files)[:3_000_000]
    starts = random.Random(0).choices(range(len(CHINESE) - 4), k=250_000)
    return {
        "code, 3 MB": [code],
        "the same by line": code.splitlines(),
        "Chinese, 3 MB": ["".join(CHINESE[start : start + 4] for start in starts)],
        "1 MB of spaces": [" " * 10**6],
        "a 10 MB line": [(code * 4).replace("\n", " ")[: 10**7]],
        "a 10 MB word": ["a" * 10**7],
    }


def first_use(model):
    # The tokenizer builds its merge table at the first word that is not a single token.
    return milliseconds(count_tokens, "Hello, unusualwordzq 世界", model)


def counting(model, sample):
    first_use(model)
    return milliseconds(sum, map(counter_for(model).text, samples()[sample]))


def main():
    print(f"{'ms of CPU':<20}" + "".join(f"{model:>20}" for model in MODELS))
    # The tokenizer remembers what it has seen, so each figure comes from a new process.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print(f"{'first use':<20}" + "".join(f"{ms:>20.0f}" for ms in pool.map(first_use, MODELS)))
        for name in samples():
            print(f"{name:<20}" + "".join(f"{ms:>20.0f}" for ms in pool.map(counting, MODELS, repeat(name))))

    schema = {"type": "object", "properties": {name: {"type": "string", "description": name * 40} for name in "abcde"}}
    tools = [{"type": "function", "function": {"name": f"tool_{n}", "parameters": schema}} for n in range(50)]
    request, counter = formats.named("chat").unpack({"messages": [], "tools": tools}), counter_for("gpt-4o")
    first_use("gpt-4o")
    first = milliseconds(counter.tools, request)
    again = milliseconds(lambda: [counter.tools(request) for _ in range(1_000)])
    print(f"50 tools: {first:.1f} ms at first, then {again:.0f} µs")


if __name__ == "__main__":
    main()
