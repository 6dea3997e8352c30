"""Each feature's processor time on generated runs: python benchmarks/speed.py [steps|features|wrapped|commands]

proxy.py and plugins.py time the proxy and the plug-ins.
"""

import asyncio
import json
import statistics
import sys
import tempfile
from collections import deque
from functools import cache
from itertools import islice, product
from pathlib import Path

import anthropic
import httpx2
import openai
from generated import LANGUAGES, chat, tool_loop
from google import genai
from timing import command_cost, header, row, seconds

from ctxfold import Context, count_tokens, formats, shrink, wrap

MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "anthropic": "claude-sonnet-4-5", "gemini": "gemini-2.5-pro"}
MODELS["converse"] = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
SMALL, LARGE = 100, 2_000  # messages
STEPS, BUDGET, AMPLE = 60, 16_000, 10**7
FOLDER = tempfile.TemporaryDirectory()


def new_store():
    return Path(tempfile.mkdtemp(dir=FOLDER.name), "store.db")


@cache
def converted(api, length, language, source=tool_loop):
    """A request, and the length of its list at each of the last STEPS calls."""
    read = [formats.named("chat").read(message) for message in source(length + 2 * STEPS, language)]
    body = formats.convert(read, api) | {"modelId" if api == "converse" else "model": MODELS[api]}
    roles = [formats.named(api).read(message).role for message in formats.listed(body)]
    ends = [end for end in range(1, len(roles)) if roles[end] == "assistant" != roles[end - 1]]
    return body, ends[-STEPS:]


def as_object(api, message):
    """What a program holds if it appends the SDK's replies as they come."""
    if api == "gemini":
        return genai.types.Content(**message)
    if api == "responses" and message.get("type") == "function_call":
        return openai.types.responses.ResponseFunctionToolCall(**message)
    if api in ("responses", "converse") or message["role"] != "assistant":
        return message
    if api == "chat":
        return openai.types.chat.ChatCompletionMessage(**message)
    kinds = {"text": anthropic.types.TextBlock, "tool_use": anthropic.types.ToolUseBlock}
    return message | {"content": [kinds[block["type"]](**block) for block in message["content"]]}


def calls(length, api="chat", language="English", style="", source=tool_loop, **settings):
    """Yields each call's time, and whether it folded."""
    body, ends = converted(api, length, language, source)
    field, context = formats.named(api).list_field, Context(**{"budget": BUDGET, "store": new_store()} | settings)
    messages = [as_object(api, message) for message in body[field]] if style == "objects" else body[field]
    context = context.open("one") if style == "async" else context  # so that its report is seen outside the task
    view, done, held = [], 0, deque(maxlen=3)

    def fit(request):
        view[:] = (loop.run(context.afit_request(request)) if style == "async" else context.fit_request(request))[field]

    with context, asyncio.Runner() as loop:
        for end in ends:
            request = body | {field: view + messages[done:end] if style == "fed back" else messages[:end]}
            # The caller pays to free what it has parsed, with or without ctxfold, so that is kept out of the time.
            held.append(json.loads(json.dumps(request)) if style == "parsed" else request)
            yield seconds(fit, held[-1]), context.report.folded
            done = end


def medians(timed):
    """The cold call, then the median step without a fold, and with one."""
    (cold, _), *later = timed
    times = ([taken for taken, folded in later if folded == wanted] for wanted in (False, True))
    return cold, *(statistics.median(each) if each else "" for each in times)


def played(length, **way):
    return medians(calls(length, **way))


def steps_in_turn(ways):
    """The median step of each way. They take turns of ten calls, so that a busy machine slows them all alike."""
    players, times = [calls(LARGE, api, style=style) for api, style in ways], [[] for _ in ways]
    for _ in range(0, STEPS, 10):
        for player, timed in zip(players, times, strict=True):
            timed += islice(player, 10)
    return [medians(timed)[1] for timed in times]


def ways_to_fit():
    ways = {"Nothing to fold": {"budget": AMPLE}}
    for api, title in ((name, formats.named(name).title) for name in MODELS):
        ways |= {title: {"api": api}, f"{title}, SDK objects": {"api": api, "style": "objects"}}
        ways |= {f"{title}, Chinese": {"api": api, "language": "Chinese"}}
    ways |= {
        "The view fed back": {"style": "fed back"},
        "Parsed afresh each time": {"style": "parsed"},
        "Async": {"style": "async"},
        "Named": {"conversation": "c"},
        "Named, and fed back": {"conversation": "c", "style": "fed back"},
        "A cap on results": {"max_tool_tokens": 500},
        "A chat": {"source": chat},
        "A chat, Chinese": {"source": chat, "language": "Chinese"},
    }
    return ways | {f"Strategy {name}": {"strategy": name} for name in ("truncate", "mask", "priority", "facts")}


def steps():
    for api in MODELS:
        played(4, api=api, budget=4_000)
    print(f"\n`fit_request` into {BUDGET:,} tokens, on histories of {SMALL} and of {LARGE:,} messages.")
    header("Way", *(f"{what}, {size}" for what, size in product(("Cold", "Step", "Fold"), ("small", "large"))))
    for title, way in ways_to_fit().items():
        row(title, *(time for pair in zip(played(SMALL, **way), played(LARGE, **way), strict=True) for time in pair))


def feature_times(language, length):
    run, store = list(tool_loop(length, language, seed=length)), new_store()
    text, query = "\n".join(message["content"] for message in run), run[-2]["content"]
    context, again = (Context("gpt-4o", BUDGET, store=store, conversation="c") for _ in range(2))
    fresh = Context("gpt-4o", BUDGET, store=store, conversation="c")
    context.fit(run)
    actions = {
        "`count_tokens`, a text": lambda: count_tokens(text),
        "`count_tokens`, messages": lambda: count_tokens(run),
        "`shrink`": lambda: shrink(text, 500, query),
        "`observe`": lambda: context.observe({"prompt_tokens": context.report.tokens + 9}),
        "`pin`": lambda: context.pin("Never change the schema."),
        "`fold`": context.fold,
        "`recall`": lambda: context.recall(length // 2),
        "`search`, the first": lambda: context.search(query),
        "`search`, later": lambda: context.search(run[2]["content"]),
        "The recall tool, by ref": lambda: context.run_tool("ctxfold_recall", {"ref": "3-40"}),
        "The recall tool, by pattern": lambda: context.run_tool("ctxfold_recall", {"pattern": query[:12]}),
        "`key_facts`": context.key_facts,
        "`history`": context.history,
        "`fit` after a restart": lambda: again.fit(run),
        "`recall` after a restart": lambda: fresh.recall(3),
        "`fit` after an early edit": lambda: context.fit([*run[:3], run[3] | {"content": "Edited."}, *run[4:]]),
        "`forget`": context.forget,
    }
    return {title: seconds(action) for title, action in actions.items()}


def table(title, measure):
    cases = list(product(LANGUAGES, (SMALL, LARGE)))
    columns = [measure(*case) for case in cases]
    header(title, *(f"{language}, {length:,} messages" for language, length in cases))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


def features():
    feature_times("English", 60)
    table("Feature", feature_times)


def sender(api, prepare):
    """Sends a request through the API's SDK, to a transport that answers at once."""
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json={})))
    if api == "gemini":
        models = prepare(client := genai.Client(api_key="k", http_options={"httpx_client": http})).models
        return lambda body, _=client: models.generate_content(model=body["model"], contents=body["contents"])
    if api == "anthropic":
        claude = prepare(anthropic.Anthropic(api_key="k", http_client=http))
        return lambda body: claude.messages.create(**body, max_tokens=100)
    gpt = prepare(openai.OpenAI(api_key="k", http_client=http))
    return lambda body: (gpt.chat.completions if api == "chat" else gpt.responses).create(**body)


def wrapped_times(language, length):
    times = {}
    for api, title in ((name, formats.named(name).title) for name in ("chat", "responses", "anthropic", "gemini")):
        (body, ends), field = converted(api, length, language), formats.named(api).list_field
        ways = {
            "bare": lambda client: client,
            "wrapped": lambda client: wrap(client, patience=600, budget=BUDGET, store=new_store()),
        }
        for way, prepare in ways.items():
            send = sender(api, prepare)
            taken = [seconds(send, body | {field: body[field][:end]}) for end in ends[:6]]
            times[f"{title}, {way}"] = statistics.median(taken[1:])
    return times


def wrapped():
    table("A call of the SDK", wrapped_times)


def command_times(language, length):
    run, store = list(tool_loop(length, language)), new_store()
    log, text = store.with_name("run.json"), store.with_name("output.txt")
    log.write_text(json.dumps({"model": "gpt-4o", "messages": run}))
    text.write_text("\n".join(message["content"] for message in run), "utf-8")
    lines = {
        "--help": [],
        "count": [log],
        "shrink": [text, "--max-tokens", 500],
        "fit": [log, "--budget", BUDGET, "--store", store],
        "archive list": ["--store", store],
        "archive export": ["--store", store],
        "replay": [log, "--budget", BUDGET],
    }
    return {f"`ctxfold {name}`": command_cost(*name.split(), *arguments)[0] for name, arguments in lines.items()}


def commands():
    command_times("English", 120)
    table("Command, with Python's start", command_times)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, features, wrapped, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
