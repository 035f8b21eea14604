"""Readable early warnings and behaviour changes from timestamped events."""

from importlib import import_module
from typing import TYPE_CHECKING

# Imported on first use, so that the command line starts without Polars or Numba.
_HOMES = {
    "DataError": "base.errors",
    "ForewarnError": "base.errors",
    "LimitError": "base.errors",
    "Model": "api.model",
    "ModelError": "base.errors",
    "OptionError": "base.errors",
    "bayesian_score": "patterns.score",
    "compare": "api.comparing",
    "compile": "api.compiling",
    "convert": "api.convert",
    "demo": "api.demo",
    "diff": "api.diff",
    "evaluate": "api.evaluating",
    "find_changes": "api.changes",
    "fit": "api.fitting",
    "label": "api.labelling",
    "load": "api.model",
    "load_patterns": "api.mining",
    "mine": "api.mining",
    "novelty": "api.novelty",
    "recalibrate": "api.revising",
    "revise": "api.revising",
    "survey_changes": "api.changes",
}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from forewarn.api.changes import find_changes as find_changes
    from forewarn.api.changes import survey_changes as survey_changes
    from forewarn.api.comparing import compare as compare
    from forewarn.api.compiling import compile as compile
    from forewarn.api.convert import convert as convert
    from forewarn.api.demo import demo as demo
    from forewarn.api.diff import diff as diff
    from forewarn.api.evaluating import evaluate as evaluate
    from forewarn.api.fitting import fit as fit
    from forewarn.api.labelling import label as label
    from forewarn.api.mining import load_patterns as load_patterns
    from forewarn.api.mining import mine as mine
    from forewarn.api.model import Model as Model
    from forewarn.api.model import load as load
    from forewarn.api.novelty import novelty as novelty
    from forewarn.api.revising import recalibrate as recalibrate
    from forewarn.api.revising import revise as revise
    from forewarn.base.errors import DataError as DataError
    from forewarn.base.errors import ForewarnError as ForewarnError
    from forewarn.base.errors import LimitError as LimitError
    from forewarn.base.errors import ModelError as ModelError
    from forewarn.base.errors import OptionError as OptionError
    from forewarn.patterns.score import bayesian_score as bayesian_score
else:

    def __getattr__(name: str) -> object:
        if name in ("simulate", "sklearn"):
            return import_module(f"forewarn.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'forewarn' has no attribute {name!r}")
        return getattr(import_module(f"forewarn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
