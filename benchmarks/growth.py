"""A step's processor time in each interface, at a usual length and at ten times that: python benchmarks/growth.py"""

import json
import os
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import servers
from generated import tool_loop
from timing import header, row, seconds

import ctxfold
from tests.relay.test_compaction import PREFACE, PROMPT

LENGTHS, STEPS, BUDGET = (200, 2_000), 11, 16_000
PATH, MODEL = servers.APIS["chat"]
SESSION = servers.HEADERS | {"x-claude-code-session-id": "0c4f7e2a-5b1d-4c3e-9f6a"}

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def median_step(send, history, steps):
    """`send` takes a history and gives its time. The first call, which reads all of it, does not count."""
    return statistics.median([send([*history, *steps[:end]]) for end in range(0, len(steps), 2)][1:])


def plain(ask, history):
    return history


def after_a_recall(ask, history):
    """The reply had a hidden round, which each later request has to find."""
    history = [*history, {"role": "user", "content": servers.ASK_TO_RECALL}]
    return [*history, {"role": "assistant", "content": ask(history)}, {"role": "user", "content": "Go on."}]


def after_compactions(ask, history):
    """One for each 200 messages. The client holds only the last summary."""
    held = history[1:2]
    for start in range(2, len(history), LENGTHS[0]):
        summary = ask([history[0], *held, *history[start : start + LENGTHS[0]], {"role": "user", "content": PROMPT}])
        assert "ctxfold summary" in summary
        held = [{"role": "user", "content": PREFACE + summary}]
    return [history[0], *held]


def proxy(url, folder, history, steps, prepare):
    with servers.ctxfold(url, BUDGET, folder) as (address, process), closing(servers.connect(address)) as connection:

        def ask(messages):
            response, _ = servers.post(connection, PATH, servers.body_of("chat", messages), SESSION)
            return json.loads(response.text)["choices"][0]["message"]["content"]

        def send(messages):
            before = servers.cpu_seconds(process)
            ask(messages)
            return servers.cpu_seconds(process) - before

        step = median_step(send, prepare(ask, history), steps)
        peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        return step, f"{int(peak) // 1024} MB"


def through_openai(url, settings):
    import openai

    client = openai.OpenAI(api_key="k", base_url=f"{url}/v1")
    return "chat", (ctxfold.wrap(client, **settings) if settings else client).chat.completions.create


def through_boto(url, settings):
    import boto3

    keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
    converse = (ctxfold.wrap(client, **settings) if settings else client).converse

    def create(model, tools, max_tokens, **body):
        return converse(modelId=model, toolConfig={"tools": tools}, **body)

    return "converse", create


def through_litellm(url, settings):
    import litellm

    from ctxfold.integrations.litellm import CtxfoldCallback

    litellm.callbacks = [CtxfoldCallback(**settings)] if settings else []
    return "chat", lambda **body: litellm.completion(**body, api_base=f"{url}/v1", api_key="k")


def client(url, folder, history, steps, connect, is_folded, prepare=plain):
    api, create = connect(url, is_folded and {"budget": BUDGET, "store": f"{folder}/store.db"})

    def ask(messages):
        return create(**json.loads(servers.body_of(api, messages))).choices[0].message.content

    def send(messages):
        return seconds(create, **json.loads(servers.body_of(api, messages)))

    return median_step(send, prepare(ask, history), steps), ""


CASES = {
    "The proxy": (proxy, plain),
    "The proxy, with a hidden round": (proxy, after_a_recall),
    "The proxy, restoring 1 and 10 compactions": (proxy, after_compactions),
    "OpenAI's SDK, bare": (client, through_openai, False),
    "OpenAI's SDK, wrapped": (client, through_openai, True),
    "The same, with a hidden round": (client, through_openai, True, after_a_recall),
    "boto3, bare": (client, through_boto, False),
    "boto3, wrapped": (client, through_boto, True),
    "LiteLLM, bare": (client, through_litellm, False),
    "LiteLLM, with the callback": (client, through_litellm, True),
}

if __name__ == "__main__":
    header("Interface", *(title for length in LENGTHS for title in (f"{length:,} messages", "Peak memory")))
    with servers.upstream() as (url, _):
        for title, (measure, *options) in CASES.items():
            cells = []
            for length in LENGTHS:
                run = list(tool_loop(length + 2 * STEPS))
                with tempfile.TemporaryDirectory() as folder:
                    cells += measure(url, folder, run[:length], run[length:], *options)
            row(title, *cells)
