"""Requests that the providers accepted, and recorded runs converted to each format."""

import copy
import json

import pytest

from ctxfold import Context, formats
from tests.support.fake_provider import check
from tests.support.needs import corpus

WIRE = {
    "chat": "openai_chat",
    "responses": "openai_responses",
    "anthropic": "anthropic_messages",
    "gemini": "google_gemini",
}


@pytest.mark.parametrize("name", WIRE)
def test_accepted_requests_are_detected_read_and_found_valid(name):
    for record in corpus(f"wire/{WIRE[name]}"):
        body = record["request"]
        api = formats.detect(body, formats.listed(body), record["model"])
        request = api.unpack(body)
        messages = [api.read(raw) for raw in request.messages]
        assert api.name == name
        assert api.pack(request, list(request.messages)) == body
        assert request.on_server or formats.problems(api, messages) == []
        for message in messages:
            assert api.write(message) == message.raw or "cache_control" in json.dumps(message.raw)
            assert api.identity(api.write(message)) == api.identity(message.raw)


@pytest.mark.parametrize("runs", ["coding", "coding_text", "service", "mcp"])
def test_converted_runs_are_accepted(runs):
    for run in corpus(f"agents/{runs}")[::5]:
        messages = [formats.named("chat").read(raw) for raw in run["messages"]]
        last_reply = max(index for index, message in enumerate(messages) if message.role == "assistant")
        for name in WIRE:
            assert check(name, formats.convert(messages[:last_reply], name)) == []


@pytest.mark.parametrize("name", WIRE)
def test_a_request_that_fits_comes_back_equal(name):
    for record in corpus(f"wire/{WIRE[name]}"):
        sent = copy.deepcopy(record["request"])
        assert Context(budget=10**7, store=":memory:").fit_request(sent) == sent == record["request"]
