"""An evaluation, which displays itself in a terminal or a notebook."""

from dataclasses import dataclass, field

import polars as pl

from forewarn.report.text import table_text
from forewarn.risk.evaluation.results import EVERYONE
from forewarn.risk.summary import metric_words


@dataclass(frozen=True)
class Evaluation:
    metrics: pl.DataFrame  # group, metric, value, low, high
    ranking: pl.DataFrame  # the ROC and precision-recall curves
    calibration: pl.DataFrame  # mean risk against the observed rate, by group
    decision: pl.DataFrame  # net benefit at each threshold
    trained_on: float  # the estimated share of these entities that the model was fitted on
    threshold: float | None = None  # of the model's alarm
    warnings: list[str] = field(default_factory=list)  # about the data, as they were logged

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


def evaluation_text(evaluation: Evaluation) -> str:
    """One line for each figure, with its group if there are several."""
    groups = metric_words(evaluation.metrics)
    rows = [("group", "metric", "value", "95% interval")] + [
        (group, metric, *words)
        for group, metrics in groups.items()
        for metric, words in metrics.items()
    ]
    return table_text([row[len(groups) == 1 :] for row in rows])
