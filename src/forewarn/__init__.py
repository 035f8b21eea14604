"""Readable early warnings and behaviour changes from timestamped events."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts without Polars or Numba.
_HOMES = {
    "ForewarnError": "base.errors",
    "Model": "api.model",
    "bayesian_score": "patterns.score",
    "compare": "api.comparing",
    "demo": "api.demo",
    "evaluate": "api.evaluating",
    "fit": "api.fitting",
    "load": "api.model",
    "load_patterns": "api.mining",
    "mine": "api.mining",
    "convert": "api.convert",
    "diff": "api.diff",
    "find_changes": "api.changes",
    "novelty": "api.novelty",
    "survey_changes": "api.changes",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'forewarn' has no attribute {name!r}")
    return getattr(import_module(f"forewarn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
