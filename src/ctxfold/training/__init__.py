"""Improving a summariser: ACON's guideline optimisation, and distillation into a small model."""

from ctxfold.training.journal import Journal, OutOfCalls
from ctxfold.training.optimizer import Optimizer, Score
from ctxfold.training.tasks import Runner, replayed, split
from ctxfold.training.trials import Trials

__all__ = ["Journal", "Optimizer", "OutOfCalls", "Runner", "Score", "Trials", "replayed", "split"]
