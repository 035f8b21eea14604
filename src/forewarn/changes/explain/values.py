"""Which measured values moved between two periods, and trees that say on which days and hours."""

import numpy as np

from forewarn.base.errors import counted
from forewarn.changes.detect.steps import Step
from forewarn.changes.explain.headline import Lead, LedComparison
from forewarn.changes.explain.periods import PeriodPair
from forewarn.changes.explain.sentences import name_and_unit, now_and_before
from forewarn.changes.explain.trees import Criterion, Subset
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.facets import Measured
from forewarn.changes.log.history import History
from forewarn.changes.log.series import DailySeries, value_series
from forewarn.changes.stats.anova import INTERACTION
from forewarn.changes.stats.levels import shift_of, usual
from forewarn.changes.tuning import DIFFERENCE_LEVEL, EXTRA_SENTENCE_LEVEL, TOGETHER_LEVEL

_MOST_TOLD = 2  # further variables in a summary


def comparison(
    history: History, subject: Measured, before: range, after: range, calendar: Calendar,
    criterion: Criterion, ramp: range = range(0),
) -> LedComparison:  # fmt: skip
    """Trees whose events are one variable's readings, and whose kinds are bands of its value."""
    variable, aspect = subject
    rows = (history.text_rows if aspect == "shares" else history.numeric_rows)[variable]
    periods = PeriodPair.of_readings(history, rows, before, after, calendar)
    lead = Lead(aspect if aspect in ("weekday", "time_of_day") else "mix")
    if aspect == "spread":
        lead = Lead("spread", _spread(history, variable, before, after))
    elif ramp:
        lead = Lead("mix", _ramp(history, variable, before, after, ramp))
    return LedComparison(periods, criterion, lead)


def differing(history: History, before: range, after: range, calendar: Calendar) -> list[Measured]:
    """What differs beyond noise between any two periods, with one aspect for each variable."""
    series, found = value_series(history), []
    level = DIFFERENCE_LEVEL / max(len(series) + len(history.text_rows), 1)

    def root(rows: np.ndarray) -> Subset:
        return Subset.root(PeriodPair.of_readings(history, rows, before, after, calendar), "gain")

    moved = _moved(series, before, after, level)
    for each in (each for each in series if each.variable not in moved):
        p_values = {"spread": shift_of(each, before, after, each.spread).p_value}
        if each.is_count:
            by_weekday, by_hour = root(history.numeric_rows[each.variable]).tests[:2]
            p_values |= {"weekday": by_weekday[INTERACTION], "time_of_day": by_hour[INTERACTION]}
        if p_values[aspect := min(p_values, key=p_values.__getitem__)] < level / len(p_values):
            found.append(Measured(each.variable, aspect))
    shares = [name for name, rows in history.text_rows.items() if root(rows).p_mix < level]
    return (
        [Measured(name, "level") for name in moved]
        + found
        + [Measured(name, "shares") for name in shares]
    )


def others_moved(history: History, step: Step) -> list[str]:
    """Phrases for the levels that moved with a step, besides the one that it is about."""
    others = [each for each in value_series(history) if each.variable != step.subject.variable]
    level = TOGETHER_LEVEL if step.subject.aspect == "together" else EXTRA_SENTENCE_LEVEL
    moved, said = _moved(others, step.before, step.after, level), []
    for variable in moved[:_MOST_TOLD]:
        old, new = (mean_during(history, variable, days) for days in (step.before, step.after))
        name, unit = name_and_unit(variable)
        said.append(f"{name} {now_and_before(new, old, unit)}")
    rest = len(moved) - _MOST_TOLD
    return said + [f"{counted(rest, 'more variable')} moved"] * (rest > 0)


def _moved(series: list[DailySeries], before: range, after: range, level: float) -> list[str]:
    """The variables whose level moved, the largest move first."""
    shifts = {each.variable: shift_of(each, before, after) for each in series}
    moved = [name for name, shift in shifts.items() if shift.p_value < level]
    return sorted(moved, key=lambda name: -abs(shifts[name].size))


def mean_during(history: History, variable: str, days: range) -> float:
    rows = history.numeric_rows[variable]
    return usual(history.numbers[history.among(rows, days)])


def _spread(history: History, variable: str, before: range, after: range) -> str:
    old, new = (
        usual(np.abs(np.diff(_daily_during(history, variable, days)[1])))
        for days in (before, after)
    )
    name, unit = name_and_unit(variable)
    way = "more" if new > old else "less"
    return f"{name} varies {way} from day to day: by {now_and_before(new, old, unit)}"


def _ramp(history: History, variable: str, before: range, after: range, ramp: range) -> str:
    """Empty if the ramp has too few readings to give its pace."""
    old, new = (mean_during(history, variable, days) for days in (before, after))
    day, means = _daily_during(history, variable, range(ramp.start, min(ramp.stop, after.stop)))
    if (half := len(day) // 2) < 2:
        return ""
    # Theil's slope between each reading and the one half a ramp later ignores odd ones.
    slope = 7 * np.median((means[-half:] - means[:half]) / (day[-half:] - day[:half]))
    if not slope * (new - old) > 0:
        return ""
    name, unit = name_and_unit(variable)
    pace = f"by {float(f'{abs(slope):.2g}'):,g}{unit} a week"
    if ramp.stop > after.start + 1:
        told = f"{'rising' if new > old else 'falling'} {pace}"
    else:
        told = f"{'rose' if new > old else 'fell'} {pace} for {round(len(ramp) / 7)} weeks"
    return f"{name} {told}: {now_and_before(new, old, unit)}"


def _daily_during(history: History, variable: str, days: range) -> tuple[np.ndarray, np.ndarray]:
    day, _, means, *_ = history.readings[variable]
    rows = slice(*day.searchsorted([days.start, days.stop]))
    return day[rows], means[rows]
