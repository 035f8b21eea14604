"""How good risks and alarms are, with intervals from resampling whole entities."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import TICKS, Clock
from forewarn.base.kernel import lean_kernel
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


def with_intervals(
    measures: Sequence[Callable[[np.ndarray], dict[Any, float]]], entities: int, seed: int,
    keys: Sequence[str] = ("metric",),
) -> pl.DataFrame:  # fmt: skip
    """The `keys`, then `value, low, high`, the last two holding 95% of the resampled values.

    With several `keys`, a measure names each of its values by a tuple.
    """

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
    names = pl.DataFrame(list(values), list(keys), orient="row" if len(keys) > 1 else "col")
    found = np.array(list(values.values()), float)
    found[np.isinf(found)] = np.nan
    return names.with_columns(value=found, low=low, high=high).fill_nan(None)


class Ranked(NamedTuple):
    """Instances from the highest risk down. Each array has one entry for each."""

    entity: np.ndarray
    label: np.ndarray
    risk: np.ndarray
    stands_for: np.ndarray
    bin: np.ndarray  # of its log-odds
    last: np.ndarray  # whether it is the last of those with its risk, which count together


def ranking_measure(cohort: Cohort, scores: np.ndarray) -> Measure:
    """AUROC and AUPRC, which any score has."""
    ranked = _ranked(cohort, scores, np.zeros(len(scores), np.uint8))

    def measure(counts: np.ndarray) -> dict[str, float]:
        sizes = np.zeros((2, 1))
        pairs, precisions, *_ = _ranked_sums(ranked, counts, sizes)
        no, yes = sizes.sum(axis=1)
        return {"AUROC": pairs / (yes * no), "AUPRC": precisions / yes}

    return measure


def _ranked(cohort: Cohort, scores: np.ndarray, bins: np.ndarray) -> Ranked:
    order = np.argsort(-scores, kind="stable")
    entity, last = cohort.groups.astype(np.uint32), np.diff(scores[order], append=-np.inf) != 0
    columns = entity, cohort.labels, scores, cohort.stands_for.astype(np.float32), bins
    return Ranked._make([*(column[order] for column in columns), last])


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
    truths, ranked = np.arange(2 * _SLOPE_BINS) >= _SLOPE_BINS, _ranked(cohort, risks, bins)

    def measure(counts: np.ndarray) -> dict[str, float]:
        binned = np.zeros((2, _SLOPE_BINS))
        pairs, precisions, expected, squares = _ranked_sums(ranked, counts, binned)
        no, yes = binned.sum(axis=1)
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
    entity, label, risk, stands_for, bins, last = ranked
    pairs = precisions = expected = squares = 0.0
    caught = raised = caught_before = raised_before = 0.0
    # Multiplying by `last` avoids a branch, which ties would make the processor mispredict.
    for i in range(len(risk)):
        weight = counts[entity[i]] * np.float64(stands_for[i])
        binned[np.uint8(label[i]), bins[i]] += weight
        expected += weight * risk[i]
        squares += weight * (label[i] - risk[i]) ** 2
        caught, raised = caught + weight * label[i], raised + weight
        yes, tied = (caught - caught_before) * last[i], (raised - raised_before) * last[i]
        pairs += (tied - yes) * (caught - yes / 2)
        precisions += yes * caught / max(raised, 1e-12)
        caught_before, raised_before = caught_before + yes, raised_before + tied
    return pairs, precisions, expected, squares


def net_benefits(risks: np.ndarray, labels: np.ndarray, threshold: float) -> np.ndarray:
    """Each instance's part: 1 for acting rightly, less the threshold's odds for acting wrongly."""
    return (risks >= threshold) * np.where(labels, 1, -threshold / max(1 - threshold, 1e-12))


class Exposure:
    """A cohort as alarms meet it: the time that was watched, and the outcomes to be caught."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.episodes = cohort, episodes_of(cohort)
        self.owners = cohort.groups[self.episodes.first]  # the entity of each episode
        self._sizes, step = np.bincount(cohort.groups), usual_step(cohort.instances)
        self.days = days_an_instance(step, cohort.clock)
        self.load_name = f"alarms per {'entity-day' if self.days else 'instance'}"
        self._scale, unit = _lead_unit(cohort.clock)
        has_leads = step or cohort.onset is not None
        self.lead_name = f"median lead time ({unit})" if has_leads else None

    def instances(self, counts: np.ndarray) -> float:
        return np.einsum("i,i", counts, self._sizes)

    def watched(self, counts: np.ndarray) -> float:
        """In entity-days if those can be told, or else in instances."""
        return self.instances(counts) * (self.days or 1)

    def caught_by(self, alarms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The episodes that have an alarm, and how early the first came."""
        episodes, now, onset = self.episodes, self.cohort.instances.now, self.cohort.onset
        first = episodes.first_alarms(alarms)
        # Labels do not say when the outcome was, so its last positive instance stands in.
        due = now[episodes.stop - 1] if onset is None else onset[episodes.first]
        return np.flatnonzero(first >= 0), (due - now[first])[first >= 0] / self._scale


def alarm_measure(scored: Scored, threshold: float) -> Measure:
    (cohort, risks, alarms), exposure = scored, Exposure(scored.cohort)
    of_labels = [alarms, alarms & cohort.labels, net_benefits(risks, cohort.labels, threshold)]
    by_instance = alarms, *(cohort.stands_for * each for each in of_labels)
    weights = np.bincount(cohort.groups, cohort.stands_for)
    by_entity = np.array([np.bincount(cohort.groups, each) for each in by_instance])
    involved = np.flatnonzero(by_entity.any(axis=0))
    by_entity = by_entity.take(involved, axis=1)
    caught, leads = exposure.caught_by(alarms)
    warned = exposure.owners[caught]

    def measure(counts: np.ndarray) -> dict[str, float]:
        size = exposure.instances(counts)
        alarm_count, judged, right, benefit = np.einsum("ki,i->k", by_entity, counts[involved])
        found = {
            "net benefit": benefit / np.einsum("i,i", counts, weights),
            "outcomes caught": counts[warned].sum() / counts[exposure.owners].sum(),
            "alarms that were right": right / judged,
            exposure.load_name: alarm_count / size / (exposure.days or 1),
        }
        if exposure.lead_name:
            drawn = np.repeat(leads, counts[warned])
            found[exposure.lead_name] = np.median(drawn) if len(drawn) else np.nan
        return found

    return measure


def _lead_unit(clock: Clock) -> tuple[float, str]:
    return (
        (3600 * TICKS, "hours")
        if clock.kind == "timestamp"
        else (TICKS, clock.unit or "time units")
    )
