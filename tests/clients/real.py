"""The real coding clients: how each is set up with a dummy key, given a prompt, and resumed."""

import json
from collections.abc import Callable
from typing import NamedTuple

CLAUDE, GPT, GEMINI, QWEN = "claude-haiku-4-5", "gpt-5.5", "gemini-2.5-pro", "qwen3-coder-plus"
KEY = "dummy-key"
QUIET = {
    "DO_NOT_TRACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "PI_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class Client(NamedTuple):
    files: Callable[[str], dict]  # in the home folder, for a gateway at this URL
    environment: Callable[[str], dict]
    start: list  # each is followed by the prompt
    resume: list
    window: int  # as the client sees it


def _claude(*options):
    return ["claude", "--model", CLAUDE, "--permission-mode", "plan", "--allowedTools=Bash,Skill", *options, "-p"]


def _codex(*options):
    return ["codex", "exec", *options, "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]


def _codex_config(url):
    quiet = "check_for_update_on_startup = false\n[analytics]\nenabled = false\n[tools.update_plan]\nenabled = true\n"
    return f'model = "{GPT}"\nopenai_base_url = "{url}/v1"\n{quiet}'


def _gemini_settings(login):
    settings = {
        "security": {"auth": {"selectedType": login}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    return {".gemini/settings.json": json.dumps(settings)}


def _qwen_settings(url):
    model = {
        "id": QWEN,
        "baseUrl": f"{url}/v1",
        "envKey": "PLAN_KEY",
        "generationConfig": {"contextWindowSize": 128_000},
    }
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": QWEN},
        "modelProviders": {"openai": [model]},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    return {".qwen/settings.json": json.dumps(settings)}


def _opencode_config(url):
    config = {"model": f"anthropic/{CLAUDE}", "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}
    return {".config/opencode/opencode.json": json.dumps({"$schema": "https://opencode.ai/config.json", **config})}


_GEMINI = ["gemini", "--skip-trust", "--yolo", "-m", GEMINI]
_AIDER = ["aider", "--model", "openai/gpt-4o", "--yes-always", "--no-git", "--no-check-update", "--no-analytics"]

CLIENTS = {
    "claude": Client(
        lambda url: {".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": url}})},
        lambda url: {"ANTHROPIC_API_KEY": KEY},
        _claude(),
        _claude("--continue"),
        200_000,
    ),
    "codex": Client(
        lambda url: {".codex/config.toml": _codex_config(url)},
        lambda url: {"CODEX_API_KEY": KEY},
        _codex(),
        _codex("resume", "--last"),
        272_000,
    ),
    "opencode": Client(
        _opencode_config,
        lambda url: {"ANTHROPIC_API_KEY": KEY},
        ["opencode", "run", "--auto", "--agent", "plan"],
        ["opencode", "run", "--auto", "--agent", "plan", "--continue"],
        200_000,
    ),
    "gemini": Client(
        lambda url: _gemini_settings("gemini-api-key"),
        lambda url: {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url},
        [*_GEMINI, "-p"],
        [*_GEMINI, "--resume", "latest", "-p"],
        1_048_576,
    ),
    "gemini-login": Client(
        lambda url: _gemini_settings("oauth-personal"),
        lambda url: {"GOOGLE_GENAI_USE_GCA": "true", "GOOGLE_CLOUD_ACCESS_TOKEN": KEY, "CODE_ASSIST_ENDPOINT": url},
        [*_GEMINI, "-p"],
        [*_GEMINI, "--resume", "latest", "-p"],
        1_048_576,
    ),
    "qwen": Client(
        _qwen_settings, lambda url: {"PLAN_KEY": KEY}, ["qwen", "--yolo"], ["qwen", "--yolo", "--continue"], 128_000
    ),
    "pi": Client(
        lambda url: {".pi/agent/models.json": json.dumps({"providers": {"anthropic": {"baseUrl": url}}})},
        lambda url: {"ANTHROPIC_API_KEY": KEY},
        ["pi", "--model", f"anthropic/{CLAUDE}", "-p"],
        ["pi", "--model", f"anthropic/{CLAUDE}", "--continue", "-p"],
        200_000,
    ),
    "aider": Client(
        lambda url: {".env": f"OPENAI_API_BASE={url}/v1\n"},
        lambda url: {"OPENAI_API_KEY": KEY},
        [*_AIDER, "--message"],
        [*_AIDER, "--restore-chat-history", "--message"],
        128_000,
    ),
}
