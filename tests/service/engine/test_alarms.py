"""The budget of alarms, whatever the rate of scoring."""

import numpy as np
import pytest

from forewarn.risk.stored import Alarm, Task
from forewarn.service.engine.alarms import AlarmRule

HOUR, ENTITIES, DAYS = 3600 * 10**6, 100, 60


@pytest.mark.parametrize("minutes", [360, 60, 15])
def test_passing_peaks_keep_to_the_budget(model, embedded, minutes):
    """One score in a hundred is high, so a look each 6 hours gives 0.04 alarms a day."""
    alarm = Alarm(threshold=0.3, silence=6 * 3600, rate=0.04, per="entity-day", sensitivity=0.5)
    task = Task(horizon=6 * 3600, every=6 * 3600, rule=None)
    rule = AlarmRule(1, model.file.model_copy(update={"alarm": alarm, "task": task}))
    entities = [{"above": 0, "scored_at": None, "alarmed_at": None} for _ in range(ENTITIES)]
    rng, times, raised = np.random.default_rng(0), np.arange(0, 6 * HOUR, minutes * HOUR // 60), 0
    codes = np.repeat(np.arange(ENTITIES), len(times))
    with embedded(model).database.writing() as db:
        for step in range(4 * DAYS):
            moments = np.tile(times + 6 * HOUR * step, ENTITIES)
            risks = np.where(rng.random(len(codes)) < 0.01, 0.35, 0.1)
            for place in rule.raised(db, entities, codes, moments, risks):
                entities[codes[place]]["alarmed_at"], raised = moments[place], raised + 1
            for entity in entities:
                entity["scored_at"] = moments[-1]
        assert raised == pytest.approx(0.04 * ENTITIES * DAYS, rel=0.2)
        calm = [{"above": 0, "scored_at": 0, "alarmed_at": None}] * 30
        very_high = rule.raised(db, calm, np.arange(30), np.full(30, HOUR), np.full(30, 0.6))
        assert len(very_high) == 30
