"""What providers say about a request: usage and errors."""

import json

import anthropic
import httpx2
import openai
import pytest
from google.genai import errors, types

from ctxfold.errors import CtxfoldError
from ctxfold.formats import read_usage
from ctxfold.messages import Usage
from ctxfold.tokens.overflow import Overflow, is_binding_error, read_overflow

CHAT = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}
RESPONSES = {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}}
ANTHROPIC = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7}
GEMINI = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 2, "thoughtsTokenCount": 5}


@pytest.mark.parametrize(
    "usage",
    [
        CHAT,
        RESPONSES,
        ANTHROPIC,
        GEMINI,
        {"prompt_tokens": 100, "completion_tokens": 7, "prompt_cache_hit_tokens": 60, "prompt_cache_miss_tokens": 40},
        openai.types.CompletionUsage(**CHAT, total_tokens=107),
        openai.types.responses.ResponseUsage.construct(**RESPONSES),
        anthropic.types.Usage(**ANTHROPIC),
        types.GenerateContentResponse(usage_metadata=GEMINI),
        {"choices": [], "usage": CHAT},
        {"type": "response.completed", "response": {"usage": RESPONSES}},
        {"type": "message_start", "message": {"usage": ANTHROPIC}},
        Usage(100, 60, 0, 7),
    ],
)
def test_usage_of_every_api(usage):
    assert read_usage(usage) == Usage(input=100, cache_read=60, output=7)


def test_anthropics_three_input_fields_add_up():
    usage = {"input_tokens": 3, "cache_read_input_tokens": 305_000, "cache_creation_input_tokens": 99}
    assert read_usage(usage) == Usage(305_102, 305_000, 99)


def test_the_last_pass_of_a_server_loop_gives_the_size():
    passes = [{"type": kind, "input_tokens": n} for kind, n in [("message", 500), ("message", 700), ("compaction", 9)]]
    assert read_usage({"input_tokens": 1_200, "iterations": passes}).input == 700


@pytest.mark.parametrize("usage", [None, 5, {}, {"usage": None}, {"prompt_tokens": "many"}, {"input_tokens": -1}])
def test_wrong_usage_is_an_error(usage):
    with pytest.raises(CtxfoldError, match="usage"):
        read_usage(usage)


LIMIT = "This model's maximum context length is 8192 tokens. However, "
OVERFLOWS = {
    LIMIT + "your messages resulted in 9000 tokens.": Overflow(8_192, 9_000),
    LIMIT + "you requested 9000 tokens (7000 in the messages, 2000 in the completion).": Overflow(8_192, 7_000, 2_000),
    LIMIT + "you requested 9000 tokens (6500 in the messages, 500 in the functions, and 2000 in the completion).": (
        Overflow(8_192, 7_000, 2_000)
    ),
    LIMIT + "you requested 100 output tokens and your prompt contains at least 8093 input tokens": (
        Overflow(8_192, 8_093, 100, at_least=True)
    ),
    "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 297,006 tokens.": (
        Overflow(272_000, 297_006)
    ),
    "Your input exceeds the context window of this model.": Overflow(),
    "prompt is too long: 200082 tokens > 200000 maximum": Overflow(200_000, 200_082),
    "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000": Overflow(200_000, 190_000, 20_000),
    "The input token count (1200293) exceeds the maximum number of tokens allowed (1048576).": (
        Overflow(1_048_576, 1_200_293)
    ),
    "request (9000 tokens) exceeds the available context size (8192 tokens)": Overflow(8_192, 9_000),
}


def shapes_of(message):
    body = {"error": {"message": message}}
    response = httpx2.Response(400, json=body, request=httpx2.Request("POST", "http://localhost"))
    return [
        message,
        body,
        json.dumps(body).replace(">", "\\u003e").encode(),
        openai.BadRequestError("Error code: 400", response=response, body=body["error"]),
        anthropic.BadRequestError(f"Error code: 400 - {body}", response=response, body=body),
        errors.ClientError(400, body),
    ]


@pytest.mark.parametrize("message", OVERFLOWS)
def test_overflow_in_every_shape(message):
    assert {read_overflow(error) for error in shapes_of(message)} == {OVERFLOWS[message]}


def test_overflow_told_by_fields_alone():
    llama = {"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 9_000, "n_ctx": 8_192}}
    assert read_overflow(llama) == Overflow(8_192, 9_000)
    assert read_overflow({"error": {"type": "request_too_large"}}) == Overflow()


@pytest.mark.parametrize(
    "error", [None, b"\xff", "Request too large for gpt-4o on tokens per min (TPM): Limit 30000", ValueError("no")]
)
def test_other_errors_are_neither(error):
    assert read_overflow(error) is None
    assert not is_binding_error(error)


def test_a_binding_error():
    assert all(map(is_binding_error, shapes_of("The thinking block is bound to a different conversation.")))
