"""An evaluation: metrics for everyone and for each subgroup, and the curves behind its plots."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from forewarn.risk.evaluation.curves import calibration_curve, decision_curve, ranking_curve
from forewarn.risk.evaluation.metrics import Scored, alarm_measure, risk_measure, with_intervals

EVERYONE = "all"


@dataclass(frozen=True)
class Evaluation:
    metrics: pl.DataFrame  # group, metric, value, low, high
    ranking: pl.DataFrame  # the ROC and precision-recall curves
    calibration: pl.DataFrame  # mean risk against the observed rate, by group
    decision: pl.DataFrame  # net benefit at each threshold
    trained_on: float  # the estimated share of these entities that the model was fitted on

    def __getitem__(self, metric: str) -> float:
        """One metric's value for everyone, as in `evaluation["AUROC"]`."""
        own = self.metrics.filter(group=EVERYONE)
        return dict(zip(own["metric"], own["value"], strict=True))[metric]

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
        with pl.Config(tbl_rows=-1, fmt_str_lengths=40, tbl_hide_column_data_types=True):
            return "\n".join(filter(None, [self.caution, str(self.metrics)]))


def evaluation_of(
    scored: Scored, threshold: float | None, groups: pl.Series | None, trained_on: float, seed: int
) -> Evaluation:
    tables = [_metrics(EVERYONE, scored, threshold, seed)]
    if groups is not None:
        for name in groups.unique().sort():
            tables.append(_metrics(name, scored.take((groups == name).to_numpy()), threshold, seed))
    risks, labels = scored.risks, scored.cohort.labels
    curves = (
        ranking_curve(risks, labels),
        calibration_curve(scored.cohort, risks),
        decision_curve(risks, labels),
    )
    return Evaluation(pl.concat(tables), *curves, trained_on)


def _metrics(name: str, scored: Scored, threshold: float | None, seed: int) -> pl.DataFrame:
    cohort, measures = scored.cohort, [risk_measure(scored.cohort, scored.risks)]
    if threshold is not None:
        measures.append(alarm_measure(scored, threshold))
    sizes = {
        "entities": len(cohort.firsts),
        "positive entities": cohort.cases.sum(),
        "instances": len(cohort),
    }
    counts = pl.DataFrame({"metric": list(sizes), "value": np.array(list(sizes.values()), float)})
    table = pl.concat([counts, with_intervals(measures, len(cohort.firsts), seed)], how="diagonal")
    return table.select(pl.lit(name).alias("group"), pl.all())
