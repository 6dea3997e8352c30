"""What providers say about a request: usage and errors."""

import json

import anthropic
import httpx2
import openai
import pytest
from botocore.exceptions import ClientError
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
    "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 30720]": Overflow(30_720),
    "Total tokens of image and text exceed max message tokens. Request id: 0217": Overflow(),
    "Input length 99000 exceeds the maximum length 98304": Overflow(98_304, 99_000),
    "length of prompt_tokens (68957) must be less than max_seq_len (65536).": Overflow(65_536, 68_957),
    "number of input tokens (9000) has exceeded max_prompt_tokens (8192) limit.": Overflow(8_192, 9_000),
    "Prompt exceeds max length": Overflow(),
    "Prompt 超长": Overflow(),
    "invalid params, context window exceeds limit (2013)": Overflow(),
    "Your request exceeded model token limit: 262144 (requested: 270000)": Overflow(262_144),
    "prompt token count of 131000 exceeds the limit of 128000": Overflow(128_000, 131_000),
    "Input length (9000) exceeds model's maximum context length (8192).": Overflow(8_192, 9_000),
    "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.": Overflow(8_192, 9_000),
    "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).": Overflow(8_186, 9_000),
    "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192": (
        Overflow(8_192, 9_000)
    ),
    "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 8000 `inputs` tokens and 500 `max_new_tokens`": (
        Overflow(8_192, 8_000, 500)
    ),
    "The number of tokens to keep from the initial prompt is greater than the context length": Overflow(),
    "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context "
    "length of only 4096 tokens": Overflow(4_096),
    "Context size has been exceeded.": Overflow(),
    "prompt too long; exceeded max context length by 3000 tokens": Overflow(),
    "the input length exceeds the context length": Overflow(),
    "Prompt has 9000 tokens, but the configured context size is 8192 tokens": Overflow(8_192, 9_000),
    "litellm.ContextWindowExceededError: Model=m, Max Input Tokens=8192, Got=9000": Overflow(8_192, 9_000),
    "Input is too long for requested model.": Overflow(),
    "Too many input tokens. Max input tokens: 8192, request input token count: 9000": Overflow(8_192, 9_000),
}
OTHER_ERRORS = [
    "Request too large for gpt-4o on tokens per min (TPM): Limit 30000",
    "Rate limit reached on tokens per minute (TPM). Please reduce the length of the messages.",
    "This request would exceed the rate limit of 30,000 input tokens per minute. Reduce the prompt length.",
    "Too many tokens, please wait before trying again.",
    "litellm.ContextWindowExceededError: BedrockException: too many tokens, please wait before trying again.",
    "litellm.ContextWindowExceededError: Invalid 'metadata': string too long. (string_above_max_length)",
    "Allocated quota exceeded, please increase your quota limit.",
    "Range of max_tokens should be [1, 8192]",
    "max_tokens: 99000 > 64000, which is the maximum allowed number of output tokens for this model",
    "max_tokens is too large: 20000. This model supports at most 16384 completion tokens.",
    "The maximum tokens you requested exceeds the model limit of 4096.",
    "The parameter `max_tokens` is not valid: integer above maximum value, expected a value <= 32768",
    "The number of images exceeds the limit of 20",
]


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
        ClientError({"Error": {"Code": "ValidationException", "Message": message}}, "Converse"),
    ]


@pytest.mark.parametrize("message", OVERFLOWS)
def test_overflow_in_every_shape(message):
    assert {read_overflow(error) for error in shapes_of(message)} == {OVERFLOWS[message]}


def test_overflow_told_by_fields_alone():
    llama = {"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 9_000, "n_ctx": 8_192}}
    assert read_overflow(llama) == Overflow(8_192, 9_000)
    assert read_overflow({"error": {"type": "request_too_large"}}) == Overflow()


@pytest.mark.parametrize("message", OTHER_ERRORS)
def test_a_limit_on_rate_or_output_is_no_overflow(message):
    assert set(map(read_overflow, shapes_of(message))) == {None}


def test_an_echo_of_the_request_does_not_hide_an_overflow():
    assert read_overflow(f"Input is too long. {'Some words. ' * 30} Why is this API throttling me?") == Overflow()


@pytest.mark.parametrize("error", [None, b"\xff", ValueError("no")])
def test_other_errors_are_neither(error):
    assert read_overflow(error) is None
    assert not is_binding_error(error)


def test_a_binding_error():
    assert all(map(is_binding_error, shapes_of("The thinking block is bound to a different conversation.")))
