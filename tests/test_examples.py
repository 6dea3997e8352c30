import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fake_provider import FakeProvider, Reply

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments, **environment):
    environment = os.environ | {"PYTHONUTF8": "1"} | environment
    done = subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("research_agent.py", ["#5 line", "discarded"]),
        ("coding_agent.py", ["Ready to start: ['plan']"]),
        ("support_chat_zh.py", ["顾客的要求还在上下文里： True", '"运单号": "SF1238820"', "删除之后剩下的消息： 0"]),
    ],
)
def test_an_example_folds_and_shows_its_point(name, expected):
    printed = run(name)
    assert all(text in printed for text in ["Folded now", *expected]), printed


def test_an_example_can_use_a_real_client():
    with FakeProvider(lambda asked: Reply("An answer from the server.")) as fake:
        printed = run("research_agent.py", "gpt-4o", OPENAI_BASE_URL=f"{fake.url}/v1", OPENAI_API_KEY="key")
    assert "An answer from the server." in printed
