import numpy as np
import pytest
from changes.helpers import MIX, best_cut, naive_p_value, near, raised, weeks_until

from forewarn.changes.detect import online
from forewarn.changes.log.facets import DailyFacets, ShareFacet

RISE, RETURN, END = 280, 560, 602


def rise_and_return(seed):
    """A rise in volume that is seldom sure within six weeks, and then a clearer fall."""
    level = np.repeat([100.0, 113.0, 92.0], np.diff([0, RISE, RETURN, END]))
    activity = level * np.random.default_rng(seed).gamma(16, 1 / 16, END)
    mix = ShareFacet("mix", activity[:, None], activity)
    return DailyFacets.of(activity, np.ones(END, bool), [mix])


def test_a_live_alarm_is_a_test_of_the_weeks_known_that_day():
    daily = raised(slice(140, None), 2)
    (step,) = online.online_steps(daily, 0.05)
    weeks, count = weeks_until(daily, step.detected), step.detected // 7
    cut = best_cut(weeks, MIX, range(count - 16, count - 3))
    pace = daily.days.activity[step.detected % 7 : step.detected].sum() / count
    drift = 0.27 * pace / (pace + 20)
    p = naive_p_value(weeks, MIX, (0, cut), (cut, count), [0, cut, count], count - cut, drift)
    assert (step.start, step.detected, step.facet) == (140, 168, "mix")
    assert step.p_value == near(p * 150 * 10 / daily.budget[MIX])


def test_a_change_too_faint_to_report_does_not_hide_the_next(monkeypatch):
    def found():
        steps = [
            step for seed in range(40) for step in online.online_steps(rise_and_return(seed), 0.05)
        ]
        falls = sum(step.detected > RETURN for step in steps)
        return falls, len(steps) - falls

    falls, others = found()
    monkeypatch.setattr(online, "FAINT_LEVEL", 0)
    blurred_falls, blurred_others = found()
    assert falls >= blurred_falls + 8
    assert others <= blurred_others + 2


def test_the_facet_that_changed_last_gets_more_of_the_budget():
    level = np.repeat([100.0, 200.0, 100.0], np.diff([0, RISE, RETURN, END]))
    activity = level * np.random.default_rng(0).gamma(16, 1 / 16, END)
    daily = DailyFacets.of(activity, np.ones(END, bool), [])
    rich, poor = (
        online.online_steps(daily._replace(budget=np.array([part, 1 - part])), 0.05)
        for part in (1.0, 0.01)
    )
    ratios = [one.p_value / other.p_value for one, other in zip(poor, rich, strict=True)]
    assert ratios == pytest.approx([100, 2], rel=0.02)
