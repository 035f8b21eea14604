"""The plots of an evaluation."""

from collections.abc import Callable
from functools import partial
from textwrap import shorten
from typing import Any

import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes

from forewarn.report.evaluation import Evaluation
from forewarn.report.figure import COLOURS, MUTED, chart

_CHANCE: dict[str, Any] = {"color": MUTED, "linewidth": 0.8, "linestyle": "--"}


def plots_of(evaluation: Evaluation) -> dict[str, Markup]:
    draws: dict[str, Callable[..., None]] = {
        "Ranking: ROC curve": _roc,
        "Precision-recall curve": _precision,
    }
    if len(evaluation.calibration):
        draws |= {"Calibration": _calibration, "Net benefit": _decision}
    return {
        title: chart(partial(draw, evaluation), title, (3, 2.6)) for title, draw in draws.items()
    }


def tradeoff_plot(evaluation: Evaluation) -> Markup:
    return chart(
        partial(_tradeoff, evaluation.tradeoff), "Outcomes caught against alarms", (4, 3.2)
    )


def _tradeoff(table: pl.DataFrame, axes: Axes) -> None:
    load = table.columns[2]
    used, most = table.filter("in use")[load].to_numpy(), table[load].to_numpy().max()
    # Far past the alarms in use lie loads that no ward would bear.
    right = min(max(3 * used[0], 1.15 * used.max()), most) if len(used) else most
    lines, scores = [], table.partition_by("score")
    for curve in scores:
        lines += axes.plot([0, *curve[load]], [0, *curve["outcomes caught"]])
        colour, labelled = lines[-1].get_color(), [0.0]
        points = curve.filter(pl.col(load) <= right).unique(load, keep="first", maintain_order=True)
        for _, threshold, x, y, in_use in points.sort(~pl.col("in use"), load).iter_rows():
            has_room = min(abs(x - other) for other in labelled) > right / 8
            if in_use or (has_room and (len(lines) == 1 or len(scores) == 2)):
                labelled.append(x)
                face, size = ("white", 7) if in_use else (colour, 3)
                axes.plot(x, y, "o", color=colour, markerfacecolor=face, markersize=size)
                above = len(lines) == 1
                axes.annotate(
                    f"{threshold:.3g}", (x, y), (-3, 5) if above else (3, -11), color=colour,
                    textcoords="offset points", ha="right" if above else "left", fontsize=8,
                )  # fmt: skip
    top = table.filter(pl.col(load) <= right)["outcomes caught"].to_numpy().max(initial=0.05)
    axes.set(xlabel=load, ylabel="outcomes caught", xlim=(0, 1.03 * right))
    axes.set_ylim(0, min(1.2 * top, 1.05))
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")
    names = [shorten(curve["score"][0], 45, placeholder="...") for curve in scores]
    axes.figure.legend(lines, names, loc="outside lower center", labelspacing=0.2)


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")


def _roc(evaluation: Evaluation, axes: Axes) -> None:
    curve = evaluation.ranking
    axes.plot([0, *curve["false positive rate"]], [0, *curve["sensitivity"]])
    axes.plot([0, 1], [0, 1], **_CHANCE)
    axes.set(xlabel="1 - specificity", ylabel="sensitivity", xlim=(0, 1), ylim=(0, 1.01))
    _in_percent(axes)


def _precision(evaluation: Evaluation, axes: Axes) -> None:
    curve = evaluation.ranking
    axes.step([0, *curve["sensitivity"]], [curve["precision"][0], *curve["precision"]])
    axes.axhline(evaluation["prevalence"], label="prevalence", **_CHANCE)
    # The first few instances can put precision anywhere.
    top = curve.filter(curve["sensitivity"] >= 0.02)["precision"].to_numpy().max()
    axes.set(
        xlabel="sensitivity",
        ylabel="PPV (precision)",
        xlim=(0, 1),
        ylim=(0, min(1.3 * top, 1.01)),
    )
    axes.legend()
    _in_percent(axes)


def _calibration(evaluation: Evaluation, axes: Axes) -> None:
    draw_calibration(evaluation.calibration, axes)


def draw_calibration(curve: pl.DataFrame, axes: Axes) -> None:
    top = min(1.05 * curve.select("risk", "high").to_numpy().max(), 1.01)
    axes.plot([0, top], [0, top], **_CHANCE)
    axes.vlines(curve["risk"], curve["low"], curve["high"], linewidth=1)
    axes.plot(curve["risk"], curve["observed"], "o", markersize=4, clip_on=False)
    axes.set(xlabel="predicted risk", ylabel="observed rate", xlim=(0, top), ylim=(0, top))
    _in_percent(axes)


def _decision(evaluation: Evaluation, axes: Axes) -> None:
    curve, best = evaluation.decision, evaluation["prevalence"]
    axes.plot(curve["threshold"], curve["model"], label="act on the model")
    axes.plot(curve["threshold"], curve["everyone"], label="act on everyone")
    axes.axhline(0, **_CHANCE)
    if (threshold := evaluation.threshold) is not None:
        axes.plot([threshold] * 2, [0, 0.6 * best], color=COLOURS[5], linewidth=0.8, label="alarm")
    axes.set(
        xlabel="risk at which to act", ylabel="net true positives", ylim=(-0.1 * best, 1.5 * best)
    )
    axes.margins(x=0)
    axes.legend(labelspacing=0.2)
    _in_percent(axes)
