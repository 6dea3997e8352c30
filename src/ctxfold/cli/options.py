"""The settings that commands share: flags, laid over a TOML file.

@with_settings(without=["conversation"])
def command(file: Path, settings: Settings) -> None:
    context = context_from(settings, model="gpt-4o")
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxfold.errors import CtxfoldError

if TYPE_CHECKING:
    from ctxfold.context import Context

Settings = dict[str, Any]  # keyword arguments for `Context`: only those that the user gave
Command = Callable[..., None]

DEFAULT_MODEL = "gpt-4o"


def _budget(text: str) -> int | float | str:
    try:
        return text if text == "auto" else float(text) if "." in text else int(text)
    except ValueError:
        raise typer.BadParameter("give tokens, like 16000, a share of the window, like 0.5, or auto") from None


def _flag(kind: Any, metavar: str, text: str, **more: Any) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text, show_default=False, **more)]


_FLAGS = {
    "config": _flag(Path, "FILE", "A TOML file of settings. Flags override it."),
    "model": _flag(str, "NAME", "The model, for its tokenizer and its window."),
    "budget": _flag(
        float, "N", "Input tokens, a share of the window such as 0.5, or auto (the default).", parser=_budget
    ),
    "window": _flag(int, "N", "The model's context window, where ctxfold does not know it."),
    "format": _flag(str, "API", "chat, responses, anthropic or gemini. Detected by default."),
    "store": _flag(str, "STORE", "A file, :memory: or a postgresql:// URL. By default, a file in your data folder."),
    "owner": _flag(str, "NAME", "Whose conversations these are."),
    "conversation": _flag(str, "NAME", "The name under which the conversation is stored."),
    "strategy": _flag(str, "NAME", "How to fold. The step log by default."),
    "preset": _flag(str, "NAME", "coding, research, chat or support."),
    "max_tool_tokens": _flag(int, "N", "Shrink each tool result to this size as it arrives."),
    "summarizer": _flag(str, "PROVIDER:MODEL", "A model that adds a summary to each fold."),
    "summarizer_url": _flag(str, "URL", "Where that model is served."),
    "guideline": _flag(str, "FILE", "What the summariser should keep, as `ctxfold optimize` writes it."),
}
_SUMMARIZER_FLAGS = ("summarizer", "summarizer_url", "guideline")


def with_settings(*only: str, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command the shared flags, or `only` these and --config. It gets them as its argument `settings`.

    A flag that the command declares for itself is left to it.
    """

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own["settings"]
        names = [name for name in _FLAGS if name in ("config", *(only or _FLAGS)) and name not in (*without, *own)]
        # These load a model or need a key, which a command that has no use for them must not.
        unused = {"summarizer", "embedder"}.difference(only) if only else set()

        @wraps(command)
        def run(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            given = {name: value for name, value in flags.items() if value is not None}
            command(**arguments, settings=_merged(given, unused))

        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(name, keyword, default=None, annotation=_FLAGS[name]) for name in names]
        parameters = [*own.values(), *added]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def context_from(settings: Settings, **defaults: Any) -> Context:
    from ctxfold.context import Context

    return Context(**defaults | settings)


def _merged(flags: Settings, unused: Collection[str]) -> Settings:
    settings: Settings = {}
    if config := flags.pop("config", None):
        from ctxfold.settings import read_settings

        settings = read_settings(config, unused)
    spec, url, guideline = (flags.pop(name, None) for name in _SUMMARIZER_FLAGS)
    if spec:
        from ctxfold.summaries import from_spec

        flags["summarizer"] = from_spec(spec, url=url, guideline=guideline)
    elif url or (guideline and not settings.get("summarizer")):
        raise CtxfoldError("--summarizer-url and --guideline need --summarizer PROVIDER:MODEL beside them.")
    elif guideline:
        flags["summarizer"] = settings["summarizer"].but(guideline=guideline)
    return settings | flags
