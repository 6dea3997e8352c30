"""`ctxfold run` and `stats`, as programs, around a small command of our own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.relay.harness import RECALL, http, long_chat, posts
from tests.support.fake_provider import Failure, FakeProvider, Reply
from tests.support.llama import free_port

CTXFOLD = [sys.executable, "-m", "ctxfold"]
# It sends each longer history in turn.
AGENT = """
import json, os, sys, urllib.request
body = json.load(open(sys.argv[1]))
for end in range(1, len(body["messages"]) + 1, 2):
    data = json.dumps(body | {"messages": body["messages"][:end]}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", data).read()
"""
WAITER = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job starts with it ignored
print(os.environ["OPENAI_BASE_URL"], flush=True)
sys.stdin.read()
"""


def ctxfold(*arguments, **options):
    done = subprocess.run([*CTXFOLD, *map(str, arguments)], capture_output=True, text=True, timeout=100, **options)
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture
def fake():
    with FakeProvider() as fake:
        yield fake


@pytest.fixture
def agent(tmp_path):
    def command(steps=60, **fields):
        (tmp_path / "body.json").write_text(json.dumps(long_chat(steps, **fields)))
        return "--", sys.executable, "-c", AGENT, tmp_path / "body.json"

    return command


def waiting(*options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*CTXFOLD, "run", *options, "--", sys.executable, "-c", WAITER]
    return subprocess.Popen(command, text=True, start_new_session=True, **pipes)


def total():
    return json.loads(ctxfold("stats", "--json").stdout)["total"]


def test_the_estimates_agree_with_the_bill_of_the_other_way(fake, agent):
    """gpt-5 has cheap cache reads, so an estimate that ignored the cache would be far out."""
    shadow = ctxfold("run", "--upstream", fake.url, "--budget", 4_000, "--shadow", *agent(model="gpt-5"))
    assert posts(fake)[-1].raw == json.dumps(long_chat(60, model="gpt-5")).encode()
    assert "would have been about" in shadow.stderr
    unfolded = total()

    ctxfold("archive", "forget", "--owner", "run")
    with FakeProvider() as second:
        real = ctxfold("run", "--upstream", second.url, "--budget", 4_000, *agent(model="gpt-5"))
    folded = total()
    assert max(each.tokens for each in posts(second)) <= 4_000 and RECALL in posts(second)[0].tools
    assert folded["input_tokens"] == sum(each.tokens for each in posts(second))
    assert folded["cost_without"] == pytest.approx(unfolded["cost"], rel=0.15)
    assert unfolded["cost_with"] == pytest.approx(folded["cost"], rel=0.2)
    missed = sum(folded[f"missed_{cause}"] for cause in ("new", "fold", "expiry", "other"))
    assert missed == folded["input_tokens"] - folded["cached_tokens"] and folded["missed_fold"]
    assert real.stderr == ctxfold("stats", "--line").stdout.replace("\n", ".\n")


def test_the_command_keeps_its_streams_its_options_and_its_status():
    script = "import sys; print(sys.stdin.read(), sys.argv[1:]); sys.exit(7)"
    done = ctxfold("run", sys.executable, "-c", script, "--budget", "-h", input="typed")
    assert (done.returncode, done.stdout) == (7, "typed ['--budget', '-h']\n")
    assert "no model request came through" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_is_passed_on(number):
    with waiting() as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == -number


def test_only_its_own_address_is_served(fake):
    with waiting("--upstream", fake.url) as process:
        address = process.stdout.readline().strip()
        root, secret, _ = address.rsplit("/", 2)
        others = [f"{root}/v1", f"{root}/{'0' * 32}/0", f"{root}/{secret}/{fake.url.replace('/', '%2F')}"]
        assert [http.post(f"{each}/chat/completions", json=long_chat(1)).status_code for each in others] == [403] * 3
        assert http.get(f"{root}/ctxfold/owner").status_code == 403 and fake.asked == []
        assert http.post(f"{address}/chat/completions", json=long_chat(1)).status_code == 200


def test_another_user_is_refused_even_with_the_address(fake):
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("It takes root on Linux to act as another user.")
    with waiting("--upstream", fake.url) as process:
        _, _, host, path = process.stdout.readline().strip().split("/", 3)
        request = f"GET /{path}/models HTTP/1.0\\r\\nX-Forwarded-For: 10.0.0.1\\r\\n\\r\\n"
        script = f"exec 3<>/dev/tcp/{host.replace(':', '/')}; printf '{request}' >&3; head -1 <&3"
        answers = [subprocess.check_output(["bash", "-c", script], user=user, cwd="/") for user in (65534, 0)]
    assert [answer.split()[1] for answer in answers] == [b"403", b"404"]


def test_bad_input_gets_one_line_and_starts_nothing(tmp_path):
    (tmp_path / "file").touch()
    marker = "--", "touch", tmp_path / "started"
    for arguments, cause in [
        (["--", "no-such-agent"], "no command"),
        (["--upstream", f"http://127.0.0.1:{free_port()}", *marker], "Cannot reach"),
        (["--upstream", "api.anthropic.com", *marker], "takes a URL"),
        (["--store", tmp_path / "file" / "store.db", *marker], "store"),
    ]:
        done = ctxfold("run", *arguments)
        assert done.returncode and done.stderr.count("\n") == 1 and cause in done.stderr
    assert not (tmp_path / "started").exists()


def test_a_request_that_cannot_be_fitted_goes_out_as_it_came_and_is_counted(fake, agent):
    done = ctxfold("run", "--upstream", fake.url, "--budget", 0.5, *agent(2, model="house-model"))
    assert done.returncode == 0 and "3 unfolded" in done.stderr and "window" in done.stderr
    assert posts(fake)[-1].body == long_chat(2, model="house-model")
    assert "3 requests went out unfolded" in ctxfold("stats").stdout


def test_a_view_that_the_provider_refuses_is_replaced_by_the_request(agent):
    with FakeProvider(lambda asked: Failure(400, "No.") if "are folded" in asked.text else Reply("Fine.")) as fake:
        assert ctxfold("run", "--upstream", fake.url, "--budget", 2_000, *agent(12)).returncode == 0
    assert posts(fake)[-1].body == long_chat(12) and total()["notices"]["view-refused"] and not total()["failed"]


def test_a_budget_that_cannot_be_met_is_not_taken_for_a_saving(fake, agent):
    assert "over budget" in ctxfold("run", "--upstream", fake.url, "--budget", 80, *agent(3)).stderr
    assert "Raise it" in ctxfold("stats").stdout


def test_a_title_stays_text(fake, agent, tmp_path):
    command, body = agent(0), long_chat(0)
    body["messages"][0]["content"] = "修复\x1b[2J 导出"
    Path(command[-1]).write_text(json.dumps(body))
    ctxfold("run", "--upstream", fake.url, *command)
    assert "修复\\u001b[2J 导出" in ctxfold("stats", "--session", "导出").stdout
    assert "No session has" in ctxfold("stats", "--session", "other").stderr
