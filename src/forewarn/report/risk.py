"""A model's report: its scorecard and, if given, an evaluation and one entity's course."""

import os
from typing import Any

from forewarn.report.course import Course
from forewarn.report.page import render, write_page
from forewarn.report.scorecard import rows_of
from forewarn.risk.evaluation.results import Evaluation
from forewarn.risk.stored import ModelFile
from forewarn.risk.summary import facts, headline, metric_words, share


def _model(file: ModelFile) -> dict[str, Any]:
    return {
        "file": file,
        "headline": headline(file),
        "facts": facts(file),
        "rows": rows_of(file),
        "share": share,
    }


def scorecard_html(file: ModelFile) -> str:
    """A fragment for notebooks, whose styles stay within it."""
    return render("notebook.html", **_model(file))


def write_risk_report(
    path: str | os.PathLike[str],
    file: ModelFile,
    evaluation: Evaluation | None,
    course: Course | None,
) -> None:
    plots, groups = {}, {}
    if evaluation:
        from forewarn.report.plots import plots_of  # Matplotlib is slow to import

        plots = plots_of(evaluation, file.alarm.threshold if file.alarm else None)
        groups = metric_words(evaluation.metrics)
    write_page(
        "risk.html",
        path,
        **_model(file),
        evaluation=evaluation,
        plots=plots,
        groups=groups,
        course=course,
    )
