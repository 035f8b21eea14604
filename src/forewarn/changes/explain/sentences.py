"""Differences in words that can be checked against the log."""

import re

import numpy as np

from forewarn.changes.explain.periods import DAY_SEGMENT, WEEKDAY
from forewarn.changes.explain.trees import AFTER, BEFORE, Subset
from forewarn.changes.stats.levels import usual

_MOSTLY = 0.8  # one kind is named when it makes up this much of a change in volume
_NOUNS = {WEEKDAY: "weekday", DAY_SEGMENT: "time of day"}


def amount(value: float) -> str:
    """
    >>> [amount(value) for value in (0, 0.04, 2.34, 9.0, 27.4, 1234.5)]
    ['0', '0.04', '2.3', '9', '27', '1,234']
    """
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 1 if value >= 1 else 2):g}"


def noun(attribute: str) -> str:
    return _NOUNS.get(attribute, attribute)


def _rates(old: float, new: float, subset: Subset) -> str:
    unit, days = subset.periods.unit_of_time
    days = 1 if 0 in dict(subset.path) else days  # a weekday comes once a week
    return f"{amount(new * days)} a {unit}, was {amount(old * days) if old else 'none'}"


def _where(subset: Subset) -> str:
    attributes = subset.periods.attributes
    phrases = [attributes[at].phrases[code] for at, code in sorted(subset.path)]
    # The user's attributes come last, and only the first of them says "where".
    first = sum(at < 2 for at, _ in subset.path) + 1
    phrases[first:] = ["and" + phrase.removeprefix("where") for phrase in phrases[first:]]
    return "".join(f" {phrase}" for phrase in phrases)


def daily_rates(subset: Subset) -> np.ndarray:
    """(2 periods, kinds) events a day."""
    return subset.counts / np.maximum(subset.days, 1)[:, None]


def overall(subset: Subset) -> str:
    old, new = daily_rates(subset).sum(1)
    return f"All events: {_rates(old, new, subset)}"


def volume(subset: Subset) -> str:
    """Such as "More compose events on Wednesdays: 9.1 a day, was 2.3"."""
    rates = daily_rates(subset)
    old, new = rates.sum(1)
    what, change = "events", rates[AFTER] - rates[BEFORE]
    kind = np.abs(change).argmax()
    alone = np.count_nonzero(rates.any(0)) == 1
    if alone or (old and new and abs(change[kind]) > _MOSTLY * np.abs(change).sum()):
        what, (old, new) = f"{subset.periods.kinds[kind]} events", rates[:, kind]
    way = "More" if new > old else "Fewer" if new else "No"
    return f"{way} {what}{_where(subset)}: {_rates(old, new, subset)}"


def mix(subset: Subset, with_total: bool = True) -> str:
    """Such as "More compose events: 7.7 a day, was 3.1 (31% of all, was 15%)"."""
    if subset.periods.variable:
        return readings(subset)
    rates = daily_rates(subset)
    totals = rates.sum(1)
    if not totals.all():
        return volume(subset)
    old, new = rates / totals[:, None]
    # The kind whose share moved most, and of two that traded places, the one whose rate did.
    moved = np.abs(np.sqrt(new) - np.sqrt(old))
    sizes = np.abs(rates[AFTER] - rates[BEFORE]) + new / 1e6
    kind = np.where(moved > 0.7 * moved.max(), sizes, -1).argmax()
    name, rose = subset.periods.kinds[kind], new[kind] > old[kind]
    shares = f"{new[kind]:.0%} of all, was {old[kind]:.0%}"
    counts = _rates(rates[BEFORE, kind], rates[AFTER, kind], subset)
    change, overall = rates[AFTER, kind] - rates[BEFORE, kind], totals[AFTER] - totals[BEFORE]
    if rose != (change > 0) or abs(overall) > abs(change) + 0.25 * totals[BEFORE]:
        share = f"A {'larger' if rose else 'smaller'} share of {name} events{_where(subset)}"
        total = f" (all events: {_rates(totals[BEFORE], totals[AFTER], subset)})"
        return f"{share}: {shares}{total * with_total}"
    return f"{'More' if rose else 'Fewer'} {name} events{_where(subset)}: {counts} ({shares})"


def name_and_unit(variable: str) -> tuple[str, str]:
    """
    >>> name_and_unit("weight [kg]"), name_and_unit("mood")
    (('weight', ' kg'), ('mood', ''))
    """
    named = re.fullmatch(r"(.+) \[(.+)\]", variable)
    return (named[1], f" {named[2]}") if named else (variable, "")


def decimals(new: float, old: float) -> int:
    """Enough for three figures, and for a difference in the fourth or fifth to show."""
    size = max(abs(new), abs(old)) or 1
    move = max(abs(new - old), size / 1e4) if new != old else size
    return max(0, 2 - int(np.floor(np.log10(size))), -int(np.floor(np.log10(move))))


def now_and_before(new: float, old: float, unit: str = "") -> str:
    """
    >>> now_and_before(88.14, 80.31, " kg"), now_and_before(7.412, 7.406)
    ('88.1 kg, was 80.3', '7.412, was 7.406')
    """
    if np.isnan([new, old]).any():
        return "not measured in both periods"
    places = decimals(new, old)
    return f"{new:,.{places}f}{unit}, was {old:,.{places}f}"


def readings(subset: Subset) -> str:
    """Such as "weight on Sundays: 88.1 kg, was 80.3". It starts with the user's text."""
    periods, (name, unit) = subset.periods, name_and_unit(subset.periods.variable)
    if periods.numbers is not None:
        old_mean, new_mean = map(usual, subset.numbers)
        where = f"{_where(subset)}:" if subset.path else ""
        return f"{name}{where} {now_and_before(new_mean, old_mean, unit)}"
    old, new = subset.counts / np.maximum(subset.events, 1)[:, None]
    text = (new - old).argmax()
    return (
        f"{name}{_where(subset)} is {periods.kinds[text]} in {new[text]:.0%} of readings, "
        f"was {old[text]:.0%}"
    )


def structure(subset: Subset, splits: tuple[int | None, int | None], example: Subset) -> str:
    names = [None if each is None else subset.periods.attributes[each].name for each in splits]
    old, new = (name and noun(name) for name in names)
    if old and new:
        claim = f"now depends on {new}, not on {old}"
    else:
        claim = f"now depends on {new}" if new else f"no longer depends on {old}"
    if subset.periods.variable:
        name = name_and_unit(subset.periods.variable)[0]
        return f"{name}{_where(subset)} {claim}; {mix(example)}"
    return f"What is done{_where(subset)} {claim}; {continuing(mix(example))}"


def continuing(sentence: str) -> str:
    """One of these sentences as the rest of another. None starts with the user's text."""
    return sentence[0].lower() + sentence[1:]
