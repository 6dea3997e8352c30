"""LiteLLM, its SDK and its proxy: `litellm.callbacks = [CtxfoldCallback(budget=16_000)]`."""

from ctxfold.integrations.litellm.callback import CtxfoldCallback

__all__ = ["CtxfoldCallback"]
