"""The report of `changes`: everyone, most important first, and the evidence for each change."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import PurePath

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from forewarn.base.progress import advance
from forewarn.changes.diff import Diff
from forewarn.changes.explain import markov
from forewarn.changes.explain.goals import GoalAttempts
from forewarn.changes.findings import Finding
from forewarn.changes.log.history import History
from forewarn.changes.survey import Survey
from forewarn.report.diff import WORDS, DiffView, timeline_legend
from forewarn.report.drawings import Colours, TimelinePlot, colours_for, note_letter, sparkline
from forewarn.report.figure import COLOURS, RULE, chart
from forewarn.report.page import write_page

Notes = Mapping[str, Sequence[tuple[int, str]]]

# These keep the page quick to open, however large the cohort.
MOST_DRAWN, MOST_LISTED = 400, 2000  # changes with pictures; entities in each list
_GOAL_WINDOW, _LONG_SILENCE = 14, 183  # days
_GROUPS = ("silent", "changed", "long silent", "unchanged", "not enough data")


@dataclass
class _Entity:
    finding: Finding
    shared: list[bool]  # by change
    spark: Markup | None = None
    pictures: dict[str, Markup] = field(default_factory=dict)
    legend: dict[str, str] = field(default_factory=dict)
    notes: list[tuple[str, str, str]] = field(default_factory=list)  # letter, date, text
    views: list[DiffView] = field(default_factory=list)  # by change

    @property
    def group(self) -> str:
        return "long silent" if self.finding.silent_for > _LONG_SILENCE else self.finding.status

    @property
    def urgency(self) -> tuple[int, bool, int]:
        """The newest silence, then unshared changes before shared ones, then the latest."""
        finding = self.finding
        marked = zip(finding.changes, self.shared, strict=True)
        unshared = [change for change, shared in marked if not shared]
        starts = [finding.first_day + change.step.start for change in unshared or finding.changes]
        return finding.silent_for, not unshared, -max(starts, default=0)


def write_changes_report(survey: Survey, notes: Notes, path: str | os.PathLike[str]) -> None:
    event_log, marks = survey.event_log, iter(survey.by_day["shared"])
    findings = survey.with_unexamined(MOST_LISTED)
    entities = [_Entity(each, [next(marks) for _ in each.changes]) for each in findings]
    entities.sort(key=lambda entity: entity.urgency)
    totals = Counter(entity.group for entity in entities)
    totals["not enough data"] += survey.entities.height - len(findings)
    groups = {
        group: [each for each in entities if each.group == group][:MOST_LISTED] for group in _GROUPS
    }
    colours = colours_for(event_log.events.variables.to_list(), event_log.counts.kinds)
    known = [entity for group in _GROUPS[:-1] for entity in groups[group]]
    by_name = {entity.finding.entity: entity for entity in known}
    ahead = accumulate((max(len(entity.finding.changes), 1) for entity in known), initial=0)
    drawn = {name for name, taken in zip(by_name, ahead, strict=False) if taken < MOST_DRAWN}
    for done, history in enumerate(event_log.of(list(by_name)).histories(), 1):
        entity = by_name[history.entity]
        starts = [change.step.start for change in entity.finding.changes]
        entity.spark = sparkline(history, event_log.days, starts)
        if history.entity in drawn:
            _draw(entity, history, survey, colours, notes.get(history.entity, ()))
        advance("Drawing the report", done, len(known))
    write_page(
        "changes.html", path, survey=survey, calendar=event_log.calendar, groups=groups,
        totals=totals, known=known, source=PurePath(event_log.events.source).name,
        overview=_overview(survey), **WORDS,
    )  # fmt: skip


def _draw(
    entity: _Entity, history: History, survey: Survey, colours: Colours,
    notes: Sequence[tuple[int, str]],
) -> None:  # fmt: skip
    calendar, options = survey.event_log.calendar, survey.options
    steps = [change.step for change in entity.finding.changes]
    timeline = TimelinePlot.of(history, calendar, steps, notes)
    entity.pictures["events"] = timeline.events(colours)
    entity.legend = timeline_legend(history, colours)
    entity.notes = [
        (note_letter(index), calendar.words(day), note) for index, (day, note) in enumerate(notes)
    ]
    for step in steps:
        diff = Diff.of_step(history, calendar, step, options.criterion)
        entity.views.append(DiffView.of(diff, colours))
    distances, window = markov.divergence_over_time(history), markov.window_days(history)
    if not np.isnan(list(distances.values())).all():
        entity.pictures["divergence"] = timeline.line(distances, window, "Divergence")
    if options.goal:
        attempts, days = GoalAttempts.of(history, options.goal), len(history.observed)
        starts = range(0, days, _GOAL_WINDOW)
        windows = {start: attempts.during(range(start, start + _GOAL_WINDOW)) for start in starts}
        rates = {start: each.rate if each.sittings else np.nan for start, each in windows.items()}
        lengths = {start: each.steps for start, each in windows.items()}
        entity.pictures["goal"] = timeline.line(rates, _GOAL_WINDOW, "Completion rate", share=True)
        entity.pictures["steps"] = timeline.line(lengths, _GOAL_WINDOW, "Steps a completion")


def _overview(survey: Survey) -> Markup | None:
    """When changes began, across the cohort."""
    changes, event_log = survey.by_day, survey.event_log
    if changes["entity"].n_unique() < 5:
        return None
    start, shared = changes["time"].to_numpy(), changes["shared"].to_numpy()

    def draw(axes: Axes) -> None:
        calendar, days = event_log.calendar, event_log.days
        # Matplotlib also counts its dates in days since 1970.
        origin = calendar.origin
        bins = np.arange(days.start, days.stop + 7, max(7, len(days) // 150)) - origin
        axes.hist(
            [start[~shared] - origin, start[shared] - origin], bins.tolist(), stacked=True,
            histtype="stepfilled", color=COLOURS[:2], label=["individual", "shared by many"],
        )  # fmt: skip
        for index, gap in enumerate(event_log.outages):
            label = None if index else "outage"
            ends = gap.start - origin, gap.stop - origin
            axes.axvspan(*ends, color=RULE, lw=0, label=label, zorder=0)
        if calendar.dated:
            axes.xaxis_date()
        unit = None if calendar.dated else "day"
        axes.set(xlim=(bins[0], bins[-1]), ylabel="changes", xlabel=unit)
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 0.95))

    return chart(draw, "When changes began", (11, 1.9))
