"""A model's pages: its chart and, if given, an evaluation and one entity's explanation."""

import os
from typing import Any

from forewarn.report import card
from forewarn.report.chart import Chart
from forewarn.report.evaluation import Evaluation, figures_by_time, figures_of
from forewarn.report.explanation import Explanation
from forewarn.report.page import for_any_reader, render, write_page
from forewarn.report.sketches import history, sketch
from forewarn.risk.summary import share
from forewarn.states.words import number

_HELPERS = {"share": share, "number": number, "sketch": sketch, "history": history}


def notebook_html(
    chart: Chart | None = None, evaluation: Evaluation | None = None, why: Explanation | None = None
) -> str:
    """A fragment whose styles stay within it."""
    return render("notebook.html", **_content(chart, evaluation, why, []))


def write_risk_report(
    path: str | os.PathLike[str],
    chart: Chart,
    evaluation: Evaluation | None,
    why: Explanation | None,
    warnings: list[str],
) -> None:
    """`warnings` are those that were logged while the entity's events were read."""
    write_page("risk.html", path, **_content(chart, evaluation, why, warnings))


def explanation_html(why: Explanation) -> str:
    """The marked chart, for a page that has the heading, the readings and `risk.css`."""
    return render("explanation.html", why=why, **_HELPERS)


def _content(
    chart: Chart | None, evaluation: Evaluation | None, why: Explanation | None, warnings: list[str]
) -> dict[str, Any]:
    content: dict[str, Any] = {"chart": chart, "evaluation": evaluation, "why": why, **_HELPERS}
    if evaluation:
        from forewarn.report.plots import plots_of, tradeoff_plot  # Matplotlib is slow to import

        content |= {
            "plots": plots_of(evaluation),
            "tradeoff": tradeoff_plot(evaluation),
            "groups": figures_of(evaluation.metrics),
            "comparison": figures_of(evaluation.comparison),
            "periods": figures_by_time(evaluation),
        }
        if chart:
            content["methods"] = card.methods(chart.file, evaluation)
            content["flows"] = card.flows(chart.file, evaluation)
            content["still_to_write"] = card.still_to_write(chart.file, evaluation)
        warnings = [*filter(None, [evaluation.caution]), *evaluation.warnings, *warnings]
    return content | {"warnings": list(map(for_any_reader, dict.fromkeys(warnings)))}
