"""Alarms: a threshold on the risk that meets a budget, with repeats silenced."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forewarn.base.clock import TICKS, Clock, in_units
from forewarn.base.errors import OptionError
from forewarn.base.kernel import lean_kernel
from forewarn.base.options import given
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.stored import Alarm
from forewarn.states.instances import Instances

_THRESHOLDS = 400
# By default, an alarm needs a risk well above the usual, and alarms may not swamp the outcomes.
_TIMES_USUAL_ODDS, _ALARMS_AN_OUTCOME = 2.5, 4


@dataclass(frozen=True)
class Budget:
    rate: float | None = None
    sensitivity: float | None = None
    silence: int | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and self.sensitivity is not None:
            raise OptionError(
                "Give `alarm_rate=` or `sensitivity=`, not both: each sets the other."
            )
        if self.rate is not None and not 0 < self.rate < float("inf"):
            raise OptionError(f"`alarm_rate=` must be above 0, not {self.rate}.")
        if self.sensitivity is not None and not 0 < self.sensitivity <= 1:
            raise OptionError(
                f"`sensitivity=` is a share, above 0 and at most 1, not {self.sensitivity}."
            )


class Episodes(NamedTuple):
    """Unbroken runs of an entity's positive instances: each is one outcome to be caught."""

    first: np.ndarray  # (episodes,) each has the instances from `first` up to `stop`
    stop: np.ndarray

    def first_alarms(self, alarms: np.ndarray) -> np.ndarray:
        """The instance of each one's first alarm, or -1."""
        raised = np.append(np.flatnonzero(alarms), len(alarms))
        first = raised[np.searchsorted(raised, self.first)]
        return np.where(first < self.stop, first, -1)


def episodes_of(cohort: Cohort) -> Episodes:
    labels = cohort.labels
    joined = labels[1:] & labels[:-1] & (np.diff(cohort.groups) == 0)
    if cohort.onset is not None:
        joined &= np.diff(cohort.onset) == 0
    first = np.flatnonzero(labels & ~np.append(False, joined))
    return Episodes(first, np.flatnonzero(labels & ~np.append(joined, False)) + 1)


def usual_step(instances: Instances) -> int:
    """The median time between an entity's instances, or 0 where most entities have one."""
    steps = np.diff(instances.now)[np.diff(instances.entity) == 0]
    return int(np.median(steps)) if 2 * len(steps) >= len(instances.now) > 0 else 0


def days_an_instance(step: int, clock: Clock) -> float | None:
    """How long each instance watches its entity, if that can be told."""
    return step / TICKS * float(clock.seconds) / 86400 if step and clock.seconds else None


def raise_alarms(
    instances: Instances, risks: np.ndarray, threshold: float, silence: int
) -> np.ndarray:
    alarms = risks >= threshold
    if silence:
        _silence_repeats(instances, silence, alarms)
    return alarms


@lean_kernel
def _silence_repeats(instances: Instances, silence: int, alarms: np.ndarray) -> None:
    """Clear those of the (instances,) `alarms` that follow another within `silence`."""
    last = -1
    for i in range(len(alarms)):
        if not alarms[i]:
            continue
        if last >= 0 and instances.entity[last] == instances.entity[i]:
            # The same point, asked for twice, gets the same answer.
            alarms[i] = not 0 < instances.now[i] - instances.now[last] < silence
        if alarms[i]:
            last = i


def set_alarm(
    held_out: Cohort,
    ranked_by: np.ndarray,
    final_risks: np.ndarray,
    budget: Budget,
    horizon: int | None,
) -> Alarm:
    """The threshold that meets the budget on these instances.

    `ranked_by` are risks from models that never saw their entities. They give the order, and the
    `final_risks` of the model itself the scale: a short model has few distinct risks, and a
    threshold taken from another model could fall just above all of them.
    """
    risks = np.empty(len(final_risks))
    risks[np.argsort(ranked_by, kind="stable")] = np.sort(final_risks)
    step, episodes = usual_step(held_out.instances), episodes_of(held_out)
    days = days_an_instance(step, held_out.clock)
    silence = budget.silence
    if silence is None:
        # No longer than an outcome's own warning time, or an early false alarm would mask it.
        silence = horizon or step * int(np.median(episodes.stop - episodes.first))

    def measured(threshold: float) -> Alarm:
        alarms = raise_alarms(held_out.instances, risks, threshold, silence)
        return Alarm(
            threshold=threshold,
            silence=in_units(silence),
            rate=np.count_nonzero(alarms) / len(alarms) / (days or 1),
            per="entity-day" if days else "instance",
            sensitivity=(episodes.first_alarms(alarms) >= 0).mean(),
            budget=given(rate=budget.rate, sensitivity=budget.sensitivity),  # type: ignore[arg-type]
        )

    tried = [measured(threshold) for threshold in _thresholds(risks)]
    if budget.sensitivity is not None:
        for alarm in tried:
            if alarm.sensitivity >= budget.sensitivity:
                return alarm
        raise OptionError(
            f"No threshold catches {budget.sensitivity:.0%} of outcomes; the most is "
            f"{max(alarm.sensitivity for alarm in tried):.0%}. Lower `sensitivity=` or `silence=`."
        )
    if budget.rate is None:
        return _default_alarm(tried, risks, len(episodes.first) / len(risks) / (days or 1))
    if tried[0].rate > budget.rate:
        raise OptionError(
            f"`alarm_rate={budget.rate:g}` would allow no alarm at all: this model's highest risk "
            f"alone raises {tried[0].rate:.2g} per {tried[0].per}. Allow a little more than that."
        )
    return [alarm for alarm in tried if alarm.rate <= budget.rate][-1]


def _default_alarm(tried: list[Alarm], risks: np.ndarray, outcome_rate: float) -> Alarm:
    """The lowest threshold that staff would keep answering, whatever the data and its units."""
    least_odds = _TIMES_USUAL_ODDS * risks.mean() / (1 - risks.mean())
    highest_below = risks.max(where=risks < least_odds / (1 + least_odds), initial=-1)
    usable = [
        alarm
        for alarm in tried
        if alarm.threshold > highest_below and alarm.rate <= _ALARMS_AN_OUTCOME * outcome_rate
    ]
    return usable[-1] if usable else tried[0]


def _thresholds(risks: np.ndarray) -> list[float]:
    """From the highest down, each midway between two risks so that rounding cannot cross it."""
    distinct = np.unique(risks.round(12))
    shares = np.geomspace(1 / len(risks), 1, _THRESHOLDS)
    places = np.searchsorted(distinct, np.quantile(risks.round(12), 1 - shares, method="higher"))
    # One below every risk would be no warning at all.
    places = np.unique(places.clip(min(1, len(distinct) - 1)))[::-1]
    return ((distinct + np.append(0, distinct[:-1])) / 2)[places].tolist()
