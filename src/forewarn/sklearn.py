"""scikit-learn estimators whose X is the prediction points: an entity and a time in each row."""

import os
from typing import Any, Self, Unpack

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from forewarn.api.fitting import fit
from forewarn.api.options import LearnerOptions, with_options
from forewarn.base.errors import DataError, OptionError
from forewarn.events import ReadOptions, Source, read_times
from forewarn.states.instances import instances_at


class _LeftOut:
    """Stands in a pickle for a table of patients' data."""


class _OnEvents(BaseEstimator):
    stays: Source | None

    @with_options()
    def __init__(
        self,
        events: Source | None = None,
        *,
        reading: ReadOptions | None = None,
        **options: Unpack[LearnerOptions],
    ) -> None:
        """Both estimators take these options of `forewarn.fit`, with those for reading in a dict.

        `fit(X, y)` learns from the `events`, at the points X. The fitted model is `model_`.
        """
        self.events, self.reading = events, reading
        self.__dict__.update(options)

    def __sklearn_clone__(self) -> Self:
        """Clones share the events."""
        return type(self)(**self.get_params(deep=False))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps the paths of the events and the stays, but never their rows."""
        state = dict(super().__getstate__())
        for name in ("events", "stays"):
            if not isinstance(state[name], str | os.PathLike | None):
                state[name] = _LeftOut()
        return state

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(column_or_1d(y), return_inverse=True)
        options = self.get_params(deep=False)
        del options["events"], options["reading"]
        points = _points(X)
        if len(points) != len(codes):
            raise DataError(
                f"X has {len(points):,} rows and y has {len(codes):,}. Give a label for each."
            )
        labels = points.with_columns(label=codes)
        self.model_ = fit(self._events(), labels, **options, **(self.reading or {}))
        return self

    def _events(self) -> Source:
        if self.events is None:
            raise OptionError("This estimator has no events. Call set_params(events=...).")
        for name in ("events", "stays"):
            if isinstance(getattr(self, name), _LeftOut):
                raise OptionError(
                    f"This estimator has no {name}: pickling leaves a table out. Call "
                    f"set_params({name}=...), and give a path if n_jobs starts other processes."
                )
        return self.events


class PatternTransformer(TransformerMixin, _OnEvents):
    """Learns patterns, and gives a 0/1 column for each. With none, one column of zeros."""

    def transform(self, X: Any) -> np.ndarray:
        """A row for each point, and a column for each pattern."""
        check_is_fitted(self)
        events, records, _ = self.model_.read(self._events(), self.stays, self.reading or {})
        instances, order = instances_at(events, read_times(_points(X), events, "points"))
        features = np.zeros((len(order), max(len(self.model_.patterns), 1)), np.uint8)
        features[order, : len(self.model_.patterns)] = (
            self.model_.scorecard.matcher(records).holds(instances).T
        )
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The patterns' texts."""
        check_is_fitted(self)
        return np.array(
            [pattern.text for pattern in self.model_.patterns] or ["no pattern"], object
        )


class PatternClassifier(ClassifierMixin, _OnEvents):
    """A forewarn model as a classifier of two classes."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """A row for each point, and a column for each of `classes_`."""
        check_is_fitted(self)
        risks = self.model_.predict(
            self._events(), _points(X), stays=self.stays, **(self.reading or {})
        )["risk"].to_numpy()
        return np.column_stack([1 - risks, risks])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class at each point, whatever the alarm's threshold."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]


def _points(X: Any) -> pl.DataFrame:
    """The columns `entity` and `time` of a frame, or else its two columns in that order."""
    if isinstance(X, pl.DataFrame):
        table = X
    elif hasattr(X, "columns"):
        table = pl.DataFrame({str(name): X[name].tolist() for name in X.columns})
    else:
        table = pl.DataFrame(X.tolist() if isinstance(X, np.ndarray) else list(X), orient="row")
    if {"entity", "time"} <= set(table.columns):
        return table.select("entity", "time")
    if table.width != 2:
        raise DataError(f"X needs the columns entity and time. It has: {', '.join(table.columns)}.")
    return table.select(entity=pl.nth(0), time=pl.nth(1))
