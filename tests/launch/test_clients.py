"""Each client is pointed at the proxy, in front of the upstream that its own settings name."""

import json
import re
from pathlib import Path

import pytest

from ctxfold import CtxfoldError
from ctxfold.launch.addresses import Addresses
from ctxfold.launch.clients import point
from ctxfold.launch.command import Command

GATEWAY = "https://gateway.example/team"


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def pointed(*arguments, files=(), upstream=None, **environment):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        point(command := Command(list(arguments), environment, Addresses(1, upstream), tmp_path))
        return command

    return pointed


def reached(command, address, path="/x", **headers):
    return "".join(command.addresses.resolve(address.removeprefix("http://127.0.0.1:1") + path, headers))


def claude_settings(command):
    return json.loads(Path(command.arguments[command.arguments.index("--settings") + 1]).read_text())


def gateway_file(url=GATEWAY):
    return json.dumps({"env": {"ANTHROPIC_BASE_URL": url}})


def test_claude_code_keeps_its_features(launch):
    command = launch("claude", "-p", "Hi")
    assert command.arguments == ["claude", "-p", "Hi"] and command.environment["ENABLE_TOOL_SEARCH"] == "true"
    assert reached(command, command.environment["ANTHROPIC_BASE_URL"]) == "https://api.anthropic.com/x"


def test_the_users_own_settings_flag_is_kept(launch):
    given = json.dumps({"model": "opus", "env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    command = launch("npx", "-y", "@anthropic-ai/claude-code@latest", f"--settings={given}", "-p", "Hi")
    settings = claude_settings(command)
    assert settings["model"] == "opus" and reached(command, settings["env"]["ANTHROPIC_BASE_URL"]) == f"{GATEWAY}/x"
    assert command.arguments[3::2] == ["--settings", "-p"] and "127.0.0.1" not in "".join(command.arguments)


@pytest.mark.parametrize("text", [gateway_file(), "\ufeff" + gateway_file() + "\r\n"])
def test_its_settings_beat_the_environment(text, launch):
    command = launch("claude", files={".claude/settings.json": text}, ANTHROPIC_BASE_URL="https://other.example")
    environment = claude_settings(command)["env"]
    assert reached(command, environment["ANTHROPIC_BASE_URL"]) == f"{GATEWAY}/x"
    assert "ENABLE_TOOL_SEARCH" not in environment


def test_a_projects_gateway_gets_nothing_until_the_project_is_trusted(launch):
    files = {"work/.claude/settings.json": gateway_file()}
    with pytest.raises(CtxfoldError, match="Trust this folder"):
        launch("claude", files=files)
    trust = {".claude.json": json.dumps({"projects": {str(Path.cwd()): {"hasTrustDialogAccepted": True}}})}
    command = launch("claude", files=files | trust)
    assert reached(command, command.environment["ANTHROPIC_BASE_URL"]) == f"{GATEWAY}/x"


def test_broken_settings_are_named(launch):
    with pytest.raises(CtxfoldError, match=r"Cannot read .*config\.toml"):
        launch("codex", files={".codex/config.toml": "model ="})


def test_codex_by_its_login_or_its_own_provider(launch):
    config = f'[model_providers.team]\nbase_url = "{GATEWAY}"\n'
    overrides = "-c", "model_providers.near.base_url=http://localhost:9/v1"
    command = launch("codex", "exec", *overrides, "Hi", files={".codex/config.toml": config})
    bases = dict(re.findall(r'([\w.]+)="(.*?)"', " ".join(command.arguments)))
    assert command.arguments[-2:] == ["exec", "Hi"]
    assert reached(command, bases["model_providers.team.base_url"]) == f"{GATEWAY}/x"
    assert reached(command, bases["model_providers.near.base_url"]) == "http://localhost:9/v1/x"
    assert reached(command, bases["openai_base_url"]) == "https://api.openai.com/v1/x"
    assert "chatgpt.com" in reached(command, bases["openai_base_url"], **{"chatgpt-account-id": "a"})


def test_aider_keeps_its_env_file(launch):
    files = {"work/.aider.conf.yml": f"env-file: own.env\nopenai-api-base: '{GATEWAY}'\n", "work/own.env": "KEY=1"}
    command = launch("aider", files=files)
    variables = dict(line.split("=") for line in Path(command.arguments[2]).read_text().splitlines())
    assert variables["KEY"] == "1" and reached(command, variables["OPENAI_API_BASE"]) == f"{GATEWAY}/x"


@pytest.mark.parametrize("upstream", [GATEWAY, f"{GATEWAY}/", f"{GATEWAY}/v1"])
def test_an_upstream_serves_every_api_with_or_without_its_version(upstream, launch):
    command = launch("agent", upstream=upstream, no_proxy="intranet")
    assert reached(command, command.environment["OPENAI_BASE_URL"], "/responses") == f"{GATEWAY}/v1/responses"
    assert reached(command, command.environment["ANTHROPIC_BASE_URL"], "/v1/messages") == f"{GATEWAY}/v1/messages"
    assert command.environment["NO_PROXY"] == command.environment["no_proxy"] == "intranet,127.0.0.1"
