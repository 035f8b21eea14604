"""An explanation laid out on its model's chart."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from forewarn.base.errors import counted
from forewarn.patterns.evidence import outline
from forewarn.report.chart import Chart, ShownRow
from forewarn.report.course import Course
from forewarn.risk.summary import share
from forewarn.states.words import number

MOST_READINGS = 300  # of one variable, on a page or in the terminal


class Mark(NamedTuple):
    """What applies to the entity in one row."""

    number: int  # of the row in the chart
    row: ShownRow
    place: int  # of the cell
    before: int | None  # of the cell at the score before, if that was another
    because: str

    @property
    def points(self) -> float:
        return self.row.cells[self.place].points


class ShownReadings(NamedTuple):
    """Those of one variable, the newest first."""

    variable: str
    shown: list[tuple[str, str | None]]  # each value, and its age unless it has no time
    total: int

    @property
    def omission(self) -> str:
        if len(self.shown) == self.total:
            return ""
        return (
            f"{len(self.shown):,} of {self.total:,} readings: the newest, and the lowest and "
            "highest of each stretch. The JSON of explain has them all."
        )


class Explanation(dict[str, Any]):
    """The dictionary that `Model.explain` describes. It displays itself as the marked chart."""

    def __init__(self, fields: dict[str, Any], chart: Chart, course: Course | None = None) -> None:
        super().__init__(fields)
        self.chart, self.course = chart, course

    def __repr__(self) -> str:
        from forewarn.report.text import explanation_text

        return explanation_text(self)

    def _repr_html_(self) -> str:
        from forewarn.report.risk import notebook_html  # Jinja is slow to import

        return notebook_html(why=self)

    @property
    def total(self) -> float:
        weights = (pattern["weight"] for pattern in self["patterns"])
        return self["points"] if self.chart.has_points else round(sum(weights), 2)

    @property
    def verdict(self) -> str:
        chart = self.chart
        if self["risk"] is None:
            return f"{counted(self['points'], 'point')} at {self.when(self['time'])}"
        words = f"a risk of {share(self['risk'])} at {self.when(self['time'])}"
        if chart.has_points and chart.rows:
            words += f", from {counted(self['points'], 'point')}"
        return words

    @property
    def flags(self) -> list[str]:
        return ["alarm level"] * self.chart.is_high(self) + [
            flag for flag in ("stale", "doubtful") if self[flag]
        ]

    @property
    def marks(self) -> list[Mark]:
        """Every row of a chart. Of any other model, the patterns that hold."""
        applying = {row["text"]: row for row in self["rows"] or self["patterns"]}
        moved = {move["text"]: move["from"] for move in (self["previous"] or {}).get("moved", [])}
        marks = []
        for index, row in enumerate(self.chart.rows):
            if found := applying.get(row.text):
                labels = [cell.label for cell in row.cells]
                before = labels.index(moved[row.text]) if row.text in moved else None
                place = labels.index(found.get("band", "yes"))
                marks.append(Mark(index, row, place, before, found["because"]))
        return marks

    @property
    def causes(self) -> str:
        """The rows that add most, in one line."""
        marks = sorted((mark for mark in self.marks if mark.points > 0), key=lambda m: -m.points)
        return "; ".join(
            f"{mark.row.text}{f' ({mark.because})' * bool(mark.because)} "
            f"{self.chart.signed(mark.points)}"
            for mark in marks[:3]
        )

    @property
    def movement(self) -> tuple[str, list[str]]:
        """A sentence on the score before, and a line for each row that has moved since."""
        if not (previous := self["previous"]):
            return "There is no earlier score.", []
        since = f"since the last score, at {self.when(previous['time'])}"
        if not previous["moved"]:
            return f"Nothing has moved {since}.", []
        was = f"total was {previous['points']}"
        if previous["risk"] is not None:
            total = f" ({counted(previous['points'], 'point')})" if self.chart.has_points else ""
            was = f"risk was {share(previous['risk'])}{total}"
        return f"Moved {since}, when the {was}:", [
            f"{self.chart.signed(move['change'])} {move['text']}: "
            f"was {move['from']}, now {move['to']}"
            for move in previous["moved"]
        ]

    @property
    def readings(self) -> list[ShownReadings]:
        return readings_behind(self)

    def when(self, moment: datetime | float) -> str:
        unit = None if isinstance(moment, datetime) else self.chart.file.time.unit
        return f"{format_time(moment)} {unit or ''}".strip()


def format_time(moment: datetime | float) -> str:
    if isinstance(moment, datetime):
        return f"{moment:%Y-%m-%d %H:%M %Z}".strip()
    return f"{moment:.15g}"


def readings_behind(why: dict[str, Any]) -> list[ShownReadings]:
    """By variable, each once. `why` may be an explanation that was stored as JSON."""
    by_variable: dict[str, dict[tuple[Any, Any], dict[str, Any]]] = {}
    totals: dict[str, int] = why.get("thinned", {})
    for row in why.get("rows") or why.get("patterns", []):
        for reading in row["readings"]:
            seen = by_variable.setdefault(reading["variable"], {})
            seen[reading["age"], reading["value"]] = reading
    return [
        ShownReadings(variable, _listed(seen.values()), max(totals.get(variable, 0), len(seen)))
        for variable, seen in by_variable.items()
    ]


def _listed(readings: Iterable[dict[str, Any]]) -> list[tuple[str, str | None]]:
    oldest_first = sorted(readings, key=lambda reading: -(reading["age"] or 0))
    values = [reading["value"] for reading in oldest_first]
    numbers = np.array([0 if isinstance(value, str) else value for value in values], float)
    return [
        (
            values[place] if isinstance(values[place], str) else number(values[place]),
            "now" if oldest_first[place]["age"] == 0 else oldest_first[place]["ago"],
        )
        for place in outline(numbers, MOST_READINGS)[::-1]
    ]
