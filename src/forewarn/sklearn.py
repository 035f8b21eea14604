"""scikit-learn estimators whose X is the prediction points: an entity and a time in each row."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from forewarn.api.fitting import fit
from forewarn.api.sampling import MAX_EVENTS
from forewarn.base.errors import ForewarnError
from forewarn.events import Events, Source, read_times
from forewarn.states.instances import instances_at


class _OnEvents(BaseEstimator):
    def __init__(
        self,
        events: Source | None = None,
        *,
        preset: str = "default",
        stays: Source | None = None,
        max_rows: int | None = None,
        max_patterns: int | None = None,
        rising: Any = (),
        falling: Any = (),
        require: Any = (),
        include: Any = (),
        unmeasured_as_normal: bool = False,
        lookback: Any = None,
        ranges: Any = None,
        ignore: Any = (),
        trust: Any = (),
        max_gap: Any = None,
        min_support: float | None = None,
        max_size: int | None = None,
        delta: float | None = None,
        max_events: int = MAX_EVENTS,
        seed: int = 0,
        reading: dict[str, Any] | None = None,
    ) -> None:
        """Both estimators take the options of `forewarn.fit`, with those for reading in a dict.

        `fit(X, y)` learns from the `events`, at the points X. The fitted model is `model_`.
        """
        self.events, self.preset, self.max_patterns = events, preset, max_patterns
        self.lookback, self.ranges, self.max_gap = lookback, ranges, max_gap
        self.min_support, self.max_size, self.delta = min_support, max_size, delta
        self.ignore, self.trust, self.max_events = ignore, trust, max_events
        self.seed, self.reading, self.stays, self.max_rows = seed, reading, stays, max_rows
        self.rising, self.falling, self.require, self.include = rising, falling, require, include
        self.unmeasured_as_normal = unmeasured_as_normal

    def __sklearn_clone__(self) -> Self:
        """Clones share the events."""
        return type(self)(**self.get_params(deep=False))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps the events' path, but never their rows."""
        state = dict(super().__getstate__())
        if (
            isinstance(self.events, Events)
            or hasattr(self.events, "columns")
            or isinstance(self.events, pl.LazyFrame)
        ):
            state["events"] = None
        return state

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(column_or_1d(y), return_inverse=True)
        options = self.get_params(deep=False)
        del options["events"], options["reading"]
        points = _points(X)
        if len(points) != len(codes):
            raise ForewarnError(
                f"X has {len(points):,} rows and y has {len(codes):,}. Give a label for each."
            )
        labels = points.with_columns(label=codes)
        self.model_ = fit(self._events(), labels, **options, **(self.reading or {}))
        return self

    def _events(self) -> Source:
        if self.events is None:
            raise ForewarnError(
                "This estimator has no events: pickling leaves a frame out. Call "
                "set_params(events=...), and give a path if n_jobs starts other processes."
            )
        return self.events


class PatternTransformer(TransformerMixin, _OnEvents):
    """Learns patterns, and gives a 0/1 column for each. With none, one column of zeros."""

    def transform(self, X: Any) -> np.ndarray:
        """A row for each point, and a column for each pattern."""
        check_is_fitted(self)
        events, records, _ = self.model_.read(self._events(), self.stays, self.reading or {})  # type: ignore[arg-type]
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
        raise ForewarnError(
            f"X needs the columns entity and time. It has: {', '.join(table.columns)}."
        )
    return table.select(entity=pl.nth(0), time=pl.nth(1))
