"""Packed bodies, upgrades, signatures and envelopes at the proxy."""

import gzip
import json

import pytest

from ctxfold.relay import limits
from ctxfold.relay.body import zstd
from tests.relay.harness import RECALL, chat, http, long_chat, posts, proxy, read_file
from tests.support.dialects import DIALECTS
from tests.support.fake_provider import Call, FakeProvider, Reply

PACKERS = {"gzip": gzip.compress, "zstd": zstd.compress}


@pytest.fixture
def served():
    with FakeProvider() as fake, proxy(fake.url, budget=2_000) as url:
        yield fake, url


def post_packed(url, content, encoding):
    headers = {"content-encoding": encoding, "content-md5": "stale"}
    return http.post(f"{url}/v1/chat/completions", content=content, headers=headers)


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_packed_body_is_folded(encoding, served):
    fake, url = served
    assert post_packed(url, PACKERS[encoding](json.dumps(long_chat()).encode()), encoding).status_code == 200
    [asked] = posts(fake)
    assert asked.tokens <= 2_000 and {"content-encoding", "content-md5"}.isdisjoint(asked.headers)


@pytest.mark.parametrize("encoding", PACKERS)
def test_the_limit_holds_for_the_unpacked_size(encoding, served, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    assert post_packed(served[1], PACKERS[encoding](b" " * 2**24), encoding).status_code == 413


@pytest.mark.parametrize("encoding", [*PACKERS, "br"])
def test_a_body_that_cannot_be_unpacked_passes_with_a_notice(encoding, served):
    fake, url = served
    assert post_packed(url, b"not packed", encoding).headers["x-ctxfold-notice"] == "not-understood"
    assert (posts(fake)[0].raw, posts(fake)[0].headers["content-encoding"]) == (b"not packed", encoding)


def test_a_websocket_is_told_to_use_http(served):
    fake, url = served
    assert http.get(f"{url}/v1/responses", headers={"connection": "upgrade", "upgrade": "WebSocket"}).status_code == 426
    assert fake.asked == []


def test_headers_of_one_connection_stay_behind(served):
    fake, url = served
    chat(url, long_chat(1), connection="close, X-Hop", x_hop="1", proxy_connection="keep-alive", x_kept="1")
    assert {"x-hop", "proxy-connection", "x-kept"} & posts(fake)[0].headers.keys() == {"x-kept"}


def test_a_signed_request_passes_unchanged_with_a_notice(served):
    fake, url = served
    response = chat(url, long_chat(), authorization="AWS4-HMAC-SHA256 Credential=dummy")
    assert response.headers["x-ctxfold-notice"] == "not-folded"
    assert posts(fake)[0].raw == json.dumps(long_chat()).encode()


@pytest.mark.parametrize(("path", "notice"), [("/v2/chat", "not-folded"), ("/v1/messages/batches", None)])
def test_a_conversation_on_an_unknown_path_is_reported(path, notice, served):
    assert http.post(served[1] + path, json=long_chat()).headers.get("x-ctxfold-notice") == notice


@pytest.mark.parametrize("method", ["generateContent", "streamGenerateContent?alt=sse"])
def test_a_google_login_is_folded_inside_its_envelope(method):
    def model(asked):
        return Reply("Found.") if "end of file 0" in asked.last else Reply("", (Call(RECALL, {"ref": "2"}),))

    dialect = DIALECTS["gemini"]()
    history = [dialect.user("Read every file.")]
    for step in map(str, range(30)):
        history += [*dialect.reply("Next.", [(step, "cat")], "Hm.", {}), *dialect.results([(step, read_file(step))])]
    request = dialect.body("You read.", history)
    envelope = {"model": request.pop("model"), "project": "p", "request": request}
    with FakeProvider(model) as fake, proxy(fake.url, budget=2_500) as url:
        text = http.post(f"{url}/v1internal:{method}", json=envelope).text
    assert [(each.tokens <= 2_500, json.loads(each.raw)["project"]) for each in posts(fake)] == [(True, "p")] * 2
    reply = json.loads(text.strip().rpartition("data: ")[2])
    assert reply["traceId"] == "trace" and reply["response"]["candidates"][0]["content"]["parts"] == [
        {"text": "Found."}
    ]
    assert RECALL not in text
