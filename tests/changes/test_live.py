import numpy as np
import pytest

from forewarn.changes import live
from forewarn.changes.facets import Daily, Shares

RISE, RETURN, DAYS = 280, 560, 602


def rise_and_return(seed):
    """A rise in volume that is seldom sure within six weeks, and then a clearer fall."""
    level = np.repeat([100.0, 113.0, 92.0], np.diff([0, RISE, RETURN, DAYS]))
    activity = level * np.random.default_rng(seed).gamma(16, 1 / 16, DAYS)
    mix = Shares("mix", activity[:, None], activity)
    return Daily.of(activity, np.ones(DAYS, bool), [mix])


def test_a_change_too_faint_to_report_does_not_hide_the_next(monkeypatch):
    def found():
        steps = [
            step for seed in range(40) for step in live.as_it_happens(rise_and_return(seed), 0.05)
        ]
        falls = sum(step.detected > RETURN for step in steps)
        return falls, len(steps) - falls

    falls, others = found()
    monkeypatch.setattr(live, "_FAINT", 0)
    blurred_falls, blurred_others = found()
    assert falls >= blurred_falls + 8
    assert others <= blurred_others + 2


def test_the_facet_that_changed_last_gets_more_of_the_budget():
    level = np.repeat([100.0, 200.0, 100.0], np.diff([0, RISE, RETURN, DAYS]))
    activity = level * np.random.default_rng(0).gamma(16, 1 / 16, DAYS)
    daily = Daily.of(activity, np.ones(DAYS, bool), [])
    rich, poor = (
        live.as_it_happens(daily._replace(budget=np.array([part, 1 - part])), 0.05)
        for part in (1.0, 0.01)
    )
    ratios = [one.p_value / other.p_value for one, other in zip(poor, rich, strict=True)]
    assert ratios == pytest.approx([100, 2], rel=0.02)
