"""How each client is pointed at the proxy, for one run, in front of whatever upstream it would have used."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path

from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import field_at
from ctxfold.launch.addresses import CODEX_LOGIN, OPENAI
from ctxfold.launch.command import Command, parsed, settings_in, text_of
from ctxfold.messages import Json

ANTHROPIC, GEMINI = "https://api.anthropic.com", "https://generativelanguage.googleapis.com"
CODE_ASSIST = "https://cloudcode-pa.googleapis.com"

_HERE = Path(__file__).parent
_RUNNERS = ("npx", "bunx", "pnpx", "uvx")
_PACKAGES = {
    "claude-code": "claude",
    "opencode-ai": "opencode",
    "gemini-cli": "gemini",
    "qwen-code": "qwen",
    "pi-coding-agent": "pi",
    "aider-chat": "aider",
}
# Claude Code turns these off for any URL but Anthropic's own.
_CLAUDE_FEATURES = {"ENABLE_TOOL_SEARCH": "true", "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1"}
_CLAUDE_WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
_AIDER_BASES = {
    "OPENAI_API_BASE": (OPENAI, "/v1"),
    "ANTHROPIC_API_BASE": (ANTHROPIC, ""),
    "GEMINI_API_BASE": (f"{GEMINI}/v1beta", "/v1beta"),
    "DEEPSEEK_API_BASE": ("https://api.deepseek.com/beta", "/v1"),
    "OPENROUTER_API_BASE": ("https://openrouter.ai/api/v1", "/v1"),
}


def point(command: Command) -> str:
    """Change the command so that its model requests go through the proxy. Returns its name."""
    name = Path(command.arguments[0]).stem
    named = [at for at, argument in enumerate(command.arguments) if at and not argument.startswith("-")]
    if name in _RUNNERS and named:
        name, command.start = command.arguments[named[0]].rpartition("/")[2].partition("@")[0], named[0] + 1
    name = _PACKAGES.get(name, name)
    CLIENTS.get(name, _any_other)(command)

    # A company's HTTP proxy cannot reach this machine's loopback.
    environment = command.environment
    for variable, other in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
        if (hosts := environment.get(variable) or environment.get(other, "")) != "*":
            environment[variable] = ",".join(dict.fromkeys([*filter(None, hosts.split(",")), "127.0.0.1"]))
    return name


def _any_other(command: Command) -> None:
    environment = command.environment
    for usual, older in (("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE")):
        given = environment.get(usual) or environment.get(older)
        base, version = (given or OPENAI, "/v1") if usual.startswith("OPENAI") else (given or ANTHROPIC, "")
        command.route(usual, base, version)
        command.route(older, base, version)
    command.route("GOOGLE_GEMINI_BASE_URL", GEMINI)


def _claude(command: Command) -> None:
    """Its settings files beat the environment, and --settings beats those."""
    given = (command.values("--settings") or ["{}"])[-1]
    settings = parsed(given, "--settings") if given.lstrip().startswith("{") else settings_in(Path(given))
    layers = [*_claude_files(command), settings]
    in_files = {
        name: value for each in layers if isinstance(each.get("env"), dict) for name, value in each["env"].items()
    }
    theirs = command.environment | in_files

    gateway = str(theirs.get("ANTHROPIC_BASE_URL") or ANTHROPIC)
    is_direct = gateway.rstrip("/") == ANTHROPIC and not command.addresses.upstream
    ours = {name: value for name, value in _CLAUDE_FEATURES.items() if is_direct and name not in theirs}
    ours |= {"ANTHROPIC_BASE_URL": command.addresses.of(gateway), "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"}
    # Behind a custom URL it compacts only once a request is refused, unless it has a window. It lowers this to fit.
    if (
        _CLAUDE_WINDOW not in theirs
        and not command.values("--autocompact")
        and not any(each.get("autoCompactWindow") for each in layers)
    ):
        ours[_CLAUDE_WINDOW] = "1000000"
    command.environment |= ours
    if not in_files.keys().isdisjoint(ours):
        command.take("--settings")
        settings["env"] = (settings.get("env") or {}) | ours
        command.prepend("--settings", command.write("settings.json", json.dumps(settings)))


def _claude_files(command: Command) -> list[Json]:
    sources = (command.values("--setting-sources") or ["user,project,local"])[-1].split(",")
    home, here = command.home("CLAUDE_CONFIG_DIR", ".claude"), Path.cwd() / ".claude"
    paths = {"user": home / "settings.json", "project": here / "settings.json", "local": here / "settings.local.json"}
    files = {path: settings_in(path) for source, path in paths.items() if source in sources}
    for path, settings in files.items():
        # Claude Code sends nothing to a project's gateway until the user trusts the project, and neither may we.
        is_in_doubt = path.parent != home and field_at(settings, "env", "ANTHROPIC_BASE_URL")
        if is_in_doubt and not command.addresses.upstream and not _claude_trusts_this_folder(command):
            raise CtxfoldError(f"{path} names a gateway. Trust this folder in Claude Code first, or give --upstream.")
    return list(files.values())


def _claude_trusts_this_folder(command: Command) -> bool:
    state, here = settings_in(command.home("CLAUDE_CONFIG_DIR", "") / ".claude.json"), Path.cwd()
    return any(field_at(state, "projects", str(each), "hasTrustDialogAccepted") for each in (here, *here.parents))


def _codex(command: Command) -> None:
    """Each provider keeps its id, by which Codex lists threads."""
    home, overrides = command.home("CODEX_HOME", ".codex"), command.take("-c", "--config")
    names = [] if "--ignore-user-config" in command.arguments else ["config.toml"]
    names += [f"{profile}.config.toml" for profile in command.values("-p", "--profile")]
    files = [settings_in(path) for path in [Path("/etc/codex/config.toml"), *(home / name for name in names)]]
    bases = {"openai_base_url": CODEX_LOGIN}
    for layer in [*files, *map(_codex_override, overrides)]:
        providers = layer["model_providers"] if isinstance(layer.get("model_providers"), dict) else {}
        paths = [("openai_base_url",), *(("model_providers", id, "base_url") for id in providers if "." not in id)]
        bases |= {".".join(path): base for path in paths if isinstance(base := field_at(layer, *path), str) and base}
    overrides += [f'{key}="{command.addresses.of(base, "/v1")}"' for key, base in bases.items()]
    command.prepend(*(word for override in overrides for word in ("-c", override)))


def _codex_override(text: str) -> Json:
    """A value that is not TOML is a plain string there."""
    key, _, value = text.partition("=")
    for line in (text, f"{key}={json.dumps(value.strip())}"):
        try:
            return tomllib.loads(line)
        except ValueError:
            continue
    return {}


def _opencode(command: Command) -> None:
    settings = parsed(command.environment.get("OPENCODE_CONFIG_CONTENT", ""), "OPENCODE_CONFIG_CONTENT")
    settings["plugin"] = [*settings.get("plugin", ()), (_HERE / "plugin.mjs").as_uri()]
    # With any plug-in, it waits at its start for npm, which would retry for over a minute when offline.
    if "npm_config_fetch_retries" not in command.environment:
        command.environment |= {"npm_config_fetch_retries": "0", "CTXFOLD_UNSET": "npm_config_fetch_retries"}
    command.environment |= {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "CTXFOLD_PROXY": command.addresses.of_any(),
    }


def _pi(command: Command) -> None:
    subcommands = {"install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"}
    if subcommands.isdisjoint(command.arguments[command.start :][:1]):  # those must come first, and call no model
        command.environment["CTXFOLD_PROXY"] = command.addresses.of_any()
        command.prepend("--extension", str(_HERE / "plugin.mjs"))


def _preloaded(command: Command) -> None:
    options = command.environment.get("NODE_OPTIONS", "")
    script = json.dumps(str(_HERE / "reroute.cjs"), ensure_ascii=False)
    command.environment["NODE_OPTIONS"] = f"{options} --require {script}".strip()
    command.environment["CTXFOLD_PROXY"] = command.addresses.of_any()


def _gemini(command: Command) -> None:
    _preloaded(command)
    command.route("CODE_ASSIST_ENDPOINT", CODE_ASSIST)  # a Google login does not use `fetch`


def _aider(command: Command) -> None:
    """Its .env files beat the environment, and the one that it is given beats the others."""
    here = Path.cwd()
    folders = [Path.home(), *[each for each in (here, *here.parents) if (each / ".git").exists()][:1], here]
    configs = [*(each / ".aider.conf.yml" for each in folders), *map(Path, command.values("-c", "--config"))]
    config, theirs = _assignments("\n".join(map(text_of, configs))), command.environment
    chosen = (command.take("--env-file") or [theirs.get("AIDER_ENV_FILE") or config.get("env-file", "")])[-1]
    own_file = text_of(Path(chosen))
    theirs = theirs | _assignments("\n".join([*(text_of(each / ".env") for each in folders), own_file]))

    option = [config.get("openai-api-base"), theirs.get("AIDER_OPENAI_API_BASE"), *command.take("--openai-api-base")]
    ours = {}
    for name, (usual, version) in _AIDER_BASES.items():
        twin = name.replace("API_BASE", "BASE_URL")
        given = [theirs.get(name), theirs.get(twin), *(option if name.startswith("OPENAI") else ())]
        ours[name] = ours[twin] = command.addresses.of([usual, *filter(None, given)][-1], version)
    ours["AIDER_OPENAI_API_BASE"] = ours["OPENAI_API_BASE"]
    lines = [own_file, *(f"{name}={value}" for name, value in ours.items())]
    command.prepend("--env-file", command.write("aider.env", "\n".join(lines)))


def _assignments(text: str) -> dict[str, str]:
    """The one-word values of a .env or YAML file."""
    return dict(re.findall(r"(?m)^[ \t]*(?:export )?([\w-]+)[ \t]*[=:][ \t]*['\"]?([^\s'\"]+)", text))


CLIENTS: dict[str, Callable[[Command], None]] = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "gemini": _gemini,
    "qwen": _preloaded,
    "pi": _pi,
    "aider": _aider,
}
COMPACTING = CLIENTS.keys() - {"aider"}  # by the usage that they are told
