"""Which high scores raise an alarm: the model's silence, and its budget at any rate of scoring.

A budget holds for one look at each entity in each of the model's steps. The monitor looks more
often, and would catch more passing peaks. So each step earns credit and each alarm spends it, and
an alarm between steps waits for the next one while the credit is spent.
"""

import numpy as np

from forewarn.base.clock import FOREVER, in_ticks
from forewarn.risk.alarms import days_an_instance
from forewarn.risk.stored import ModelFile
from forewarn.service import store
from forewarn.service.store.columns import run_starts

_MOST_CREDIT = 10  # alarms, either way, so that a quiet or a busy month is soon forgotten
_URGENT_ODDS = 2  # times those of the threshold, at which an alarm never waits


class AlarmRule:
    def __init__(self, model: int, file: ModelFile) -> None:
        self.model = model
        alarm, task = file.alarm, file.task
        self.threshold = alarm.threshold if alarm else np.inf
        self.refractory = in_ticks(alarm.silence) if alarm else 0
        self.fresh_for = in_ticks(file.fresh_for)
        self.step, self.credit_a_step, self.urgent = 0, 0.0, 0.0
        if alarm and task and task.every != "visit" and self.refractory:
            self.step = in_ticks(task.every)
            days = days_an_instance(self.step, file.time) if alarm.per == "entity-day" else 1
            self.credit_a_step = alarm.rate * (days or 1)
            scaled = _URGENT_ODDS * self.threshold
            self.urgent = scaled / (1 - self.threshold + scaled)

    def raised(
        self, db: store.Connection, entities: list[store.Row], codes: np.ndarray,
        moments: np.ndarray, risks: np.ndarray,
    ) -> list[int]:  # fmt: skip
        """The places that alarm, among scores in order of entity and time.

        `codes`, `moments` and `risks` are (scores,). A code is a place in `entities`, which are as
        they stood before these scores. Each has at least one.
        """
        starts, high = run_starts(codes), risks >= self.threshold
        if not self.refractory:
            # With no refractory period it would alarm at every reading, so only crossings count.
            was_high = np.roll(high, 1)
            was_high[starts] = [entity["above"] for entity in entities]
            high &= ~was_high
        never_waits, credit = risks >= self.urgent, 0.0
        if self.step:
            before = np.roll(moments, 1)
            before[starts] = [_or_never(entity["scored_at"]) for entity in entities]
            begins_step = moments // self.step > before // self.step
            never_waits |= begins_step
            credit = _MOST_CREDIT - store.models.alarms_spent(db, self.model)
            credit += self.credit_a_step * int((begins_step & (before > -FOREVER)).sum())
        places, alarmed_at = [], dict[int, int]()
        for place in np.flatnonzero(high).tolist():
            code, moment = int(codes[place]), int(moments[place])
            last = alarmed_at.get(code, _or_never(entities[code]["alarmed_at"]))
            is_due = moment - last >= max(self.refractory or self.fresh_for, 1)
            if is_due and (never_waits[place] or credit >= 1):
                places.append(place)
                alarmed_at[code], credit = moment, credit - 1
        if self.step:
            spent = _MOST_CREDIT - min(max(credit, -_MOST_CREDIT), _MOST_CREDIT)
            store.models.set_alarms_spent(db, self.model, spent)
        return places


def _or_never(moment: int | None) -> int:
    return -FOREVER if moment is None else moment
