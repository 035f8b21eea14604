from dataclasses import replace

import numpy as np
import pytest
from changes.helpers import rate_tests, share_tests
from sklearn.metrics import mutual_info_score

import forewarn
from forewarn.changes.explain.differences import TreeComparison
from forewarn.changes.explain.periods import PeriodPair
from forewarn.changes.explain.trees import Subset, improvement
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import AttributeValues
from forewarn.changes.stats.anova import SHIFT
from forewarn.simulate import simulate_people


@pytest.mark.parametrize("before", [range(70), range(60, 70)])
@pytest.mark.parametrize("path", [(), ((0, 2),), ((1, 5),), ((2, 1), (0, 3))])
def test_a_branch_is_measured_on_the_events_that_reach_it(history, before, path):
    device = AttributeValues(np.arange(len(history.wall)) // 2 % 3.0, list("xyz"))
    history = replace(history, columns={"device": device})
    periods = PeriodPair.of(history, before, range(70, 140), Calendar())
    coded, subset = periods.coded, Subset.root(periods, "gain")
    part = np.ones(len(coded.day), bool)
    for attribute, code in path:
        subset = subset.branches(attribute, range(coded.widths[attribute]))[code]
        part &= coded.codes[attribute] == code
    day, kind, split, short = coded.day[part], coded.kind[part], coded.split, len(before) < 14
    assert subset.events == [(day < split).sum(), (day >= split).sum()]

    strata = coded.weekdays * (not short)
    if 0 in dict(path):
        strata = np.where(coded.weekdays == dict(path)[0], 0, -1)
    assert subset.days == [(side >= 0).sum() for side in np.split(strata, [split])]
    p_volume, p_spread = rate_tests(np.bincount(day, minlength=len(strata)), split, strata)
    group = 0 * day if short else coded.codes[0, part]
    p_mix = share_tests(day, split, group, kind, (7, 3))[1][SHIFT]
    assert (subset.p_volume, subset.p_mix) == pytest.approx((p_volume, p_mix))
    assert subset.candidates == sorted({0, 1, 2} - set(dict(path)))
    for attribute in subset.candidates:
        codes, width = coded.codes[attribute, part], coded.widths[attribute]
        table, p_values = share_tests(day, split, codes, kind, (width, 3))
        spread = share_tests(day, split, 0 * day, codes, (1, width))[1][SHIFT]
        assert (subset.by(attribute) == table).all()
        assert subset.tests[attribute] == pytest.approx(
            [*p_values, spread if attribute else p_spread]
        )


def test_criteria_match_their_definitions():
    table = np.array([[5, 1, 0], [2, 6, 2], [0, 0, 4]])
    gain, sizes = mutual_info_score(None, None, contingency=table) / np.log(2), table.sum(1) / 20
    assert improvement(table, "gain") == pytest.approx(gain)
    assert improvement(table, "gain-ratio") == pytest.approx(gain / -(sizes @ np.log2(sizes)))
    gini = [1 - ((row / row.sum()) ** 2).sum() for row in (table.sum(0), *table)]
    assert improvement(table, "gini") == pytest.approx(gini[0] - sizes @ gini[1:])


@pytest.mark.parametrize("least", [5, 40, 150])
def test_a_walk_passes_over_no_difference_of_the_size_asked_for(least):
    events = simulate_people(["time_of_day"], days=330, seed=3).events
    (history,) = forewarn.survey_changes(events).event_log.histories()
    periods = PeriodPair.of(history, range(45), range(220, 320), Calendar())
    whole, some = (TreeComparison(periods).walk(each) for each in (0, least))
    large = [
        [(each.path, each.text) for each in walk if each.events >= least] for walk in (whole, some)
    ]
    assert large[0] == large[1] != []
