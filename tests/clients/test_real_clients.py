"""Real coding clients through `ctxfold run`, for more than two windows of history, and then without it.

`.ci/clients` installs them. CTXFOLD_CLIENTS names its folder; each client that is in there is tested.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients.real import CLIENTS
from tests.clients.sandbox import RECALL, RULE, SECOND, SECRET, SKILL, TASK, THIRD, TODO
from tests.replay.real import check_log
from tests.support.needs import missing

ROOT = Path(__file__).parents[2]
IN_FORCE = {
    "claude": (TASK, RULE, SKILL, TODO, "Plan mode"),
    "codex": (TASK, RULE, SKILL, TODO, "Approval policy is currently never"),
    "opencode": (TASK, RULE, SKILL, TODO, "Plan mode"),
    "pi": (TASK, RULE, SKILL),
}


def session(name, home, windows):
    folder = Path(os.environ.get("CTXFOLD_CLIENTS", "none"))
    path = os.pathsep.join(
        [*(str(folder / each) for each in ("node/bin", "node_modules/.bin", "aider/bin")), "/usr/bin"]
    )
    if not shutil.which(CLIENTS[name].start[0], path=path.rpartition(os.pathsep)[0]):
        reason = f"Install {name} with .ci/clients, and set CTXFOLD_CLIENTS."
        missing(reason) if name == "claude" else pytest.skip(reason)
    alone = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    clean = ["env", "-i", f"PATH={path}:/bin", f"HOME={home}"]
    command = [*alone, *clean, sys.executable, "-m", "tests.clients.sandbox", name, home, str(windows)]
    subprocess.run(command, cwd=ROOT, check=True, timeout=900)
    result = json.loads((home / "session.json").read_text())
    assert [part["errors"] for part in result["parts"] if part["status"]] == []
    assert not result["has_our_address"]
    if name not in ("qwen", "aider"):
        check_log(name.removesuffix("-login"), home)
    return result["parts"]


def last_of(part):
    """A side request has fewer tools, or none."""
    usual = len(next(each["tools"] for each in part["requests"] if each["tools"]))
    return [each["body"] for each in part["requests"] if len(each["tools"]) >= usual][-1]


@pytest.mark.parametrize("name", IN_FORCE)
def test_a_long_session_keeps_what_is_in_force_and_goes_on_without_ctxfold(name, tmp_path):
    long, resumed, alone = session(name, tmp_path, windows=2.2)
    requests = [each for part in (long, resumed, alone) for each in part["requests"]]
    assert {each["status"] for each in requests} == {200}
    assert "fold" in long["errors"].splitlines()[-1] and "unfolded" not in long["errors"] + resumed["errors"]
    assert [text for text in IN_FORCE[name] if text.lower() not in last_of(long).lower()] == []

    recalled = next(each["body"] for each in resumed["requests"] if SECRET in each["body"])
    assert [text for text in (*IN_FORCE[name], SECOND) if text.lower() not in recalled.lower()] == []

    assert RECALL not in alone["requests"][0]["tools"]
    assert all(text in alone["requests"][0]["body"] for text in (TASK, RULE, SECOND, THIRD))


@pytest.mark.parametrize("name", ["gemini", "gemini-login"])
def test_gemini_is_folded_under_either_login(name, tmp_path):
    """It cuts its own old results, so its history never nears the window."""
    long, resumed, _ = session(name, tmp_path, windows=0.14)
    assert "fold" in long["errors"].splitlines()[-1] and "unfolded" not in long["errors"]
    assert all(text in last_of(long) for text in (TASK, RULE, SKILL, TODO))
    assert "1 recall" in resumed["errors"]


def test_qwen_goes_on_without_ctxfold(tmp_path):
    """It clears its own old results, skills included, before ctxfold sees them again."""
    long, _, alone = session("qwen", tmp_path, windows=2.2)
    assert "fold" in long["errors"].splitlines()[-1] and "unfolded" not in long["errors"]
    assert all(text in body for text in (TASK, RULE) for body in (last_of(long), alone["requests"][0]["body"]))


def test_aider_reaches_its_own_gateway_through_the_proxy(tmp_path):
    first, resumed, _ = session("aider", tmp_path, windows=0)
    assert "(1 call" in first["errors"] and TASK in resumed["requests"][-1]["body"]
