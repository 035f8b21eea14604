"""An evaluation, which displays itself in a terminal or a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from forewarn.report.text import table_text
from forewarn.risk.evaluation.results import EVERYONE
from forewarn.risk.stored import Task
from forewarn.risk.summary import metric_words

Figures = dict[str, dict[str, tuple[str, str]]]  # by row and column: a value and its interval
_ALSO_CALLED = {"outcomes caught": "sensitivity", "alarms that were right": "PPV"}


class TestSet(NamedTuple):
    """How the instances of an evaluation came about."""

    task: Task | None  # None if labels were given
    hold_out: str | None
    dates: tuple[str, str] | None
    seed: int


@dataclass(frozen=True)
class Evaluation:
    metrics: pl.DataFrame  # group, metric, value, low, high
    ranking: pl.DataFrame  # the ROC and precision-recall curves
    calibration: pl.DataFrame  # mean risk against the observed rate, by group
    decision: pl.DataFrame  # net benefit at each threshold
    trained_on: float  # the estimated share of these entities that the model was fitted on
    threshold: float | None  # of the model's alarm
    warnings: list[str]  # about the data, as they were logged
    comparison: pl.DataFrame  # as `metrics`: each score at equal load, and paired differences
    tradeoff: pl.DataFrame  # outcomes caught against the load, at each score's thresholds
    by_time: pl.DataFrame  # since entry, score, metric, value, low, high
    predictors: pl.DataFrame  # how each numeric variable lies, and how often it is missing
    flow: pl.DataFrame  # the entities and instances at each step, and why the rest were left out
    test_set: TestSet

    def __getitem__(self, metric: str) -> float:
        """One metric's value for everyone, as in `evaluation["AUROC"]`."""
        overall = self.metrics.filter(group=EVERYONE)
        return dict(zip(overall["metric"], overall["value"], strict=True))[metric]

    @property
    def caution(self) -> str | None:
        """A warning, if the model was fitted on some of these entities."""
        if not self.trained_on:
            return None
        return (
            f"The model was also trained on about {max(self.trained_on, 0.01):.0%} of these "
            "entities, so these figures flatter it. Evaluate on others, or use compare."
        )

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.caution, *self.warnings, evaluation_text(self)]))

    def _repr_html_(self) -> str:
        from forewarn.report.risk import notebook_html  # Jinja is slow to import

        return notebook_html(evaluation=self)


def figures_of(metrics: pl.DataFrame) -> Figures:
    """By group and metric, with the field's term after a metric's name."""
    return {
        group: {
            f"{name} ({_ALSO_CALLED[name]})" if name in _ALSO_CALLED else name: words
            for name, words in figures.items()
        }
        for group, figures in metric_words(metrics).items()
    }


def figures_by_time(evaluation: Evaluation) -> dict[str, Figures]:
    """For each period, by score and metric. The count of outcomes goes in the period's name."""
    periods = {}
    for part in evaluation.by_time.partition_by("since entry") if len(evaluation.by_time) else ():
        is_count = part["metric"] == "outcomes"
        name = f"{part['since entry'][0]} ({part.filter(is_count)['value'][0]:,.0f} outcomes)"
        periods[name] = figures_of(part.filter(~is_count).drop("since entry"))
    return periods


def evaluation_text(evaluation: Evaluation) -> str:
    """One line for each figure, with its group if there are several, and then the splits."""
    groups = figures_of(evaluation.metrics)
    rows: Sequence[tuple[str, ...]] = [("group", "metric", "value", "95% interval")] + [
        (group, metric, *words)
        for group, metrics in groups.items()
        for metric, words in metrics.items()
    ]
    parts = [table_text([row[len(groups) == 1 :] for row in rows])]
    if len(evaluation.comparison):
        scores = figures_of(evaluation.comparison)
        rows = [("at equal load", "", "value", "95% interval")] + [
            (metric * (place == 0), name, *figures[metric])
            for metric in next(iter(scores.values()))
            for place, (name, figures) in enumerate(scores.items())
            if metric in figures
        ]
        parts.append(table_text(rows))
    if periods := figures_by_time(evaluation):
        first = next(iter(periods.values()))
        rows = [("since entry", "", *next(iter(first.values())))] + [
            (period * (place == 0), name, *(value for value, _ in figures.values()))
            for period, scores in periods.items()
            for place, (name, figures) in enumerate(scores.items())
        ]
        parts.append(table_text([row if len(first) > 1 else row[:1] + row[2:] for row in rows]))
    return "\n\n".join(parts)
