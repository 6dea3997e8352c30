"""The proxy as an HTTP server."""

import json
import re
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from ctxfold import Context, CtxfoldError
from ctxfold.archive import open_archive
from ctxfold.conversation.fit import Fit
from ctxfold.relay import limits
from tests.relay.agents import AGENTS, APIS
from tests.relay.harness import Reader, chat, eventually, http, long_chat, posts, proxy, read_file, serve
from tests.support.fake_provider import Failure, FakeProvider, Reply
from tests.support.llama import free_port
from tests.support.runs import tool_loop

HELLO = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello."}]}
TRAILING = json.dumps(HELLO).encode() + b","
PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/gemini-2.5-pro:generateContent",
}


@pytest.fixture
def fake():
    with FakeProvider(pages={"/base/v1/files": {"data": []}}) as provider:
        yield provider


@pytest.fixture
def url(fake):
    with proxy(f"{fake.url}/base/", budget=2_000) as address:
        yield address


def test_other_paths_pass_through(fake, url):
    response = http.get(f"{url}/v1/files?after=a%2Fb", headers={"x-custom": "1", "x-ctxfold-owner": "ann"})
    assert (response.json(), response.headers["request-id"]) == ({"data": []}, "req_1")
    [asked] = fake.asked
    assert (asked.path, asked.headers["x-custom"]) == ("/base/v1/files?after=a%2Fb", "1")
    assert "x-ctxfold-owner" not in asked.headers
    assert http.delete(f"{url}/v1/nothing").status_code == 404


def test_headers_unknown_fields_and_odd_text_pass_through(fake, url):
    body = {**HELLO, "future": {"n": 10**30}, "user": "\ud800 \0 <|endoftext|> 你好"}
    assert chat(url, body, authorization="Bearer k", openai_beta="x=1").is_success
    [asked] = posts(fake)
    assert asked.body == body
    assert (asked.headers["authorization"], asked.headers["openai-beta"]) == ("Bearer k", "x=1")


def test_fields_that_do_not_change_keep_their_spelling(fake, url):
    fields = [b'"t\\u006fp_p" :\n1.0e0', b'"messages": [ {"role": "user", "content": "\\u4f60"} ]', b'"model":"gpt-4o"']
    tool = b'{"type": "function", "function": {"name": "r\\u0065ad"}}'
    content = b' {\r\n %s, "tools": [%s]\t}\n' % (b" , ".join(fields), tool)
    assert http.post(url + PATHS["chat"], content=content).is_success
    assert posts(fake)[0].raw.startswith(b'{%s,"tools":[%s,{' % (b",".join(fields), tool))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("status", [401, 429, 529])
def test_the_client_gets_the_upstreams_status(fake, url, status, stream):
    fake.model = lambda asked: Failure(status, "Not now.")
    response = chat(url, long_chat(stream=stream))
    assert (response.status_code, response.json()["error"]["message"]) == (status, "Not now.")
    assert len(posts(fake)) == 1


def test_a_stream_without_recalls_arrives_byte_for_byte(fake, url):
    sent = []
    fake.pace = lambda asked, frame: sent.append(frame)
    assert chat(url, long_chat(stream=True)).content == b"".join(sent)


def test_text_arrives_before_the_reply_ends_and_hanging_up_cancels_it(fake, url):
    has_left = threading.Event()
    fake.model = lambda asked: Reply("First words " + "second words" * 500)
    fake.pace = lambda asked, frame: b"second" in frame and has_left.wait(30) and time.sleep(0.01)
    with http.stream("POST", url + PATHS["chat"], json=long_chat(stream=True)) as response:
        assert any("First words" in line for line in response.iter_lines())
    has_left.set()
    eventually(lambda: posts(fake)[0].hung_up)


def test_hanging_up_before_the_status_cancels_the_call(fake, url):
    has_left = threading.Event()
    fake.model = lambda asked: has_left.wait(30) and Reply("Late.")
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as client:
        body = json.dumps(HELLO).encode()
        client.sendall(
            b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        eventually(lambda: posts(fake))
    eventually(lambda: 'status="499"} 1' in http.get(f"{url}/metrics").text)
    has_left.set()


def test_two_hundred_streams_are_open_at_once_while_a_fold_waits(fake):
    all_open, folding, may_fold = threading.Barrier(200), threading.Event(), threading.Event()
    fake.pace = lambda asked, frame: b"Done" in frame and all_open.wait(100)

    def summarizer(prompt):
        folding.set()
        may_fold.wait(100)
        return ""

    with proxy(fake.url, budget=4_000, summarizer=summarizer) as url, ThreadPoolExecutor(201) as pool:
        slow = pool.submit(chat, url, long_chat(60))
        assert folding.wait(30)
        streams = list(pool.map(lambda n: chat(url, {**HELLO, "user": str(n), "stream": True}).text, range(200)))
        assert not slow.done()
        may_fold.set()
        assert slow.result().headers["x-ctxfold-folds"] == "1"
    assert all(text.endswith("[DONE]\n\n") for text in streams)


def test_an_upstream_that_breaks_off_breaks_the_stream(fake, url):
    def pace(asked, frame):
        if b"[DONE]" in frame:
            raise ConnectionError

    fake.pace = pace
    with pytest.raises(httpx2.RemoteProtocolError):
        chat(url, long_chat(stream=True))


@pytest.mark.parametrize("path", [PATHS["chat"], "/v1/files"])
def test_an_unreachable_upstream_is_a_502(path):
    with proxy(f"http://127.0.0.1:{free_port()}", budget=2_000) as url:
        response = http.post(url + path, json=HELLO)
    assert (response.status_code, "ConnectError" in response.json()["error"]["message"]) == (502, True)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_an_overflow_is_retried_tighter_and_remembered(api, stream):
    with FakeProvider(Reader(24), window=3_000) as fake, proxy(fake.url, budget=50_000) as url:
        agent = AGENTS[api](AGENTS[api].connect(url), read_file, stream)
        assert sum(len(agent.step()) for _ in range(25)) == 24
    assert 1 <= sum(asked.status == 400 for asked in posts(fake)) <= 3
    assert fake.problems == []


def test_retries_are_bounded(fake, url):
    fake.model = lambda asked: Failure(400, "Your input exceeds the context window.")
    assert "exceeds the context window" in chat(url, long_chat()).text
    assert 1 < len(posts(fake)) <= 4


@pytest.mark.parametrize("strict", [False, True])
def test_a_budget_that_cannot_be_met(fake, strict):
    body = long_chat(5)
    body["messages"].insert(0, {"role": "system", "content": "Be very careful. " * 300})
    with proxy(fake.url, budget=1_000, strict=strict) as url:
        response = chat(url, body)
    if strict:
        assert (response.status_code, posts(fake)) == (400, [])
        assert "the budget is 1,000" in response.json()["error"]["message"]
    else:
        assert (response.status_code, response.headers["x-ctxfold-notice"]) == (200, "over-budget")
        assert len(posts(fake)[0].messages) < len(body["messages"])


@pytest.mark.parametrize("strict", [False, True])
def test_a_slow_store(fake, tmp_path, strict):
    with proxy(fake.url, budget=2_000, store=tmp_path / "a.db", strict=strict, patience=1) as url:
        eventually(lambda: "x-ctxfold-tokens" in chat(url, long_chat(20)).headers)
        with closing(sqlite3.connect(tmp_path / "a.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            response = chat(url, long_chat(60))
    assert (response.status_code, response.headers["x-ctxfold-notice"]) == (
        (503, "refused") if strict else (200, "too-slow")
    )
    assert (posts(fake)[-1].body == long_chat(60)) != strict


@pytest.mark.parametrize(
    "content", [b"", b"{not json", b"[]", b"\xff\xfe\xfd", b'{"messages": [{"role": 7}]}', b"{}", TRAILING]
)
def test_what_cannot_be_parsed_goes_upstream_unchanged(fake, url, caplog, content):
    response = http.post(url + PATHS["chat"], content=content)
    assert (posts(fake)[0].raw, response.status_code) == (content, 400)
    assert response.headers["x-ctxfold-notice"] == "not-understood"
    eventually(lambda: "not-understood" in caplog.text)


@pytest.mark.parametrize("api", APIS)
def test_bodies_past_a_limit_are_refused_in_the_providers_shape(fake, url, monkeypatch, api):
    monkeypatch.setattr(limits, "MAX_BYTES", 300_000)
    deep = [b'{"a":' * depth + b"1" + b"}" * depth for depth in (201, 40_000)]
    for content, status in [(deep[0], 400), (deep[1], 400), (b" " * 300_001, 413), (iter([b" " * 300_001]), 413)]:
        response = http.post(url + PATHS[api], content=content)
        assert (response.status_code, response.json()["error"]["message"][:8]) == (status, "ctxfold:")
        assert (response.json().get("type") == "error") == (api == "anthropic")
        assert ("status" in response.json()["error"]) == (api == "gemini")
    assert fake.asked == []


def test_an_unknown_model_without_a_budget_is_an_error_that_says_so(fake):
    with proxy(fake.url) as url:
        response = chat(url, {**HELLO, "model": "home-made"})
    assert (response.status_code, "window" in response.text) == (400, True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.test"}, 403),
        ({"host": "127.0.0.1.rebound.test"}, 403),
        ({"origin": "https://page.test"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "[::1]:80", "origin": "http://localhost:3000"}, 200),
    ],
)
def test_web_pages_cannot_use_a_loopback_proxy(url, headers, status):
    assert chat(url, HELLO, **headers).status_code == status
    assert http.get(f"{url}/ctxfold/owner", headers=headers).status_code == status


@pytest.mark.parametrize("target", [b"/../outside", b"outside"])
def test_a_path_cannot_leave_the_upstreams_prefix(fake, url, target):
    assert http.get(url, extensions={"target": target}).status_code == 400
    assert fake.asked == []


@pytest.mark.parametrize("trust_owner", [False, True])
def test_an_owner_is_exported_and_forgotten_alone(fake, trust_owner):
    def stored(key, name):
        return len(http.get(f"{url}/ctxfold/owner", headers=who(key, name)).json()["conversations"])

    def who(key, name):
        return {"authorization": f"Bearer {key}", "x-ctxfold-owner": name}

    with proxy(fake.url, budget=2_000, options={"trust_owner": trust_owner}) as url:
        for name in ("ann", "bob"):
            chat(url, long_chat(), **who("old", name))
        assert (stored("old", "ann"), stored("old", "cyd"), stored("new", "ann")) == (1, 0, trust_owner)
        assert http.delete(f"{url}/ctxfold/owner", headers=who("old", "ann")).status_code == 204
        assert (stored("old", "ann"), stored("old", "bob")) == (0, 1)


@pytest.mark.parametrize("headers", [{}, {"authorization": "Bearer shared"}, {"x-ctxfold-owner": ""}])
def test_export_and_erasure_need_a_named_owner(fake, tmp_path, headers):
    with proxy(fake.url, budget=2_000, store=tmp_path / "a.db") as url:
        chat(url, long_chat(), **headers)
        for answer in (http.request(method, f"{url}/ctxfold/owner", headers=headers) for method in ("GET", "DELETE")):
            assert answer.status_code == 400 and "X-Ctxfold-Owner" in answer.text and "secret" not in answer.text
    assert len(open_archive(tmp_path / "a.db").heads()) == 1


@pytest.mark.parametrize("trust_owner", [False, True])
def test_retention_erases_what_the_proxy_stored_and_nothing_else(fake, tmp_path, trust_owner):
    store, options = tmp_path / "a.db", {"trust_owner": trust_owner}
    with Context("gpt-4o", 2_000, store=store, owner="ann") as program:
        program.fit(tool_loop(30))
        program.open(conversation="trip").pin("Never book first class.")
        kept = program.archive.export("ann")
    with proxy(fake.url, budget=2_000, store=store, options=options) as url:
        chat(url, long_chat(), x_ctxfold_owner="ann")
    assert b"secret of" in store.read_bytes()
    with proxy(fake.url, store=store, options=options | {"retention_days": 1e-9}):
        eventually(lambda: not any(b"secret of" in file.read_bytes() for file in tmp_path.iterdir()))
    assert open_archive(store).export("ann") == kept and len(open_archive(store).heads()) == 1


def test_a_request_that_the_upstream_may_have_read_is_not_sent_again(fake, url):
    def hang_up(asked):
        raise ConnectionResetError

    chat(url, HELLO)
    fake.model = hang_up
    assert chat(url, HELLO).status_code == 502 and len(posts(fake)) == 2


def test_metrics_add_up(fake, url):
    for steps in (30, 31, 32):
        chat(url, long_chat(steps))
    eventually(lambda: 'status="200"} 3' in http.get(f"{url}/metrics").text)
    lines = re.findall(r'^ctxfold_(\w+)_total\{api="chat"\} (\S+)$', http.get(f"{url}/metrics").text, re.MULTILINE)
    totals = {name: float(value) for name, value in lines}
    assert totals["input_tokens"] == sum(asked.tokens for asked in posts(fake))
    assert totals["cache_read_tokens"] == sum(asked.cached for asked in posts(fake)) > 0
    assert totals["history_tokens"] > 2 * totals["view_tokens"] and totals["folds"] >= 1
    assert totals["unfolded_cost_dollars"] > totals["cost_dollars"] > 0
    assert http.get(f"{url}/healthz").is_success and http.get(f"{url}/readyz").is_success


@pytest.mark.parametrize("upstream", ["api.openai.com", "ftp://localhost", "http://localhost?key=1", "http://"])
def test_a_bad_upstream_is_named(upstream):
    with pytest.raises(CtxfoldError, match="origin or a prefix"), proxy(upstream):
        pass


def test_the_command_logs_one_line_a_request_keeps_no_key_and_ends_gracefully(fake, tmp_path):
    key = "sk-a-secret-key"
    with (
        (tmp_path / "log").open("w") as log,
        serve(fake.url, "--budget", 2000, "--store", tmp_path / "a.db", stderr=log) as (url, process),
    ):
        http.post(f"{url}{PATHS['chat']}?key={key}", json=long_chat(), headers={"authorization": f"Bearer {key}"})
        http.get(f"{url}/%1b%5b31m%0a?key={key}")
        fake.pace = lambda asked, frame: b"Done" in frame and (process.terminate() or time.sleep(0.5))
        assert chat(url, long_chat(stream=True)).text.endswith("[DONE]\n\n")
        process.wait(30)
    lines = (tmp_path / "log").read_text().splitlines()
    assert len(lines) == 4 and "folds=1" in lines[1] and "\x1b" not in lines[2]
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_side_request_that_fits_its_model_passes_whole():
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": read_file("1") * 30}]}
    with FakeProvider() as fake, proxy(fake.url, budget=2_000) as url:
        assert chat(url, body).headers["x-ctxfold-notice"] == "side-request" and posts(fake)[-1].body == body


@pytest.mark.parametrize("is_same_history", [True, False])
def test_a_session_keeps_its_view_under_a_new_token_if_it_shows_its_history(is_same_history):
    session, later = {"x_claude_code_session_id": "11111111-2222-4333-8444-555555555555"}, long_chat(31)
    later["messages"][8]["content"] += "" if is_same_history else "!"
    with FakeProvider() as fake, proxy(fake.url, budget=4_000) as url:
        chat(url, long_chat(30), authorization="Bearer one", **session)
        reply = chat(url, later, authorization="Bearer two", **session)
        assert ("x-ctxfold-folds" not in reply.headers) == is_same_history


def test_the_unfolded_cost_stops_at_the_window():
    with FakeProvider() as fake, proxy(fake.url, budget=2_000, window=3_000) as url:
        chat(url, long_chat(100))
        eventually(lambda: "unfolded_cost_dollars_total{" in http.get(f"{url}/metrics").text)
        [line] = [each for each in http.get(f"{url}/metrics").text.splitlines() if each.startswith("ctxfold_unfolded")]
    assert 0 < float(line.split()[-1]) < 3_000 * 2.5 / 1e6


@pytest.mark.parametrize("fields", [{}, {"stream": True, "stream_options": {"include_usage": True}}])
def test_a_reply_does_not_wait_for_its_usage_to_be_stored(tmp_path, fields):
    store = tmp_path / "a.db"
    Context("gpt-4o", 2_000, store=store).fit_request(long_chat())  # creates it
    with closing(sqlite3.connect(store, isolation_level=None)) as other, FakeProvider() as fake:

        def stored():
            return other.execute("SELECT count(*) FROM ctxfold_records").fetchone()

        before = stored()
        with proxy(fake.url, budget=2_000, store=store, patience=120) as url:
            other.execute("BEGIN IMMEDIATE")
            assert chat(url, long_chat(2, **fields)).is_success
            other.execute("ROLLBACK")
            eventually(lambda: stored() > before)


def test_an_offer_of_http_2_costs_no_body(fake, tmp_path):
    """Java's client makes one with every plain request."""
    with serve(fake.url, "--store", tmp_path / "a.db") as (url, _):
        assert chat(url, HELLO, connection="Upgrade", upgrade="h2c").is_success and posts(fake)[-1].body == HELLO


def test_a_reply_does_not_wait_for_the_reading_ahead(url, monkeypatch):
    has_reply, read = threading.Event(), []
    monkeypatch.setattr(Fit, "read_ahead", lambda fit: read.append((has_reply.wait(30), fit.length)))
    body = long_chat()
    assert chat(url, body).is_success
    has_reply.set()
    eventually(lambda: (True, len(body["messages"])) in read)
