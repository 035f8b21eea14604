"""Scores side by side at one load of alarms, on the same instances and the same resamples."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.risk.alarms import raise_alarms
from forewarn.risk.evaluation.metrics import Exposure, Measure, ranking_measure, with_intervals

_THRESHOLDS = 80


class Setting(NamedTuple):
    """What a score does at one threshold."""

    threshold: float
    alarms: np.ndarray  # the instances that raise one
    alarmed: np.ndarray  # the entity of each of those
    caught: np.ndarray  # the episodes with an alarm in them
    leads: np.ndarray  # of each of those


@dataclass(frozen=True)
class Contender:
    """A model, a written chart or a table of scores."""

    name: str
    scores: np.ndarray  # (instances,) higher is worse
    threshold: float | None  # of the alarm that it came with
    exposure: Exposure
    silence: int  # the same for all, or loads would not be comparable

    def at(self, threshold: float) -> Setting:
        exposure, cohort = self.exposure, self.exposure.cohort
        alarms = raise_alarms(cohort.instances, self.scores, threshold, self.silence)
        raised = np.flatnonzero(alarms)
        return Setting(threshold, raised, cohort.groups[raised], *exposure.caught_by(alarms))

    @cached_property
    def settings(self) -> list[Setting]:
        """From no alarm to the most."""
        levels = np.unique(self.scores)
        if len(levels) > _THRESHOLDS:
            shares = np.geomspace(max(1e-4, 1 / len(self.scores)), 1, _THRESHOLDS)
            levels = np.quantile(self.scores, 1 - shares, method="higher")
        levels = np.append(levels, self.scores[self.scores >= self._level].min(initial=np.inf))
        return [self.at(level) for level in np.union1d(levels, [np.inf])[::-1]]

    @cached_property
    def usual(self) -> Setting:
        """At the alarm that it came with."""
        return self.at(self._level)

    @property
    def _level(self) -> float:
        return np.inf if self.threshold is None else self.threshold

    def matching(self, other: "Contender", counts: np.ndarray) -> list[tuple[float, Setting]]:
        """Settings with weights, such that it raises as many alarms as the `other` usually does.

        No threshold of a coarse score may do that. The two either side are mixed, as if each were
        used for a share of the entities.
        """
        if other is self:
            return [(1, self.usual)]

        def load(setting: Setting) -> int:
            return int(counts[setting.alarmed].sum())

        wanted = load(other.usual)
        place = bisect_left(self.settings, wanted, 1, len(self.settings) - 1, key=load)
        fewer, more = self.settings[place - 1 : place + 1]
        weight = (wanted - load(fewer)) / max(load(more) - load(fewer), 1)
        return [(1 - weight, fewer), (weight, more)]


def comparison_table(model: Contender, rivals: list[Contender], seed: int) -> pl.DataFrame:
    """`group, metric, value, low, high`: each score, and then the model less each rival."""
    measures = {each.name: _measure(each, model) for each in (model, *rivals)}

    def paired(counts: np.ndarray) -> dict[tuple[str, str], float]:
        found = {name: measure(counts) for name, measure in measures.items()}
        for rival in rivals:
            found[f"{model.name} minus {rival.name}"] = {
                metric: value - found[rival.name][metric]
                for metric, value in found[model.name].items()
                if not metric.startswith(model.exposure.load_name)
            }
        return {(name, metric): found[name][metric] for name in found for metric in found[name]}

    entities = len(model.exposure.cohort.firsts)
    return with_intervals([paired], entities, seed, ("group", "metric"))


def _measure(contender: Contender, model: Contender) -> Measure:
    exposure, cohort = contender.exposure, contender.exposure.cohort
    ranking, stands_for = ranking_measure(cohort, contender.scores), cohort.stands_for
    contender.settings, model.usual  # noqa: B018 - once, and not in every thread

    def measure(counts: np.ndarray) -> dict[str, float]:
        if model.threshold is None:
            return ranking(counts)
        alarms = judged = right = np.float64(0)
        leads, weights = [], []
        for weight, setting in contender.matching(model, counts):
            drawn = weight * counts[setting.alarmed]
            weighted = drawn * stands_for[setting.alarms]
            alarms, judged = alarms + drawn.sum(), judged + weighted.sum()
            right += weighted[cohort.labels[setting.alarms]].sum()
            leads.append(setting.leads)
            weights.append(weight * counts[exposure.owners[setting.caught]])
        caught = np.concatenate(weights)
        found = {
            exposure.load_name: alarms / exposure.watched(counts),
            "outcomes caught": caught.sum() / counts[exposure.owners].sum(),
            "alarms for each true one": judged / right,
        }
        if exposure.lead_name:
            found[exposure.lead_name] = _median(np.concatenate(leads), caught)
        return found | ranking(counts)

    return measure


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    """With whole weights, the plain median of the values repeated so often."""
    if not weights.sum() > 0:
        return np.nan
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    middle = [below.searchsorted(below[-1] / 2, "left"), below.searchsorted(below[-1] / 2, "right")]
    return float(values[order[middle]].mean())


def tradeoff_table(contenders: list[Contender]) -> pl.DataFrame:
    """Each `score` at each `threshold`: its load, what it catches, and whether it is `in use`."""
    exposure = contenders[0].exposure
    watched = exposure.watched(np.ones(len(exposure.cohort.firsts)))
    rows = [
        (
            contender.name,
            setting.threshold,
            len(setting.alarms) / watched,
            len(setting.caught) / max(len(exposure.owners), 1),
            np.array_equal(setting.alarms, contender.usual.alarms),
        )
        for contender in contenders
        for setting in contender.settings[1:]
    ]
    columns = ["score", "threshold", exposure.load_name, "outcomes caught", "in use"]
    return pl.DataFrame(rows, columns, orient="row")
