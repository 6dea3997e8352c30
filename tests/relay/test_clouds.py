"""Clients that sign their requests, and the paths and streams of AWS and Vertex."""

import asyncio
import json
import os
import random
import time
from importlib.util import find_spec

import anthropic
import openai
import pytest

from ctxfold import CtxfoldError, wrap
from ctxfold.relay import eventstream
from tests.relay.agents import AGENTS, ConverseAgent
from tests.relay.harness import RECALL, Reader, eventually, http, in_turn, posts, proxy, read_file, secret
from tests.support.fake_provider import Call, Failure, Reply
from tests.support.needs import missing

if not find_spec("boto3"):
    missing("boto3 is not installed.")

import boto3
from botocore.config import Config
from botocore.exceptions import EventStreamError
from openai.providers import bedrock

from tests.support.fake_provider.cloud import REGION, SECRETS, FakeCloud, binary_frame, signer

ASK = Call(RECALL, {"ref": "0"})
CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
KEYS = {"aws_access_key": "ann", "aws_secret_key": SECRETS["ann"], "aws_region": REGION, "aws_session_token": "dummy"}
CLIENTS = {
    "AnthropicBedrock": KEYS,
    "AnthropicBedrockMantle": KEYS,
    "AnthropicAWS": KEYS | {"workspace_id": "w"},
    "AnthropicVertex": {"region": "global", "project_id": "p", "access_token": "dummy"},
}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


def claude(name, fake, prefix=""):
    return getattr(anthropic, prefix + name)(base_url=fake.url, max_retries=0, **CLIENTS[name])


def runtime(fake, service="bedrock-runtime"):
    keys = {"aws_access_key_id": "ann", "aws_secret_access_key": SECRETS["ann"]}
    config = Config(retries={"max_attempts": 0})
    return boto3.client(service, REGION, endpoint_url=fake.url, config=config, **keys)


def check_run(fake, agent):
    assert agent.said == "All read." and agent.client.context.report.folds
    assert {asked.status for asked in posts(fake)} == {200}
    assert max(asked.tokens for asked in posts(fake)) <= 3_000
    assert f"It was {secret('1')}." in str(agent.history) and RECALL not in str(agent.history)


@both_ways
@pytest.mark.parametrize("name", CLIENTS)
def test_claude_on_a_cloud_folds_and_recalls(name, stream):
    with FakeCloud(Reader(12)) as fake:
        agent = AGENTS["anthropic"](wrap(claude(name, fake), budget=3_000), read_file, stream)
        while agent.step():
            pass
    check_run(fake, agent)


@pytest.mark.parametrize("name", ["AnthropicBedrock", "AnthropicVertex"])
def test_and_so_does_an_async_client(name):
    async def run():
        agent = AGENTS["anthropic"](wrap(claude(name, fake, "Async"), budget=3_000), read_file, stream=True)
        while await agent.astep():
            pass
        check_run(fake, agent)

    with FakeCloud(Reader(12)) as fake:
        asyncio.run(run())


def test_openais_client_on_bedrock_signs_each_round():
    with FakeCloud(in_turn(Reply(calls=(ASK,)))) as fake:
        keys = {"access_key_id": "ann", "secret_access_key": SECRETS["ann"]}
        client = openai.OpenAI(provider=bedrock(region=REGION, base_url=f"{fake.url}/v1", **keys), max_retries=0)
        AGENTS["chat"](wrap(client, budget=3_000), read_file).step()
    assert [signer(asked) for asked in posts(fake)] == ["ann", "ann"]


def test_a_copy_with_other_keys_signs_with_its_own():
    with FakeCloud() as fake:
        ann = wrap(claude("AnthropicBedrock", fake), budget=3_000)
        bob = ann.with_options(aws_access_key="bob", aws_secret_key=SECRETS["bob"])
        for client in (bob, ann):
            AGENTS["anthropic"](client, read_file).step()
    assert [(signer(asked), RECALL in asked.tools) for asked in posts(fake)] == [("bob", True), ("ann", True)]


def test_vertex_counts_the_view():
    with FakeCloud(Reader(40)) as fake:
        agent = AGENTS["anthropic"](wrap(claude("AnthropicVertex", fake), budget=3_000), read_file)
        for _ in range(12):
            agent.step()
        request = {name: value for name, value in agent.request.items() if name != "max_tokens"}
        agent.client.messages.count_tokens(**request)
    assert "are folded" in posts(fake)[-1].text


def test_an_error_in_a_later_round_ends_a_binary_stream():
    with FakeCloud(in_turn(Reply("Looking.", (ASK,)), Failure(429, "Slow down."))) as fake:
        agent = AGENTS["anthropic"](wrap(claude("AnthropicBedrock", fake), budget=3_000), read_file, stream=True)
        with pytest.raises(anthropic.APIError, match="Slow down"):
            agent.step()


def test_the_proxy_folds_claude_on_vertex():
    turns = [{"role": role, "content": read_file(n)} for n, role in enumerate(["user", "assistant"] * 20)]
    with FakeCloud() as fake, proxy(fake.url, budget=3_000) as url:
        path = "/v1/projects/p/locations/global/publishers/anthropic/models/claude-opus-4-5@20251101:rawPredict"
        response = http.post(url + path, json={"messages": turns[:-1]}, headers={"authorization": "Bearer dummy"})
    assert (response.status_code, response.headers["x-ctxfold-folds"]) == (200, "1")


@both_ways
def test_converse_folds_and_recalls_and_leaves_the_original_alone(stream):
    with FakeCloud(Reader(22)) as fake:
        original = runtime(fake)
        agent = ConverseAgent(wrap(original, budget=3_000), read_file, stream)
        while agent.step():
            pass
        check_run(fake, agent)
        ConverseAgent(original, read_file).step()
    assert posts(fake)[-1].tools == ["read"]


@both_ways
def test_converse_fits_tighter_after_an_overflow_and_keeps_its_images(stream):
    with FakeCloud(Reader(14), window=2_000) as fake:
        agent = ConverseAgent(wrap(runtime(fake), budget=50_000), read_file, stream)
        agent.history[0]["content"].append({"image": {"format": "png", "source": {"bytes": b"\xff\xfe\xfd" * 9}}})
        while agent.step():
            pass
    assert agent.said == "All read." and 400 in {asked.status for asked in posts(fake)}
    assert "//79" * 9 in posts(fake)[-1].text


@both_ways
def test_converse_keeps_the_clients_choice_and_gives_only_the_last_text_of_a_schema(stream):
    class Agent(ConverseAgent):
        @property
        def request(self):
            request = super().request
            output = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": "{}"}}}}
            return request | {
                "outputConfig": output,
                "toolConfig": request["toolConfig"] | {"toolChoice": {"auto": {}}},
            }

    with FakeCloud(lambda asked: Reply("Hm.", (ASK,)) if RECALL in asked.tools else Reply("{}")) as fake:
        agent = Agent(wrap(runtime(fake)), read_file, stream)
        assert (agent.step(), agent.said) == ([], "{}")
    assert all(asked.body["toolConfig"]["toolChoice"] == {"auto": {}} for asked in posts(fake))


@both_ways
@pytest.mark.parametrize("before", [[], [Reply("Looking.", (ASK,))]], ids=["at once", "in a later round"])
def test_boto3_raises_its_own_errors(before, stream):
    with FakeCloud(in_turn(*before, Failure(429, "Slow down.", "ThrottlingException"))) as fake:
        client = wrap(runtime(fake))
        kind = EventStreamError if before and stream else client.exceptions.ThrottlingException
        with pytest.raises(kind, match="Slow down"):
            ConverseAgent(client, read_file, stream).step()


def test_and_ours_look_like_them():
    with FakeCloud() as fake:
        client = wrap(runtime(fake), budget=20, strict=True)
        with pytest.raises(client.exceptions.ValidationException, match="ctxfold"):
            ConverseAgent(client, read_file).step()


def test_converse_streams_as_it_goes_and_leaving_closes_the_upstreams():
    with FakeCloud(lambda asked: Reply("word " * 2000), pace=lambda asked, _: time.sleep(0.005)) as fake:
        agent = ConverseAgent(wrap(runtime(fake)), read_file)
        events = agent.client.converse_stream(**agent.request)["stream"]
        next(event for event in events if "contentBlockDelta" in event)
        events.close()
        eventually(lambda: posts(fake)[0].hung_up)


@both_ways
def test_boto3_invokes_claude(stream):
    body = {"max_tokens": 99, "messages": [{"role": "user", "content": "Go."}], "tools": [{"name": "read"}]}
    with FakeCloud(in_turn(Reply(calls=(ASK,)))) as fake:
        client, request = wrap(runtime(fake)), {"modelId": CLAUDE, "body": json.dumps(body)}
        if stream:
            said = b"".join(
                each["chunk"]["bytes"] for each in client.invoke_model_with_response_stream(**request)["body"]
            )
        else:
            said = client.invoke_model(**request)["body"].read()
    assert b"Done." in said and RECALL.encode() not in said and len(posts(fake)) == 2


def test_boto3_leaves_other_models_and_services_alone():
    with FakeCloud() as fake:
        with pytest.raises(Exception, match="ValidationException"):
            wrap(runtime(fake)).invoke_model(modelId="amazon.titan-embed-text-v2:0", body=b'{"inputText": "Hi"}')
        with pytest.raises(CtxfoldError, match="bedrock-runtime"):
            wrap(runtime(fake, "sts"))
    assert [asked.raw for asked in fake.asked] == [b'{"inputText": "Hi"}']


def test_binary_frames_do_not_depend_on_chunks_and_a_damaged_one_is_not_read():
    whole = [binary_frame("metadata", {"n": n}) for n in range(20)]
    data, rng, frames, found = b"".join(whole), random.Random(0), eventstream.Frames(), []
    while data:
        size = rng.randint(1, 200)
        found, data = found + frames.feed(data[:size]), data[size:]
    assert [eventstream.event_in(frame)["metadata"]["n"] for frame in found] == list(range(20))
    damaged = [whole[0][:at] + b"\xff" + whole[0][at + 1 :] for at in range(len(whole[0])) if whole[0][at] != 0xFF]
    assert {eventstream.event_in(frame) for frame in damaged} == {None}
