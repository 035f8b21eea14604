"""Small pictures for a chart's rows, as rectangles in a box of 100 by 100."""

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from forewarn.patterns.pattern import Pattern
from forewarn.report.chart import Chart, ShownRow


class Bar(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    kind: str  # a class of the stylesheet


def sketch(chart: Chart, row: ShownRow) -> Markup:
    if row.pattern is None:
        return _svg("sketch", _profile(chart, row))
    return _svg("sketch", _order(row.pattern, chart.shade(row.cells[-1].points)))


def _profile(chart: Chart, row: ShownRow) -> list[Bar]:
    """Points by band, about a line at 0. A weak row is not stretched to look strong."""
    points = [cell.points for cell in row.cells if cell.pattern]
    high, low = max(0, *points), min(0, *points)
    unit = 100 / max(high - low, 0.8 / (chart.file.point or 1))
    zero, width = 50 + unit * (high + low) / 2, 100 / len(points)
    bars = [
        Bar(place * width + 1, zero - unit * max(p, 0), width - 2, unit * abs(p), chart.shade(p))
        for place, p in enumerate(points)
    ]
    return [*bars, Bar(0, zero - 2, 100, 4, "rule")]


def _order(pattern: Pattern, shade: str) -> list[Bar]:
    """A bar for each state, up to a line at the present. It shows order and overlap, not length."""
    size = len(pattern.states)
    step, height = 96 / (size + 0.3), min(100 / size, 40)
    bars = [Bar(97, 0, 2, 100, "rule")]
    for place, (state, overlaps) in enumerate(
        zip(pattern.states, (*pattern.overlaps, 0), strict=True)
    ):
        signal = state.track.signal
        left, width = step * (place + 0.3), step * (overlaps + (0.5 if overlaps else 0.75))
        if signal.channel.fixed:
            left, width = 0, 96
        elif signal.summarises:
            width = 12 if signal.transform in ("latest", "elapsed") else 60
            left = 96 - width
        bars.append(Bar(left, 50 + height * (place - size / 2), width, 0.8 * height, shade))
    return bars


def history(chart: Chart, row: ShownRow, cells: np.ndarray) -> Markup:
    """The stretches in which a row scored. `cells` has the place of its cell at even steps."""
    starts = [0, *(np.flatnonzero(cells[1:] != cells[:-1]) + 1).tolist()]
    step = 100 / len(cells)
    bars = [
        Bar(start * step, 0, (stop - start) * step, 100, chart.shade(points))
        for start, stop in pairwise([*starts, len(cells)])
        if (points := row.cells[cells[start]].points)
    ]
    return _svg("history", bars)


def _svg(kind: str, bars: list[Bar]) -> Markup:
    """It holds no text of a user's, and so needs no escaping."""
    rectangle = '<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" class="{}"/>'
    return Markup(
        f'<svg class="{kind}" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">'
        f"{''.join(starmap(rectangle.format, bars))}</svg>"
    )
