"""The real LiteLLM proxy, in a process of its own, set up as the manual says."""

import hashlib
import json
import os
import sys

import httpx2
from openai import OpenAI

from ctxfold import Context, count_tokens
from tests.integrations.frameworks import need, read
from tests.integrations.litellm_agents import BUDGET, OFFLINE, TOOLS, audit, reader, talk
from tests.support.fake_provider import FakeProvider
from tests.support.llama import free_port, running

PLUGIN = f"""
import json
from ctxfold.integrations.litellm import CtxfoldCallback
from litellm.proxy._types import UserAPIKeyAuth

def note(fit):
    with open("fits", "a") as file:
        print(json.dumps([fit.scope.owner, fit.report.folded]), file=file)

callback = CtxfoldCallback(budget={BUDGET}, store="store.db", on_fit=note)

async def login(request, api_key):  # in place of the keys in LiteLLM's database
    return UserAPIKeyAuth(api_key=api_key)
"""


def configure(folder, url):
    models = {"gpt": ("openai/gpt-4o", f"{url}/v1"), "claude": ("anthropic/claude-sonnet-4-6", url)}
    config = {
        "model_list": [
            {"model_name": name, "litellm_params": {"model": model, "api_base": base, "api_key": "k"}}
            for name, (model, base) in models.items()
        ],
        "litellm_settings": {"callbacks": ["folding.callback"]},
        "general_settings": {"custom_auth": "folding.login", "master_key": f"sk-{os.urandom(16).hex()}"},
    }
    (folder / "folding.py").write_text(PLUGIN)
    (folder / "config.yaml").write_text(json.dumps(config))


def digest(key):
    return hashlib.sha256(key.encode()).hexdigest()


def test_every_api_is_folded_and_every_key_and_user_is_kept_apart(tmp_path):
    need("litellm", "fastapi")
    port = free_port()
    origin, ann, bob = f"http://127.0.0.1:{port}", digest("sk-ann"), digest("sk-bob")
    command = [sys.executable, "-m", "uvicorn", "litellm.proxy.proxy_server:app", "--port", str(port)]
    environment = os.environ | OFFLINE | {"CONFIG_FILE_PATH": str(tmp_path / "config.yaml")}

    def post(key, path="chat/completions", **body):
        """Returns the request's owner, and whether that took a fold of its own."""
        headers = {"authorization": f"Bearer {key}"}
        httpx2.post(f"{origin}/v1/{path}", json=body, headers=headers, trust_env=False, timeout=60).raise_for_status()
        assert count_tokens(fake.asked[-1].body) <= BUDGET
        return tuple(json.loads((tmp_path / "fits").read_text().splitlines()[-1]))

    with FakeProvider(reader) as fake:
        configure(tmp_path, fake.url)
        with running(command, port, "/health/liveliness", cwd=tmp_path, env=environment):
            chat = OpenAI(base_url=f"{origin}/v1", api_key="sk-ann", max_retries=0).chat.completions
            audit(lambda history: chat.create(model="claude", messages=history, tools=TOOLS).choices[0].message)
            assert "are folded" in fake.asked[-1].text

            same = {"model": "gpt", "messages": talk()}
            assert post("sk-ann", **same) == (ann, True)
            view = fake.asked[-1].messages
            assert post("sk-ann", **same, stream=True) == (ann, False)
            assert post("sk-ann", **same, user="eve") == (f"{ann}/eve", True)

            # Bob has Ann's view, and names her wherever he can.
            claim = {"user_api_key": ann, "user_api_key_hash": ann, "user_api_key_auth": {"api_key": ann}}
            stolen = {"model": "gpt", "messages": [*view, *talk(book="beta")[1:]]}
            assert post("sk-bob", **stolen, metadata=claim, litellm_metadata=claim)[0] == bob
            assert post("sk-bob", **same) == (bob, True)

            assert post("sk-bob", "responses", model="gpt", input=talk(), stream=True) == (bob, True)
            for model in "claude", "gpt":
                body = {"model": model, "messages": talk(), "max_tokens": 99, "stream": model == "claude"}
                assert post("sk-bob", "messages", **body) == (bob, True)
    assert not fake.problems

    with Context(store=tmp_path / "store.db") as context:
        stored = {
            owner: [str(context.archive.history(head)) for head in context.archive.heads(owner)] for owner in (ann, bob)
        }
    assert not any("beta" in history for history in stored[ann])
    [from_the_view] = [history for history in stored[bob] if "beta" in history]
    assert repr(read("alpha", 2)) not in from_the_view
