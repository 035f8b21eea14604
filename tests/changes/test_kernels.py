"""Each compiled kernel against a slow, obvious twin."""

from collections import Counter
from dataclasses import replace
from itertools import permutations

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from forewarn.changes import daytests, evidence, facets, lens, novelty, shard
from forewarn.changes import weeks as weeks_module
from forewarn.changes.branches import by_code
from forewarn.changes.calendar import Calendar
from forewarn.changes.daytests import INTERACTION, SHIFT
from forewarn.changes.fisher import f_tail
from forewarn.changes.history import DAY, Column
from forewarn.changes.periods import Periods
from forewarn.changes.trees import Place
from forewarn.changes.weeks import Weeks, week_starts

# Python cannot call what only kernels do, so these are compiled again with a wrapper.
weekly, noise_of, contrast, p_value, rate_tests, pair_surplus = (
    numba.njit(each.py_func, error_model="numpy")
    for each in (
        weeks_module.weekly, evidence.noise_of, evidence.contrast, evidence.p_value,
        daytests.rate_tests, facets._pair_surplus,
    )
)  # fmt: skip


def share_tests(day, split, group, category, shape):
    table, p_values = np.zeros((2, *shape)), np.zeros(daytests.TESTS)
    group, category, rows = group.astype(np.uint8), category.astype(np.uint8), np.arange(len(day))
    daytests.share_tests(
        rows.astype(np.uint32), day.astype(np.uint32), split, group, category, table, p_values
    )
    return table, p_values


@given(st.floats(1, 500), st.floats(1, 1e6), st.floats(1e-6, 300))
@settings(deadline=None)
def test_the_f_tail_is_scipys(between, within, ratio):
    twin = stats.f.sf(ratio, between, within)
    assert f_tail(between, within, ratio) == pytest.approx(twin, rel=1e-6, abs=1e-200)
    assert [f_tail(between, within, each) for each in (-1.0, 0.0, np.inf)] == [1, 1, 0]


def test_daily_counts_weigh_each_hour_by_its_root(history):
    days, sizes = facets.daily_facets(history).days, Counter(history.hours.tolist())
    expected = np.zeros((140, 15))
    for hour, kind in zip(history.hours.tolist(), history.kind.tolist(), strict=True):
        expected[hour // 24, [hour % 24 // 2, 12 + kind]] += sizes[hour] ** -0.5
    assert np.diff(days.running, axis=0)[:, np.r_[:12, 13:16]] == pytest.approx(expected)
    assert days.activity == pytest.approx(expected[:, 12:].sum(1))


@settings(deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=5))
def test_pair_surplus_is_the_count_less_its_mean_over_every_shuffle(events):
    kinds, opens = map(np.array, zip(*events, strict=True))

    def pairs(order):
        joined = [3 * order[at - 1] + order[at] for at in range(1, len(order)) if not opens[at]]
        return np.bincount(np.array(joined, int), minlength=9)

    table = np.zeros((1, 10))
    pair_surplus(0 * kinds, kinds, opens, table, 0, 3)
    shuffled = np.mean([pairs(order) for order in permutations(kinds)], 0)
    assert table[0, :9] == pytest.approx(pairs(kinds) - shuffled)
    assert table[0, 9] == pairs(kinds).sum()


@pytest.mark.parametrize(
    ("since", "stop", "most"), [(0, 138, 99), (30, 140, 99), (0, 101, 5), (0, 6, 9)]
)
def test_weeks_count_back_from_the_last_day(since, stop, most):
    observed = np.random.default_rng(5).random(140) > 0.4
    usable = [day for day in range(stop % 7, stop, 7) if observed[day : day + 7].sum() >= 4]
    twin = [day for day in usable if day >= since][-most:]
    assert week_starts(observed, since, stop, most).tolist() == [*twin, stop]


def test_weeks_are_scaled_roots_of_shares(history):
    daily, starts = facets.daily_facets(history).days, week_starts(history.observed, 0, 138, 99)
    weeks, days = weekly(daily, starts), starts[:-1, None] + np.arange(7)
    seen = history.observed[days]
    counts = np.diff(daily.running, axis=0)[days].sum(1)[:, 13:16]
    sizes = counts.sum(1)
    roots = 2**0.5 * (counts / sizes[:, None] + 1.5 / sizes.mean()) ** 0.25
    weights = 2 * sizes / (sizes + sizes.mean())
    noise = (np.diff(roots, axis=0).T ** 2 / (1 / weights[1:] + 1 / weights[:-1])).mean(1)
    scaled = roots / np.sqrt(noise + 2 * (noise**2).sum() / noise.sum() + 0.01**2)
    assert weeks.values[:, weeks.edges[3] : weeks.edges[4]] == pytest.approx(scaled)
    assert weeks.weights[:, 3] == pytest.approx(weights)

    usual = daily.activity[days].sum(0) / seen.sum(0)
    covered = seen @ usual / usual.sum()
    level = daily.activity[days].sum(1) / covered / usual.sum()
    volume = weeks.values[:, 0] / (level + 0.05) ** 0.25
    assert not seen.all() and volume == pytest.approx(volume[0])
    assert weeks.weights[:, 0] == pytest.approx(covered)


def test_contrast_and_noise_match_their_definitions():
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=(30, 5)), rng.uniform(0.5, 1.5, (30, 2))
    weights[:, 0] = 1
    sums = [
        np.cumsum(np.vstack([0 * x[0], x]), 0)
        for x in (values * weights[:, [0, 1, 1, 1, 1]], weights)
    ]
    weeks = Weeks(values, weights, *sums, np.array([0, 1, 5]), np.zeros(2, bool))
    squares = [contrast(weeks, facet, (0, 20), (20, 30)) for facet in range(2)]
    noise = noise_of(weeks, np.array([0, 20, 30]), 0.0)
    twin = stats.ttest_ind(values[:20, 0], values[20:, 0]).pvalue
    assert p_value(noise, 0, squares[0], 1) == pytest.approx(twin)
    assert p_value(noise, 0, squares[0], 10) > twin  # drift makes a long mean less sure

    sides = [(values[rows, 1:], weights[rows, 1]) for rows in (slice(20), slice(20, 30))]
    means = [np.average(x, 0, w) for x, w in sides]
    size = 1 / sum(1 / w.sum() for _, w in sides)
    assert squares[1] == pytest.approx(size * ((means[0] - means[1]) ** 2).sum())
    left = np.vstack(
        [(x - mean) * w[:, None] ** 0.5 for (x, w), mean in zip(sides, means, strict=True)]
    )
    assert noise.variance[1] == pytest.approx((left**2).sum() / 28)
    spread = np.linalg.eigvalsh(left.T @ left)
    plain = spread.sum() ** 2 / (spread**2).sum()
    assert noise.dimensions[1] == pytest.approx(min((29 * plain - 2) / (28 - plain), 4))


def _left_over(values, weights, *factors):
    """The weighted sum of squares that a least-squares fit on these factors leaves."""
    design = (
        np.hstack([factor[:, None] == np.unique(factor) for factor in factors])
        * weights[:, None] ** 0.5
    )
    target = values * weights[:, None] ** 0.5
    return ((target - design @ np.linalg.lstsq(design, target)[0]) ** 2).sum()


def test_share_tests_are_an_analysis_of_variance_of_days():
    rng = np.random.default_rng(2)
    day = np.sort(rng.integers(40, size=900))
    group, category = rng.integers(3, size=900), rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    table, tests = share_tests(day, 25, group, category, (3, 3))
    cells = np.zeros((40, 3, 3))
    np.add.at(cells, (day, group, category), 1)
    assert (table == [cells[:25].sum(0), cells[25:].sum(0)]).all()

    days, groups = np.nonzero(cells.sum(2))
    sizes, overall, side = cells.sum(2)[days, groups], cells.sum((0, 1)) / 900, days >= 25
    values = cells[days, groups] / sizes[:, None] / np.sqrt(overall + 0.02)
    dimensions = (overall * (1 - overall) / (overall + 0.02)).sum()

    def p(squares, effects, within, freedom):
        return stats.f.sf(
            squares / effects / (within / freedom), effects * dimensions, freedom * dimensions
        )

    full, additive, plain = (
        _left_over(values, sizes**0.5, *each)
        for each in ([2 * groups + side], [groups, side], [groups])
    )
    assert tests[SHIFT] == pytest.approx(p(plain - additive, 1, full, len(days) - 6))
    assert tests[INTERACTION] == pytest.approx(p(additive - full, 2, full, len(days) - 6))
    apart, together = (
        _left_over(values[side], sizes[side] ** 0.5, each[side]) for each in (groups, 0 * groups)
    )
    assert tests[1] == pytest.approx(p(together - apart, 2, apart, side.sum() - 3))


def test_rate_tests_compare_roots_of_daily_counts():
    counts = np.random.default_rng(3).negative_binomial(3, 0.2, 42)
    twin = stats.ttest_ind(counts[:21] ** 0.5, counts[21:] ** 0.5).pvalue
    assert rate_tests(counts, 21, np.zeros(42, int))[0] == pytest.approx(twin)
    week = np.tile([90, 10, 10, 10, 10, 10, 10], 4)
    assert rate_tests(np.r_[week, 4 * week], 28, np.arange(56) % 7) == pytest.approx(
        (0, 1), abs=1e-6
    )
    assert rate_tests(np.r_[week, week[::-1]], 28, np.arange(56) % 7)[1] < 1e-6


@pytest.mark.parametrize("before", [range(70), range(60, 70)])
@pytest.mark.parametrize("path", [(), ((0, 2),), ((1, 5),), ((2, 1), (0, 3))])
def test_a_branch_is_measured_on_its_own_events(history, before, path):
    device = Column(np.arange(len(history.wall)) // 2 % 3.0, list("xyz"))
    history = replace(history, columns={"device": device})
    periods = Periods.of(history, before, range(70, 140), Calendar())
    coded, place = periods.coded, Place.root(periods, "gain")
    own = np.ones(len(coded.day), bool)
    for attribute, code in path:
        place = place.branches(attribute, range(coded.widths[attribute]))[code]
        own &= coded.codes[attribute] == code
    day, kind, split, short = coded.day[own], coded.kind[own], coded.split, len(before) < 14
    assert place.events == [(day < split).sum(), (day >= split).sum()]

    strata = coded.weekdays * (not short)
    if 0 in dict(path):
        strata = np.where(coded.weekdays == dict(path)[0], 0, -1)
    assert place.days == [(side >= 0).sum() for side in np.split(strata, [split])]
    p_volume, p_spread = rate_tests(np.bincount(day, minlength=len(strata)), split, strata)
    group = 0 * day if short else coded.codes[0, own]
    p_mix = share_tests(day, split, group, kind, (7, 3))[1][SHIFT]
    assert (place.p_volume, place.p_mix) == pytest.approx((p_volume, p_mix))
    assert place.open == sorted({0, 1, 2} - set(dict(path)))
    for attribute in place.open:
        codes, width = coded.codes[attribute, own], coded.widths[attribute]
        table, p_values = share_tests(day, split, codes, kind, (width, 3))
        spread = share_tests(day, split, 0 * day, codes, (1, width))[1][SHIFT]
        assert (place.by(attribute) == table).all()
        assert place.tests[attribute] == pytest.approx(
            [*p_values, spread if attribute else p_spread]
        )


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1))
def test_grouping_and_counting(rows):
    entity, day = map(np.array, zip(*rows, strict=True))
    order, offsets = by_code(np.arange(len(entity), dtype=np.uint32), entity.astype(np.uint32), 5)
    assert order.tolist() == sorted(range(len(rows)), key=lambda row: entity[row])
    assert offsets.tolist() == [(entity < code).sum() for code in range(6)]
    active, events, hours = lens._day_counts(day[order] * DAY + DAY // 2, offsets, 0, 6)
    assert (hours[:, 12] == events).all() and hours.sum() == events.sum()
    assert events.tolist() == [(day == each).sum() for each in range(6)]
    assert active.tolist() == [len(set(entity[day == each])) for each in range(6)]
    new, old = shard.by_first_appearance(entity.astype(np.int32), 5)
    assert old.tolist() == list(dict.fromkeys(entity.tolist())) and (old[new] == entity).all()


@given(st.lists(st.lists(st.integers(-1, 4), min_size=1, max_size=6), min_size=1, max_size=8))
def test_surprise_is_the_evidence_for_a_stranger(days):
    offsets = np.cumsum([0, *map(len, days)])
    bits = novelty._surprise(offsets, np.concatenate(days), 5)[0]
    past, fresh = Counter(), 0.0
    for day, codes in enumerate(days):
        today = {code: count**0.5 for code, count in Counter(codes).items() if code >= 0}
        new, evidence = (fresh + 0.5) / (past.total() + 1), 0
        for code, say in today.items():
            ratio = new**0.5 / new
            if code in past:
                stranger = (
                    (1 - new**0.5) * past[code] ** 0.5 / sum(each**0.5 for each in past.values())
                )
                ratio = min(ratio, stranger / ((1 - new) * past[code] / past.total()))
            evidence += say * np.log2(ratio)
        assert bits[day] == pytest.approx(evidence / max(sum(today.values()), 1) ** 0.5, abs=1e-9)
        fresh = (
            fresh + sum(say for code, say in today.items() if code not in past)
        ) / novelty._GROWTH
        past = Counter(
            {code: (past[code] + today.get(code, 0)) / novelty._GROWTH for code in {*past, *today}}
        )


def test_volume_surprise_is_a_ratio_of_t_densities():
    events = np.random.default_rng(4).integers(1, 40, 30)
    bits, usual = novelty._volume_surprise(events)
    sizes, weights = np.log(events[:-1]), novelty._GROWTH ** np.arange(29)
    mean = np.average(sizes, weights=weights)
    scale = np.sqrt(np.average((sizes - mean) ** 2, weights=weights) + 0.1)
    wide, own = stats.t.pdf(np.log(events[-1]), [2, 8], mean, [2 * scale, scale])
    assert (bits[-1], usual[-1]) == pytest.approx((np.log2(wide / own), np.exp(mean)))
