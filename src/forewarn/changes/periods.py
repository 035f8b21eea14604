"""Two periods of one entity, coded alike so that their trees can be compared."""

from dataclasses import dataclass

import numpy as np

from forewarn.changes.bare_dates import hours_comparable
from forewarn.changes.branches import Coded
from forewarn.changes.calendar import Calendar
from forewarn.changes.history import NO_SEGMENT, Column, History

MOST_KINDS, MOST_VALUES = 24, 12  # the rarer ones are grouped
WEEKDAY, DAY_SEGMENT = "weekday", "day_segment"


def hours_of(segment: int) -> str:
    return f"{2 * segment:02}:00 to {2 * segment + 2:02}:00"


_SEGMENTS = [f"{2 * segment:02}–{2 * segment + 2:02} h" for segment in range(12)] + ["no hour"]
_IN_SEGMENTS = [f"from {hours_of(segment)}" for segment in range(12)] + ["with no hour"]


@dataclass(frozen=True)
class Attribute:
    name: str
    codes: np.ndarray  # of each event
    values: list[int] | list[str]  # by code, as a path gives them
    labels: list[str]  # by code, on a branch
    phrases: list[str]  # by code, in a sentence


@dataclass(frozen=True)
class Periods:
    coded: Coded
    kinds: list[str]
    attributes: list[Attribute]  # weekday comes first

    @classmethod
    def of(cls, history: History, before: range, after: range, calendar: Calendar) -> "Periods":
        sides = [history.rows(before), history.rows(after)]

        def both(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array[rows] for rows in sides])

        earlier = history.seen(before)
        seen = np.concatenate([earlier, history.seen(after)])
        number = np.zeros(len(history.observed), np.uint32)
        number[seen] = np.arange(len(seen))
        day, week = both(history.day), list(range(1, 8))
        segment = both(history.segment)
        if not hours_comparable(history, before, after):
            segment[:] = NO_SEGMENT
        attributes = [
            Attribute(
                WEEKDAY, history.weekdays.astype(np.uint8)[day], week,
                [calendar.weekday(each) for each in week], [calendar.on(each) for each in week],
            ),
            Attribute(DAY_SEGMENT, segment, list(range(13)), _SEGMENTS, _IN_SEGMENTS),
            *(
                _attribute(name, Column(both(column.values), column.labels))
                for name, column in history.columns.items()
            ),
        ]  # fmt: skip
        kind, kinds = _commonest(both(history.kind), history.kinds, MOST_KINDS, "other kinds")
        codes = np.array([each.codes for each in attributes], np.uint8)
        widths = np.array([len(each.values) for each in attributes])
        coded = Coded(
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


def _attribute(name: str, column: Column) -> Attribute:
    given = ~np.isnan(column.values)
    values = column.values[given]
    if column.labels is not None:
        some, labels = _commonest(values.astype(np.int64), column.labels, MOST_VALUES, "any other")
    elif len(distinct := np.unique(values)) <= 6:
        some, labels = distinct.searchsorted(values), [f"{value:.12g}" for value in distinct]
    else:
        cuts = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower"))
        texts = [f"{cut:.6g}" for cut in cuts]
        between = [f"over {low}, up to {high}" for low, high in zip(texts, texts[1:], strict=False)]
        some, labels = (
            cuts.searchsorted(values),
            [f"up to {texts[0]}", *between, f"over {texts[-1]}"],
        )
    codes = np.full(len(given), len(labels))
    codes[given] = some
    labels = [*labels, "empty"]
    return Attribute(name, codes, labels, labels, [f"where {name} is {each}" for each in labels])
