"""The small pictures of the change reports, as plain SVG.

A report holds thousands of them, which Matplotlib would take minutes to draw.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from forewarn.changes.detect.steps import Step
from forewarn.changes.explain.sentences import amount, decimals
from forewarn.changes.explain.values import mean_during
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import History
from forewarn.changes.log.outages import runs
from forewarn.report.figure import COLOURS

PALETTE, OTHER = [*COLOURS, "#7a5fb5", "#8c6d31"], "#a7b0bc"
SHADES = ["#dcebf5", "#b5d5ea", "#86bbdc", "#539ccb", "#217db5", "#0a5c8f", "#073d60"]
_WIDTH, _LEFT, _TOP = 1000, 50, 22

Colours = Mapping[str, str]  # by kind; the rest are OTHER


def colours_for(kinds: Sequence[str], counts: np.ndarray) -> dict[str, str]:
    commonest = [code for code in np.argsort(-counts, kind="stable") if counts[code]]
    # In the order of their names, so that a kind keeps its colour as its share moves.
    return dict(
        zip(sorted(kinds[code] for code in commonest[: len(PALETTE)]), PALETTE, strict=False)
    )


def _svg(
    width: int, height: int, label: str, parts: Iterable[str], style: str = "drawing"
) -> Markup:
    """Parts that hold the user's text must be `Markup`, which has escaped it."""
    head = Markup('<svg class="{}" viewBox="0 0 {} {}" role="img" aria-label="{}">')
    return head.format(style, width, height, label) + Markup("".join(parts) + "</svg>")


def _text(x: float, y: float, words: object, anchor: str = "start") -> Markup:
    text = Markup('<text x="{:.0f}" y="{:.0f}" text-anchor="{}">{}</text>')
    return text.format(x, y, anchor, words)


def _rates_by_week(history: History, layer: np.ndarray, layers: int) -> np.ndarray:
    """Events an observed day, by layer and week."""
    weeks = -(-len(history.observed) // 7)
    counts = np.bincount(layer * weeks + history.day // 7, history.counts, layers * weeks)
    seen = np.bincount(np.arange(len(history.observed)) // 7, history.observed)
    return counts.reshape(layers, weeks) / np.maximum(seen, 1)


def _area(edges: np.ndarray, tops: np.ndarray, base: float, colour: str) -> str:
    steps = "".join(
        f"V{top:.0f}H{edge:.0f}"
        for top, edge in zip(tops.tolist(), edges[1:].tolist(), strict=True)
    )
    return f'<path fill="{colour}" d="M{edges[0]:.0f} {base}{steps}V{base}Z"/>'


def _band(left: np.ndarray, right: np.ndarray, top: int, base: int, style: str) -> str:
    return f'<path class="{style}" d="M{left:.1f} {top}H{right:.1f}V{base}H{left:.1f}Z"/>'


def sparkline(history: History, days: range, starts: Iterable[int]) -> Markup:
    """Weekly activity across the log's `days`, with a line at each of the history's `starts`."""
    rates = _rates_by_week(history, np.zeros(len(history.day), np.int64), 1)[0]

    def x(day: np.ndarray | int) -> np.ndarray:
        return np.minimum((history.first_day + day - days.start) / len(days), 1) * 320

    parts = [_area(x(7 * np.arange(len(rates) + 1)), 56 - 52 * rates / rates.max(), 56, OTHER)]
    gaps = [gap for gap in runs(~history.observed) if len(gap) >= 7]
    parts += [_band(x(gap.start), x(gap.stop), 4, 56, "gap") for gap in gaps]
    parts += [f'<path class="turn" d="M{x(start):.0f} 0V56"/>' for start in starts]
    return _svg(320, 56, "Events by week", parts, "spark")


@dataclass(frozen=True)
class TimelinePlot:
    """Pictures that share one entity's axis of time, and its numbered transitions."""

    history: History
    calendar: Calendar
    transitions: Sequence[tuple[range, bool]]  # the days of each, and whether it lasted
    notes: Sequence[tuple[int, str]] = ()  # by the day of the calendar

    @classmethod
    def of(
        cls, history: History, calendar: Calendar, steps: Sequence[Step],
        notes: Sequence[tuple[int, str]] = (),
    ) -> "TimelinePlot":  # fmt: skip
        transitions = [
            (range(step.start, step.after.stop), step.lasting is not False) for step in steps
        ]
        return cls(history, calendar, transitions, notes)

    def _x(self, day: np.ndarray | float) -> np.ndarray:
        return _LEFT + np.clip(day / len(self.history.observed), 0, 1) * (_WIDTH - _LEFT - 10)

    def events(self, colours: Colours) -> Markup:
        """Events a day in each week, stacked by kind."""
        order = {kind: layer for layer, kind in enumerate(colours)}
        layer = np.array([order.get(kind, len(order)) for kind in self.history.kinds])
        rates = _rates_by_week(self.history, layer[self.history.kind], len(order) + 1)
        tops, base = rates.cumsum(0), 150
        edges, most = self._x(7 * np.arange(tops.shape[1] + 1)), tops.max()
        parts = [
            _area(edges, base - (base - _TOP) * top / most, base, colour)
            for top, rate, colour in zip(tops, rates, [*colours.values(), OTHER], strict=True)
            if rate.any()
        ][::-1]
        for gap in runs(~self.history.observed):
            parts.append(self._band(gap, base, "gap"))
        for index, (day, note) in enumerate(self.notes):
            x = self._x(day - self.history.first_day)
            line = Markup('<g><title>{}</title><path class="note" d="M{:.0f} {}V{}"/>{}</g>')
            letter = _text(x + 4, _TOP + 10, note_letter(index))
            parts.append(line.format(note, x, _TOP, base, letter))
        return self._framed(parts, base, amount(most), "Events a day, by week and kind")

    def line(
        self, points: Mapping[int, float], length: int, label: str, share: bool = False
    ) -> Markup:
        """A value for each window of `length` days, given by its first day. NaN leaves a gap."""
        values, base = np.array(list(points.values())), 96
        most = 1.0 if share else max(np.nanmax(values, initial=0), 0.1)
        path, joined = "", False
        for start, value in points.items():
            if not np.isnan(value):
                y = base - (base - _TOP) * value / most
                left, right = self._x(start), self._x(start + length)
                path += f"{'L' if joined else 'M'}{left:.0f} {y:.0f}H{right:.0f}"
            joined = not np.isnan(value)
        top = "100%" if share else amount(most)
        return self._framed([f'<path class="trace" d="{path}"/>'], base, top, label)

    def readings(self, variable: str, periods: Sequence[range]) -> Markup:
        """A numeric variable's mean on each day, and a line at its level in each of two periods."""
        (day, _, means, *_), base = self.history.readings[variable], 150
        levels = [mean_during(self.history, variable, days) for days in periods]
        low, high = np.quantile(means, [0.02, 0.98])
        usual = means[np.abs(means - (low + high) / 2) <= high - low]  # odd ones go on the edge
        low, high = np.nanmin([*usual, *levels]), np.nanmax([*usual, *levels])

        def y(value: np.ndarray | float) -> np.ndarray:
            return base - 4 - (base - _TOP - 8) * np.clip((value - low) / (high - low or 1), 0, 1)

        dots = zip(self._x(day + 0.5).tolist(), y(means).tolist(), strict=True)
        parts = [f'<path class="dots" d="{"".join(f"M{x:.0f} {at:.0f}h0" for x, at in dots)}"/>']
        for days, level, style in zip(periods, levels, ("before", "after"), strict=True):
            if not np.isnan(level):
                left, right = self._x(days.start), self._x(days.stop)
                parts.append(f'<path class="{style}" d="M{left:.0f} {y(level):.0f}H{right:.0f}"/>')
        top, bottom = (f"{end:,.{decimals(low, high)}f}" for end in (high, low))
        return self._framed(parts, base, top, f"Readings of {variable}", bottom)

    def _band(self, days: range, base: int, style: str) -> str:
        return _band(self._x(days.start), self._x(days.stop), _TOP, base, style)

    def _framed(
        self, parts: list[str], base: int, most: str, label: str, least: str = "0"
    ) -> Markup:
        parts.append(f'<path class="axis" d="M{_LEFT} {_TOP}V{base}H{_WIDTH - 10}"/>')
        parts += [_text(_LEFT - 5, _TOP + 8, most, "end"), _text(_LEFT - 5, base, least, "end")]
        for index, (day, words) in enumerate(self._ticks()):
            x = float(self._x(day))
            parts.append(f'<path class="axis" d="M{x:.0f} {base}v4"/>')
            tick = _text(x, base + 17, words, "middle")
            parts.append(tick if index % 3 == 1 else f'<g class="minor">{tick}</g>')
        for number, (days, lasting) in enumerate(self.transitions, 1):
            x = float(self._x(days.start))
            turn = f'<path class="turn" d="M{x:.0f} 18V{base}"/>'
            parts.append(turn if lasting else self._band(days, base, "blip"))
            digit = _text(x, 14, number, "middle")
            parts.append(f'<g class="pin"><circle cx="{x:.0f}" cy="10" r="9"/>{digit}</g>')
        return _svg(_WIDTH, base + 22, label, parts)

    def _ticks(self) -> list[tuple[int, str]]:
        first, count = self.history.first_day, len(self.history.observed)
        if not self.calendar.dated or count < 100:
            step = 7 * -(-count // 56)
            days = range(step // 2, count - step // 3, step)
            return [(day, self.calendar.words(first + day)) for day in days]
        months = next((each for each in (1, 2, 3, 6, 12, 24, 60) if count / 30 / each <= 13), 120)
        dates = ((day, self.calendar.date(first + day)) for day in range(int(count * 0.98)))
        return [
            (day, f"{date:%b %Y}")
            for day, date in dates
            if date.day == 1 and (12 * date.year + date.month - 1) % months == 0
        ]


def note_letter(index: int) -> str:
    return chr(ord("a") + index % 26) * (1 + index // 26)


def heat_maps(
    history: History, periods: Sequence[range], calendar: Calendar, variable: str = ""
) -> tuple[list[Markup], tuple[float, float]]:
    """Events, or a numeric variable's mean, by weekday and hour in each period; and their scale."""
    cells = np.zeros((len(periods), 7, 24))
    for table, days in zip(cells, periods, strict=True):
        rows = history.numeric_rows[variable] if variable else np.arange(len(history.day))
        rows = history.among(rows[~history.date_only[rows]], days)
        cell = history.weekdays[history.day[rows]] * 24 + history.hours[rows] % 24
        counts = np.bincount(cell, minlength=168).reshape(7, 24)
        if variable:
            sums = np.bincount(cell, history.numbers[rows], 168).reshape(7, 24)
            table[:] = sums / np.where(counts, counts, np.nan)
        else:
            seen = np.bincount(history.weekdays[history.seen(days)], minlength=7)
            table[:] = np.where(counts, counts, np.nan) / np.maximum(seen, 1)[:, None]
    filled = cells[~np.isnan(cells)]
    if not len(filled):
        return [], (0.0, 0.0)
    least, most, maps = float(filled.min()) if variable else 0.0, float(filled.max()), []
    for table in cells:
        shade = np.ceil(len(SHADES) * ((table - least) / (most - least or 1)) ** 0.75).clip(1)
        parts = ['<path class="ground" d="M44 0h432v126H44z"/>']
        for level, colour in enumerate(SHADES, 1):
            squares = "".join(
                f"M{44 + 18 * hour} {18 * day}h17v17h-17z"
                for day, hour in np.argwhere(shade == level).tolist()
            )
            parts += [f'<path fill="{colour}" d="{squares}"/>'] * bool(squares)
        parts += [_text(38, 18 * day + 13, calendar.weekday(day + 1), "end") for day in range(7)]
        parts += [_text(44 + 18 * hour, 141, f"{hour:02}:00", "middle") for hour in range(0, 24, 4)]
        maps.append(_svg(480, 146, f"{variable or 'Events'} by weekday and hour", parts))
    return maps, (least, most)
