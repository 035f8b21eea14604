"""Two periods side by side: a whole page, and a part of each change in the main report."""

import os
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from forewarn.changes.diff import Diff
from forewarn.changes.explain.sentences import amount, noun
from forewarn.changes.log.history import History
from forewarn.report.drawings import OTHER, Colours, TimelinePlot, colours_for, heat_maps
from forewarn.report.figure import RULE
from forewarn.report.page import write_page
from forewarn.report.tree_rows import TreeRows

WORDS = {"amount": amount, "noun": noun}  # for the templates


@dataclass(frozen=True)
class DiffView:
    """What the macro `periods` of `periods.html` draws."""

    diff: Diff
    captions: list[str]
    heat: list[Markup]
    hottest: float
    trees: TreeRows
    importance: list[dict[str, float]]
    legend: dict[str, str]

    @classmethod
    def of(cls, diff: Diff, colours: Colours) -> "DiffView":
        periods, comparison = (diff.before, diff.after), diff.comparison
        return cls(
            diff, [diff.words(days) for days in periods],
            *heat_maps(diff.history, periods, diff.calendar), TreeRows(comparison, colours),
            [tree.importance(comparison.periods.attributes) for tree in comparison.trees],
            legend(comparison.periods.kinds, colours),
        )  # fmt: skip


def legend(kinds: list[str], colours: Colours) -> dict[str, str]:
    named = {kind: colour for kind, colour in colours.items() if kind in kinds}
    return named | ({"other kinds": OTHER} if len(kinds) > len(named) else {})


def timeline_legend(history: History, colours: Colours) -> dict[str, str]:
    unobserved = {} if history.observed.all() else {"outage or away": RULE}
    return legend(history.kinds, colours) | unobserved


def write_diff_report(diff: Diff, path: str | os.PathLike[str]) -> None:
    history = diff.history
    colours = colours_for(history.kinds, np.bincount(history.kind))
    timeline = TimelinePlot(history, diff.calendar, [(diff.before, False), (diff.after, False)])
    write_page(
        "diff.html", path, view=DiffView.of(diff, colours), timeline=timeline.events(colours),
        legend=timeline_legend(history, colours), **WORDS,
    )  # fmt: skip
