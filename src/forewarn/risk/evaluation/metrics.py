"""How good risks and alarms are, with intervals from resampling whole entities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.base.kernel import lean_kernel, wide
from forewarn.base.parallel import parallel_map
from forewarn.risk.alarms import days_an_instance, episodes_of, usual_step
from forewarn.risk.labels.cohort import Cohort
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
            return {name: value for part in measures for name, value in part(counts).items()}

    def resampled(number: int) -> list[float]:
        drawn = np.random.default_rng([seed, number]).integers(entities, size=entities)
        return list(measure(np.bincount(drawn, minlength=entities).astype(np.int32)).values())

    values = measure(np.ones(entities, np.int32))
    draws = np.array(list(parallel_map(resampled, range(RESAMPLES), "Resampling"))).T
    bounds = [
        np.quantile(finite, [0.025, 0.975]) if len(finite) else [np.nan] * 2
        for finite in (drawn[np.isfinite(drawn)] for drawn in draws)
    ]
    low, high = np.array(bounds).T
    table = pl.DataFrame(
        {"metric": list(values), "value": np.array(list(values.values())), "low": low, "high": high}
    )
    return table.fill_nan(None)


class Ranked(NamedTuple):
    """Instances from the highest risk down. Each array has one entry for each."""

    entity: np.ndarray
    label: np.ndarray
    risk: np.ndarray
    bin: np.ndarray  # of its log-odds
    last: np.ndarray  # whether it is the last of those with its risk, which count together


def risk_measure(cohort: Cohort, risks: np.ndarray) -> Measure:
    log_odds = np.log(risks.clip(1e-12) / (1 - risks).clip(1e-12))
    spread = np.ptp(log_odds)
    # In narrow bins, the slope costs as little for a million instances as for a thousand.
    bins = (
        ((log_odds - log_odds.min()) / (spread or 1) * (_SLOPE_BINS - 1)).round().astype(np.uint8)
    )
    centres = np.tile(
        np.bincount(bins, log_odds, _SLOPE_BINS) / np.bincount(bins, None, _SLOPE_BINS).clip(1), 2
    )
    truths, order = np.arange(2 * _SLOPE_BINS) >= _SLOPE_BINS, np.argsort(-risks, kind="stable")
    entity, last = cohort.groups.astype(np.uint32), np.diff(risks[order], append=-1) != 0
    ranked = Ranked(entity[order], cohort.labels[order], risks[order], bins[order], last)

    def measure(counts: np.ndarray) -> dict[str, float]:
        binned = np.zeros((2, _SLOPE_BINS), np.int64)
        pairs, precisions, expected, squares = _ranked_sums(ranked, counts, binned)
        no, yes = binned.sum(axis=1, dtype=float)
        slope = np.nan
        if yes and no and spread:
            slope = 1 + adjust(centres[None], truths, centres, 1e-6, binned.ravel())[0][0]
        return {
            "AUROC": pairs / (yes * no),
            "AUPRC": precisions / yes,
            "prevalence": yes / (yes + no),
            "mean risk": expected / (yes + no),
            "calibration slope": slope,
            "Brier score": squares / (yes + no),
        }

    return measure


@lean_kernel
def _ranked_sums(
    ranked: Ranked, counts: np.ndarray, binned: np.ndarray
) -> tuple[float, float, float, float]:
    """Pairs in the right order, and the sums of precision, of risk and of squared error.

    `counts[entity]` is how often each entity was drawn. `binned[class, bin]` is given the
    number of instances.
    """
    entity, label, risk, bins, last = ranked
    pairs = precisions = expected = squares = 0.0
    caught = raised = caught_before = raised_before = 0
    # Multiplying by `last` avoids a branch, which ties would make the processor mispredict.
    for i in range(len(risk)):
        weight = wide(counts[entity[i]])
        binned[np.uint8(label[i]), bins[i]] += weight
        expected += weight * risk[i]
        squares += weight * (label[i] - risk[i]) ** 2
        caught, raised = caught + weight * label[i], raised + weight
        yes, tied = (caught - caught_before) * last[i], (raised - raised_before) * last[i]
        pairs += (tied - yes) * (caught - yes / 2)
        precisions += yes * caught / max(raised, 1)
        caught_before, raised_before = caught_before + yes, raised_before + tied
    return pairs, precisions, expected, squares


def net_benefits(risks: np.ndarray, labels: np.ndarray, threshold: float) -> np.ndarray:
    """Each instance's part: 1 for acting rightly, less the threshold's odds for acting wrongly."""
    return (risks >= threshold) * np.where(labels, 1, -threshold / max(1 - threshold, 1e-12))


def alarm_measure(scored: Scored, threshold: float) -> Measure:
    (cohort, risks, alarms), onset = scored, scored.cohort.onset
    groups, now = cohort.groups, cohort.instances.now
    sizes = np.bincount(groups)
    by_entity = np.array(
        [
            np.bincount(groups, by_instance)
            for by_instance in (
                alarms,
                alarms & cohort.labels,
                net_benefits(risks, cohort.labels, threshold),
            )
        ]
    )
    involved = np.flatnonzero(by_entity.any(axis=0))
    by_entity = by_entity.take(involved, axis=1)
    episodes, step = episodes_of(cohort), usual_step(cohort.instances)
    first, owner = episodes.first_alarms(alarms), groups[episodes.first]
    caught, warned = first >= 0, owner[first >= 0]
    # Labels do not say when the outcome was, so its last positive instance stands in.
    due = now[episodes.stop - 1] if onset is None else onset[episodes.first]
    scale, unit = _lead_unit(cohort.clock)
    leads, days = (due - now[first])[caught] / scale, days_an_instance(step, cohort.clock)

    def measure(counts: np.ndarray) -> dict[str, float]:
        size = np.einsum("i,i", counts, sizes)
        alarm_count, right, benefit = np.einsum("ki,i->k", by_entity, counts[involved])
        found = {
            "net benefit": benefit / size,
            "outcomes caught": counts[warned].sum() / counts[owner].sum(),
            "alarms that were right": right / alarm_count,
            f"alarms per {'entity-day' if days else 'instance'}": alarm_count / size / (days or 1),
        }
        if step or onset is not None:
            drawn = np.repeat(leads, counts[warned])
            found[f"median lead time ({unit})"] = np.median(drawn) if len(drawn) else np.nan
        return found

    return measure


def _lead_unit(clock: Clock) -> tuple[float, str]:
    return (
        (3600 * TICKS, "hours")
        if clock.kind == "timestamp"
        else (TICKS, clock.unit or "time units")
    )
