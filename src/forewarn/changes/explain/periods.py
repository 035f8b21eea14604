"""Two periods of one entity, coded alike so that their trees can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from forewarn.changes.detect.bare_dates import hours_comparable
from forewarn.changes.explain.branches import CodedEvents
from forewarn.changes.log.caching import cached_property
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import SEGMENTS, AttributeValues, History

MOST_KINDS, MOST_VALUES = 24, 12  # the rarer ones are grouped
WEEKDAY, DAY_SEGMENT = "weekday", "day_segment"


def hours_of(segment: int) -> str:
    return f"{2 * segment:02}:00 to {2 * segment + 2:02}:00"


_LABELS = [f"{2 * segment:02}–{2 * segment + 2:02} h" for segment in range(SEGMENTS)] + ["no hour"]
_PHRASES = [f"from {hours_of(segment)}" for segment in range(SEGMENTS)] + ["with no hour"]


@dataclass(frozen=True)
class TreeAttribute:
    """Something on which a tree may split."""

    name: str
    codes: np.ndarray  # (events,)
    values: list[int] | list[str]  # by code, as a path gives them
    labels: list[str]  # by code, on a branch
    phrases: list[str]  # by code, in a sentence


def facet_of(attribute: TreeAttribute) -> str:
    return "time_of_day" if attribute.name == DAY_SEGMENT else attribute.name


@dataclass(frozen=True)
class PeriodPair:
    coded: CodedEvents
    kinds: list[str]
    attributes: list[TreeAttribute]  # weekday comes first
    variable: str = ""  # whose readings the events are, if the kinds are its values
    numbers: np.ndarray | None = None  # (events,) those readings, unless they are text

    @cached_property
    def unit_of_time(self) -> tuple[str, int]:
        """The unit of all their rates, and its days. "0.3 a day" is hard to picture."""
        coded = self.coded
        earlier = int(np.count_nonzero(coded.day < coded.split))
        later, later_days = len(coded.day) - earlier, len(coded.weekdays) - coded.split
        return ("week", 7) if earlier < coded.split and later < later_days else ("day", 1)

    @cached_property
    def most_stretch(self) -> float:
        """The most days that the second period has for each of the first's, on any weekday."""
        weekdays, split = self.coded.weekdays.tolist(), self.coded.split
        earlier, later = weekdays[:split], weekdays[split:]
        ratios = [later.count(day) / max(earlier.count(day), 1) for day in range(7)]
        return max(1, len(later) / max(split, 1), *ratios)

    @classmethod
    def of_readings(
        cls, history: History, rows: np.ndarray, before: range, after: range, calendar: Calendar
    ) -> "PeriodPair":
        """For the `rows` of one variable that have a number, or for those that have text."""
        periods = [history.among(rows, days) for days in (before, after)]
        variable, both = history.kinds[history.kind[rows[0]]], np.concatenate(periods)
        numeric = len(history.numbers) and not np.isnan(history.numbers[rows[0]])
        numbers = history.numbers[both] if numeric else None
        texts = history.texts
        readings = (
            AttributeValues(texts.values[both], texts.labels)
            if numbers is None
            else AttributeValues(numbers)
        )
        bands = _attribute(variable, readings)
        pair = cls.of(history, before, after, calendar, periods)
        coded = pair.coded._replace(kind=bands.codes.astype(np.uint8), kinds=len(bands.labels))
        return replace(pair, coded=coded, kinds=bands.labels, variable=variable, numbers=numbers)

    @classmethod
    def of(
        cls, history: History, before: range, after: range, calendar: Calendar,
        some_rows: list[np.ndarray] | None = None,
    ) -> "PeriodPair":  # fmt: skip
        spans = history.rows(before), history.rows(after)
        periods: Sequence[np.ndarray | slice] = some_rows or spans

        def both(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array[rows] for rows in periods])

        earlier = history.seen(before)
        seen = np.concatenate([earlier, history.seen(after)])
        number = np.zeros(len(history.observed), np.uint32)
        number[seen] = np.arange(len(seen))
        day, week = both(history.day), list(range(1, 8))
        segment = both(history.segment)
        if not hours_comparable(history, before, after):
            segment[:] = SEGMENTS
        attributes = [
            TreeAttribute(
                WEEKDAY, history.weekdays.astype(np.uint8)[day], week,
                [calendar.weekday(each) for each in week], [calendar.on(each) for each in week],
            ),
            TreeAttribute(DAY_SEGMENT, segment, list(range(SEGMENTS + 1)), _LABELS, _PHRASES),
            *(
                _attribute(name, AttributeValues(both(column.values), column.labels))
                for name, column in history.columns.items()
            ),
        ]  # fmt: skip
        kind, kinds = _commonest(both(history.kind), history.kinds, MOST_KINDS, "other kinds")
        codes = np.array([each.codes for each in attributes], np.uint8)
        widths = np.array([len(each.values) for each in attributes])
        coded = CodedEvents(
            number[day], kind, codes, widths, len(kinds), history.weekdays[seen], len(earlier)
        )
        return cls(coded, kinds, attributes)


def _commonest(
    codes: np.ndarray, labels: list[str], most: int, rest: str
) -> tuple[np.ndarray, list[str]]:
    """Codes over the labels in use, in alphabetical order, with the rarest as one `rest`."""
    counts = np.bincount(codes, minlength=len(labels))
    used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    kept = sorted(used if len(used) <= most else used[: most - 1], key=labels.__getitem__)
    new = np.full(len(labels), len(kept), np.uint8)
    new[kept] = np.arange(len(kept))
    return new[codes], [labels[code] for code in kept] + [rest] * (len(used) > most)


def _attribute(name: str, column: AttributeValues) -> TreeAttribute:
    given = ~np.isnan(column.values)
    values = column.values[given]
    if column.labels is not None:
        some, labels = _commonest(values.astype(np.int64), column.labels, MOST_VALUES, "any other")
    elif len(distinct := np.unique(values)) <= 6:
        some, labels = distinct.searchsorted(values), [f"{value:.12g}" for value in distinct]
    else:
        cuts = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower"))
        texts = [f"{cut:.6g}" for cut in cuts]
        between = [f"over {low}, up to {high}" for low, high in pairwise(texts)]
        labels = [f"up to {texts[0]}", *between, f"over {texts[-1]}"]
        some = cuts.searchsorted(values)
    codes = np.full(len(given), len(labels))
    codes[given] = some
    labels = [*labels, "empty"]
    return TreeAttribute(
        name, codes, labels, labels, [f"where {name} is {each}" for each in labels]
    )
