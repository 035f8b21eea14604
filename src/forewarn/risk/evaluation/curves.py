"""The curves behind an evaluation's plots."""

import numpy as np
import polars as pl

from forewarn.risk.evaluation.metrics import net_benefits
from forewarn.risk.labels.cohort import Cohort

_POINTS = 300
_GROUPS = 10


def ranking_curve(cohort: Cohort, risks: np.ndarray) -> pl.DataFrame:
    """The ROC and the precision-recall curve, from the highest threshold down."""
    ranks = np.unique(-risks, return_inverse=True)[1]
    classes = cohort.stands_for * [~cohort.labels, cohort.labels]
    wrong, right = (np.bincount(ranks, weights).cumsum() for weights in classes)
    progress = wrong / wrong[-1] + right / right[-1]
    rows = np.unique(np.searchsorted(progress, np.linspace(0, 2, _POINTS)).clip(max=len(right) - 1))
    return pl.DataFrame(
        {
            "false positive rate": wrong / wrong[-1],
            "sensitivity": right / right[-1],
            "precision": right / (wrong + right),
        }
    )[rows]


def calibration_curve(cohort: Cohort, risks: np.ndarray) -> pl.DataFrame:
    """Mean risk against the observed rate, in groups that each expect about as many positives."""
    distinct, ranks = np.unique(risks, return_inverse=True)
    # The square root keeps some groups for low risks, where most instances are.
    mass = np.bincount(ranks) * np.sqrt(distinct)
    group = ((np.cumsum(mass) - mass / 2) / mass.sum() * _GROUPS).astype(int)[ranks]
    rows = pl.DataFrame(
        {"group": group, "entity": cohort.groups, "risk": risks, "label": cohort.labels}
    ).with_columns(size=cohort.stands_for)
    entities = rows.group_by("group", "entity", maintain_order=True).agg(
        (pl.col("risk", "label") * pl.col("size")).sum(), pl.sum("size"), instances=pl.len()
    )
    size, observed = pl.col("size").sum(), pl.col("label").sum() / pl.col("size").sum()
    error = ((pl.col("label") - observed * pl.col("size")) ** 2).sum().sqrt() / size  # by entity
    return (
        entities.group_by("group")
        .agg(
            risk=pl.col("risk").sum() / size,
            observed=observed,
            low=(observed - 1.96 * error).clip(0),
            high=(observed + 1.96 * error).clip(0, 1),
            instances=pl.sum("instances"),
        )
        .sort("group")
        .drop("group")
    )


def decision_curve(cohort: Cohort, risks: np.ndarray, alarm: float | None) -> pl.DataFrame:
    """Net benefit at each threshold, of acting on the model and of acting on everyone.

    The thresholds span nearly all the risks, and reach past that of the `alarm`.
    """
    alarm, labels, weights = alarm or 0, cohort.labels, cohort.weights
    prevalence = np.average(labels, weights=weights)
    highest = max(min(np.quantile(risks, 0.995), 0.95), min(1.25 * alarm, (1 + alarm) / 2))
    thresholds = np.union1d(np.linspace(0, highest, 50), [alarm])
    return pl.DataFrame(
        {
            "threshold": thresholds,
            "model": [
                np.average(net_benefits(risks, labels, level), weights=weights)
                for level in thresholds
            ],
            "everyone": prevalence - (1 - prevalence) * thresholds / (1 - thresholds),
        }
    )
