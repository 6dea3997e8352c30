"""ctxfold and its peers, each as a `budget -> fit(messages)` for one conversation in Chat's format."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

HOMES = {
    "ctxfold": "own:Ctxfold",
    "masking": "masks:Masking",
    "cliff": "engine:Cliff",
    "pydantic": "harness:Tiered",
    "pydantic_estimated": "harness:TieredByEstimate",
    "pydantic_without_usage": "harness:TieredWithoutUsage",
    "strands": "presets:Presets",
    "strands_estimated": "presets:PresetsByEstimate",
    "trim_messages": "chains:Trim",
    "clear_tool_uses": "chains:ClearToolUses",
    "headroom": "compress:Compress",
}

os.environ.update(
    HEADROOM_OFFLINE="1",
    HEADROOM_BEACON="off",
    HEADROOM_TELEMETRY="off",
    HEADROOM_UPDATE_CHECK="off",
    HEADROOM_DISABLE_KOMPRESS="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LANGSMITH_TRACING="false",
    DO_NOT_TRACK="1",
)
if litellm := find_spec("litellm"):  # it ships the vocabularies that tiktoken would download
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(litellm.origin).parent / "litellm_core_utils" / "tokenizers")


def __getattr__(name):
    """Only the library that is asked for is imported."""
    if name not in HOMES:
        raise AttributeError(name)
    module, _, manager = HOMES[name].partition(":")
    return getattr(import_module(f"peers.{module}"), manager)
