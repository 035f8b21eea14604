import numpy as np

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
