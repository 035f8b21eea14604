from changes.helpers import DAYS, MIX, best_cut, naive_p_value, near, raised, weeks_until

from forewarn.changes.detect import offline


def test_the_offline_search_finds_the_best_cut():
    daily = raised(slice(140, None), 2)
    (step,), weeks = offline.offline_steps(daily, 0.05), weeks_until(daily, DAYS)
    cut = best_cut(weeks, MIX, range(4, 37))
    p = naive_p_value(weeks, MIX, (0, cut), (cut, 40), [0, cut, 40], min(cut, 40 - cut))
    assert (step.start, step.facet) == (7 * cut, "mix")
    assert step.p_value == near(p * 600 / daily.budget[MIX])
