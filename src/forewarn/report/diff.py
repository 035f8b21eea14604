"""Two periods side by side: a whole page, and a part of each change in the main report."""

import os
from dataclasses import dataclass
from pathlib import PurePath

from markupsafe import Markup

from forewarn.changes.diff import Diff
from forewarn.changes.explain.differences import TreeComparison
from forewarn.changes.explain.sentences import amount, noun
from forewarn.changes.log.event_log import EventLog
from forewarn.changes.log.history import History
from forewarn.report.drawings import (
    OTHER,
    PALETTE,
    SHADES,
    Colours,
    TimelinePlot,
    colours_for,
    heat_maps,
)
from forewarn.report.figure import RULE
from forewarn.report.page import write_page
from forewarn.report.tree_rows import TreeRows

WORDS = {"amount": amount, "noun": noun}  # for the templates


@dataclass(frozen=True)
class DiffView:
    """What the macro `periods` of `periods.html` draws."""

    diff: Diff
    comparison: TreeComparison
    captions: list[str]
    heat: list[Markup]
    scale: tuple[float, float]  # of the heat maps
    readings: Markup | None  # the plot of a numeric variable
    trees: TreeRows
    importance: list[dict[str, float]]
    legend: dict[str, str]

    @classmethod
    def of(
        cls, diff: Diff, colours: Colours, comparison: TreeComparison | None = None
    ) -> "DiffView":
        """Of the diff's main comparison, unless another is given."""
        periods, comparison = (diff.before, diff.after), comparison or diff.comparison
        pair, history = comparison.periods, diff.history
        numeric = pair.variable if pair.numbers is not None else ""
        if pair.variable:
            bands = [
                kind
                for kind, count in zip(pair.kinds, comparison.root.counts.sum(0), strict=True)
                if count
            ]
            shades = [
                SHADES[1 + round(at * 5 / max(len(bands) - 1, 1))] for at in range(len(bands))
            ]
            colours = dict(zip(bands, shades if numeric else PALETTE, strict=False))
        timeline = TimelinePlot(history, diff.calendar, [])
        return cls(
            diff, comparison, [diff.words(days) for days in periods],
            *heat_maps(history, periods, diff.calendar, numeric),
            timeline.readings(numeric, periods) if numeric else None, TreeRows(comparison, colours),
            [tree.importance(pair.attributes) for tree in comparison.trees],
            legend(bands if pair.variable else pair.kinds, colours),
        )  # fmt: skip


def legend(kinds: list[str], colours: Colours) -> dict[str, str]:
    named = {kind: colour for kind, colour in colours.items() if kind in kinds}
    return named | ({"other kinds": OTHER} if len(kinds) > len(named) else {})


def timeline_legend(history: History, colours: Colours) -> dict[str, str]:
    unobserved = {} if history.observed.all() else {"outage or away": RULE}
    return legend(history.kinds, colours) | unobserved


def write_diff_report(diff: Diff, event_log: EventLog, path: str | os.PathLike[str]) -> None:
    history = diff.history
    colours = colours_for(event_log.events.variables.to_list(), event_log.counts.kinds)
    timeline = TimelinePlot(history, diff.calendar, [(diff.before, False), (diff.after, False)])
    write_page(
        "diff.html", path, view=DiffView.of(diff, colours), timeline=timeline.events(colours),
        values=[DiffView.of(diff, colours, each) for each in diff.values],
        source=PurePath(event_log.events.source).name, legend=timeline_legend(history, colours),
        **WORDS,
    )  # fmt: skip
