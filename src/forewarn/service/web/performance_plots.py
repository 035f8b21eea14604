"""The plots of the page on performance."""

from datetime import datetime
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from markupsafe import Markup

from forewarn.service.engine.judging import CAUGHT
from forewarn.service.engine.performance import Outcome, Report, Version

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE = (3.6, 2.7)  # inches
_LOAD = "alarms per"


class Plots:
    """They are drawn once for each report."""

    def __init__(self) -> None:
        self._lock, self._drawn = Lock(), dict[int, dict[str, Markup]]()
        self._report: Report | None = None

    def of(self, report: Report) -> dict[int, dict[str, Markup]]:
        """For each outcome, by its place, and then by title."""
        with self._lock:
            if report is not self._report:
                self._drawn, self._report = dict(enumerate(map(_plots, report.outcomes))), report
            return self._drawn


def _plots(outcome: Outcome) -> dict[str, Markup]:
    from forewarn.report.figure import chart  # Matplotlib is slow to import
    from forewarn.report.plots import draw_calibration

    draws = {}
    for title, metric in [("Outcomes caught", CAUGHT), ("Alarms against the budget", _LOAD)]:
        if any(len(_series(model, metric)) > 1 for model in outcome.models):
            draws[f"{title}, by {outcome.period}"] = partial(_over_time, outcome, metric)
    for model in outcome.models:
        if model.calibration and model.role != "retired":
            curve = pl.DataFrame(model.calibration)
            draws[f"Calibration of {model.name}"] = partial(draw_calibration, curve)
    return {title: chart(draw, title, _SIZE) for title, draw in draws.items()}


def _series(model: Version, metric: str) -> list[tuple[object, ...]]:
    """Each period's start, the metric's name, and its value and bounds."""
    return [
        (period.start, name, found.value, found.low, found.high)
        for period in model.periods
        for name, found in period.metrics.items()
        if name.startswith(metric) and found.value is not None
    ]


def _over_time(outcome: Outcome, metric: str, axes: "Axes") -> None:
    starts = sorted({period.start for model in outcome.models for period in model.periods})
    for place, model in enumerate(outcome.models):
        if not (series := _series(model, metric)):
            continue
        when, names, *numbers = zip(*series, strict=True)
        # Side by side, so that no interval hides another.
        x = np.array(list(map(starts.index, when))) + 0.3 * (place / len(outcome.models) - 0.25)
        values, lows, highs = np.array(numbers, float)
        name = f"{model.name}, version {model.id}" if model.role == "retired" else model.name
        axes.plot(x, values, "o-", color=f"C{place}", markersize=3, label=f" {name}", clip_on=False)
        axes.vlines(x, lows, highs, color=f"C{place}", linewidth=1, alpha=0.4)
        if metric == _LOAD and model.budget and names[0].endswith(model.budget.per):
            axes.hlines(model.budget.rate, x[0], x[-1], f"C{place}", "dashed", linewidth=1)
        if metric == _LOAD:
            axes.set_ylabel(names[0].replace("entity", "patient"))
    axes.set_ylim(0, 1 if metric == CAUGHT else None)
    if metric == CAUGHT:
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:.0%}")
    shown = range(0, len(starts), -(-len(starts) // 4))
    axes.set_xticks(shown, [_label(starts[place], outcome.period) for place in shown])
    axes.figure.legend(loc="outside lower center", ncols=2, labelspacing=0.2)


def _label(start: float | datetime, period: str) -> str:
    if not isinstance(start, datetime):
        return f"{start:g}"
    return f"{start.day} {start:%b}" if period in ("day", "week") else f"{start:%b %Y}"
