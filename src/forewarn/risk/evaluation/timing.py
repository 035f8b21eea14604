"""Results by time since entry, where a score that only works late is plain to see."""

from itertools import pairwise

import numpy as np
import polars as pl

from forewarn.base.clock import Clock
from forewarn.risk.evaluation.comparison import Contender
from forewarn.risk.evaluation.metrics import Measure, ranking_measure, with_intervals
from forewarn.states.scales import rounded

_COLUMNS = ("since entry", "score", "metric")


def timing_table(contenders: list[Contender], elapsed: np.ndarray, seed: int) -> pl.DataFrame:
    """`since entry, score, metric, value, low, high`, or nothing if there is only one period.

    The periods hold like shares of the positive instances. All scores alarm as often as the first
    does over the whole stay. An outcome counts in the period of its last positive instance.
    """
    model = contenders[0]
    exposure, cohort = model.exposure, model.exposure.cohort
    cuts = _cuts(elapsed, cohort.labels, cohort.clock)
    if not cuts:
        return pl.DataFrame()
    words, period = list(map(cohort.clock.words, cuts)), np.searchsorted(cuts, elapsed, "right")
    names = [f"< {words[0]}", *(f"{a} to < {b}" for a, b in pairwise(words)), f">= {words[-1]}"]
    measures = {
        (name, contender.name): _measure(contender, model, period == number)
        for number, name in enumerate(names)
        if (period == number).any()
        for contender in contenders
    }

    def measure(counts: np.ndarray) -> dict[tuple[str, ...], float]:
        return {
            (*key, metric): value
            for key, part in measures.items()
            for metric, value in part(counts).items()
        }

    return with_intervals([measure], len(exposure.cohort.firsts), seed, _COLUMNS)


def _cuts(elapsed: np.ndarray, labels: np.ndarray, clock: Clock) -> list[int]:
    known = elapsed[labels]
    quartiles = np.quantile(known, [0.25, 0.5, 0.75])
    cuts = sorted({rounded(quartile, clock) for quartile in quartiles if quartile > 0})
    return [cut for cut in cuts if 0.1 <= (known < cut).mean() <= 0.9]


def _measure(contender: Contender, model: Contender, rows: np.ndarray) -> Measure:
    exposure, cohort = contender.exposure, contender.exposure.cohort
    part, entities = cohort.take(rows), len(cohort.firsts)
    ranking, present = (
        ranking_measure(part, contender.scores[rows]),
        cohort.groups[rows][part.firsts],
    )
    due = rows[exposure.episodes.stop - 1]
    # By entity: instances, outcomes, alarms and outcomes caught.
    sums = np.zeros((4, entities))
    sums[0] = np.bincount(cohort.groups[rows], minlength=entities)
    sums[1] = np.bincount(exposure.owners[due], minlength=entities)
    for weight, setting in contender.matching(model, np.ones(entities, np.int32)):
        sums[2] += weight * np.bincount(setting.alarmed, rows[setting.alarms], entities)
        warned = exposure.owners[setting.caught]
        sums[3] += weight * np.bincount(warned, due[setting.caught], entities)

    def measure(counts: np.ndarray) -> dict[str, float]:
        instances, outcomes, alarms, caught = np.einsum("ki,i->k", sums, counts)
        found = {"outcomes": outcomes, "AUROC": ranking(counts[present])["AUROC"]}
        if model.threshold is not None:
            found["outcomes caught"] = caught / outcomes
            found[exposure.load_name] = alarms / instances / (exposure.days or 1)
        return found

    return measure
