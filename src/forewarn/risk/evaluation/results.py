"""The table of metrics, for everyone and for each subgroup."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from forewarn.risk.evaluation.metrics import Scored, alarm_measure, risk_measure, with_intervals

EVERYONE = "all"
_OF_RISKS = ["mean risk", "calibration slope", "Brier score", "net benefit"]  # not of bare points


def metrics_table(
    scored: Scored,
    threshold: float | None,
    groupings: Iterable[pl.Series],
    seed: int,
    are_risks: bool,
) -> pl.DataFrame:
    """`group, metric, value, low, high`. Each grouping names the subgroup of every instance."""
    tables = [_metrics(EVERYONE, scored, threshold, seed)]
    for groups in groupings:
        for name in groups.unique().sort():
            tables.append(_metrics(name, scored.take((groups == name).to_numpy()), threshold, seed))
    return pl.concat(tables).filter(are_risks | ~pl.col("metric").is_in(_OF_RISKS))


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
