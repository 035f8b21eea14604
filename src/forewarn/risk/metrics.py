"""How good risks and alarms are, with intervals from resampling whole entities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.base.parallel import parallel_map
from forewarn.risk.alarms import days_an_instance, episodes_of, usual_step
from forewarn.risk.cohort import Cohort
from forewarn.risk.logistic import adjust

RESAMPLES = 200
_SLOPE_BINS = 200

# From how many times each entity counts, to each metric's value.
Measure = Callable[[np.ndarray], dict[str, float]]


class Scored(NamedTuple):
    cohort: Cohort
    risks: np.ndarray
    alarms: np.ndarray

    def take(self, rows: np.ndarray) -> "Scored":
        return Scored(self.cohort.take(rows), self.risks[rows], self.alarms[rows])


def with_intervals(measures: list[Measure], entities: int, seed: int) -> pl.DataFrame:
    """`metric, value, low, high`, the last two holding 95% of the resampled values."""

    def measure(counts: np.ndarray) -> dict[str, float]:
        with np.errstate(all="ignore"):  # a resample may have no positive, or no alarm
            return {name: value for own in measures for name, value in own(counts).items()}

    def resampled(number: int) -> list[float]:
        drawn = np.random.default_rng([seed, number]).integers(entities, size=entities)
        return list(measure(np.bincount(drawn, minlength=entities).astype(float)).values())

    values = measure(np.ones(entities))
    draws = np.array(list(parallel_map(resampled, range(RESAMPLES), "Resampling"))).T
    bounds = [
        np.quantile(own[np.isfinite(own)], [0.025, 0.975])
        if np.isfinite(own).any()
        else [np.nan] * 2
        for own in draws
    ]
    low, high = np.array(bounds).T
    table = pl.DataFrame(
        {"metric": list(values), "value": np.array(list(values.values())), "low": low, "high": high}
    )
    return table.fill_nan(None)


def ranked_totals(risks: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From instances' weights to the negatives and the positives at each risk, highest first."""
    distinct, ranks = np.unique(-risks, return_inverse=True)
    cells = ranks + len(distinct) * labels
    return lambda weights: np.bincount(cells, weights, 2 * len(distinct)).reshape(2, -1)


def risk_measure(cohort: Cohort, risks: np.ndarray) -> Measure:
    labels, totals = cohort.labels, ranked_totals(risks, cohort.labels)
    sizes, positives, expected, squares = (
        np.bincount(cohort.groups, own)
        for own in (np.ones(len(risks)), labels, risks, (risks - labels) ** 2)
    )
    log_odds = np.log(risks.clip(1e-12) / (1 - risks).clip(1e-12))
    # In narrow bins, the slope costs as little for a million instances as for a thousand.
    bins = (
        ((log_odds - log_odds.min()) / (np.ptp(log_odds) or 1) * (_SLOPE_BINS - 1))
        .round()
        .astype(int)
    )
    centres = np.tile(
        np.bincount(bins, log_odds, _SLOPE_BINS) / np.bincount(bins, None, _SLOPE_BINS).clip(1), 2
    )
    cells, truths = bins + _SLOPE_BINS * labels, np.arange(2 * _SLOPE_BINS) >= _SLOPE_BINS

    def measure(counts: np.ndarray) -> dict[str, float]:
        weights, size = counts[cohort.groups], (counts * sizes).sum()
        no, yes = totals(weights)
        caught, raised = np.cumsum(yes), np.cumsum(no + yes)
        slope = np.nan
        if yes.sum() and no.sum() and np.ptp(log_odds):
            binned = np.bincount(cells, weights, len(truths))
            slope = 1 + adjust(centres[None], truths, centres, 1e-6, binned)[0][0]
        return {
            "AUROC": (no * (caught - yes / 2)).sum() / (yes.sum() * no.sum()),
            "AUPRC": (yes * caught / raised.clip(1)).sum() / yes.sum(),
            "prevalence": (counts * positives).sum() / size,
            "mean risk": (counts * expected).sum() / size,
            "calibration slope": slope,
            "Brier score": (counts * squares).sum() / size,
        }

    return measure


def net_benefits(risks: np.ndarray, labels: np.ndarray, threshold: float) -> np.ndarray:
    """Each instance's part: 1 for acting rightly, less the threshold's odds for acting wrongly."""
    return (risks >= threshold) * np.where(labels, 1, -threshold / max(1 - threshold, 1e-12))


def alarm_measure(scored: Scored, threshold: float) -> Measure:
    (cohort, risks, alarms), onset = scored, scored.cohort.onset
    groups, now = cohort.groups, cohort.instances.now
    sizes, raised, right, benefit = (
        np.bincount(groups, own)
        for own in (
            np.ones(len(risks)),
            alarms,
            alarms & cohort.labels,
            net_benefits(risks, cohort.labels, threshold),
        )
    )
    episodes, step = episodes_of(cohort), usual_step(cohort.instances)
    first, owner = episodes.first_alarms(alarms), groups[episodes.first]
    caught = first >= 0
    # Labels do not say when the outcome was, so its last positive instance stands in.
    due = now[episodes.stop - 1] if onset is None else onset[episodes.first]
    scale, unit = _lead_unit(cohort.clock)
    leads, days = (due - now[first])[caught] / scale, days_an_instance(step, cohort.clock)

    def measure(counts: np.ndarray) -> dict[str, float]:
        size, alarm_count = (counts * sizes).sum(), (counts * raised).sum()
        found = {
            "net benefit": (counts * benefit).sum() / size,
            "outcomes caught": counts[owner[caught]].sum() / counts[owner].sum(),
            "alarms that were right": (counts * right).sum() / alarm_count,
            f"alarms per {'entity-day' if days else 'instance'}": alarm_count / size / (days or 1),
        }
        if step or onset is not None:
            drawn = np.repeat(leads, counts[owner[caught]].astype(int))
            found[f"median lead time ({unit})"] = np.median(drawn) if len(drawn) else np.nan
        return found

    return measure


def _lead_unit(clock: Clock) -> tuple[float, str]:
    return (
        (3600 * TICKS, "hours")
        if clock.kind == "timestamp"
        else (TICKS, clock.unit or "time units")
    )
