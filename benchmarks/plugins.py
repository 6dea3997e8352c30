"""CPU time that a plug-in adds to one step, by the length of the history: python benchmarks/plugins.py

A step is mirroring the framework's messages, fitting them, and turning the view back. The last row fits plain Chat
messages, for comparison; the OpenAI Agents plug-in does only that, on Responses items.
"""

import copy
import statistics
import time

from langchain_core import messages as lc
from pydantic_ai import messages as ai

from ctxfold import Context
from ctxfold.integrations import langchain, pydantic_ai, strands

LENGTHS = 100, 1_000, 5_000
STEPS = 40
TASK = "Audit the ledger."
LINES = {"English": "Entry {} moved {} crates to the depot.", "Chinese": "第{}条记录：{}箱货物已运往仓库。"}


def in_langchain(id, arguments, text):
    return [
        lc.AIMessage("", tool_calls=[{"id": id, "name": "read", "args": arguments}]),
        lc.ToolMessage(text, tool_call_id=id),
    ]


def in_pydantic_ai(id, arguments, text):
    return [
        ai.ModelResponse([ai.ToolCallPart("read", arguments, id)]),
        ai.ModelRequest([ai.ToolReturnPart("read", text, id)]),
    ]


def in_strands(id, arguments, text):
    return [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": "read", "input": arguments}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": text}]}}]},
    ]


def in_chat(id, arguments, text):
    call = {"id": id, "type": "function", "function": {"name": "read", "arguments": str(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": text}]


FRAMEWORKS = {
    "LangChain": (langchain._Messages, lc.HumanMessage(TASK), in_langchain),
    "Pydantic AI": (pydantic_ai._Messages, ai.ModelRequest.user_text_prompt(TASK), in_pydantic_ai),
    "Strands": (strands._Messages, {"role": "user", "content": [{"text": TASK}]}, in_strands),
    "plain Chat": (lambda: None, {"role": "user", "content": TASK}, in_chat),
}


def median_step(name, line, length):
    make_mirror, task, make_round = FRAMEWORKS[name]
    context, mirror, history, times = Context("gpt-4o", 16_000, store=":memory:"), make_mirror(), [task], []
    for number in range(length // 2 + STEPS):
        text = "\n".join(line.format(number, number * 31 + n) for n in range(15))
        history += make_round(f"call_{number}", {"page": number}, text)
        if len(history) < length:
            continue
        given = copy.deepcopy(history) if name == "Strands" else history  # as Strands does on every call
        start = time.process_time()
        if mirror:
            reflection = mirror.reflect(given)
            reflection.restore(context.prepare(reflection.body("gpt-4o", "", [], None)).messages)
        else:
            context.prepare({"messages": given})
        times.append(time.process_time() - start)
    return statistics.median(times)


if __name__ == "__main__":
    print(f"{'median ms, by messages':24}" + "".join(f"{length:>8,}" for length in LENGTHS))
    for name in FRAMEWORKS:
        for language, line in LINES.items():
            cells = "".join(f"{1_000 * median_step(name, line, length):8.2f}" for length in LENGTHS)
            print(f"{f'{name}, {language}':24}{cells}")
