"""The report of `changes`: everyone, most important first, and the evidence for each change."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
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
from forewarn.report.drawings import (
    OTHER,
    Colours,
    TimelinePlot,
    colours_for,
    note_letter,
    sparkline,
)
from forewarn.report.figure import RULE, chart
from forewarn.report.page import write_page

Notes = Mapping[str, Sequence[tuple[int, str]]]

# These keep the page light, however large the cohort.
MOST_DETAILED, MOST_DRAWN = 50, 400  # changes with trees and heat maps; with any evidence
MOST_LISTED, MOST_QUIET = 2000, 200  # entities in a list: with changes, and without
_HALF_LIFE = 183  # days in which a change loses half its importance
_GOAL_WINDOW, _LONG_SILENCE = 14, 183  # days
_GROUPS = ("silent", "changed", "long silent", "unchanged", "not enough data")


@dataclass
class _Entity:
    finding: Finding
    shared: list[bool]  # by change
    spark: Markup | None = None
    detailed: bool = False
    pictures: dict[str, Markup] = field(default_factory=dict)
    legend: dict[str, str] = field(default_factory=dict)
    notes: list[tuple[str, str, str]] = field(default_factory=list)  # letter, date, text
    views: list[DiffView] = field(default_factory=list)  # by change

    @property
    def group(self) -> str:
        return "long silent" if self.finding.silent_for > _LONG_SILENCE else self.finding.status

    @cached_property
    def importances(self) -> list[float]:
        """By change, in halvings: its size, less its age, and less if shared. Notices lead."""
        return [
            np.inf
            if change.step.lasting is None
            else np.log2(change.size + 0.01)
            + (self.finding.first_day + change.step.start) / _HALF_LIFE
            - shared
            for change, shared in zip(self.finding.changes, self.shared, strict=True)
        ]

    @property
    def foremost(self) -> int:
        return int(np.argmax(self.importances))


def write_changes_report(
    survey: Survey, notes: Notes, given: Mapping[str, str], path: str | os.PathLike[str]
) -> None:
    """`given` words the options that the user chose, by their labels on the page."""
    event_log, marks = survey.event_log, iter(survey.by_day["shared"])
    findings = survey.with_unexamined(MOST_QUIET)
    entities = [_Entity(each, [next(marks) for _ in each.changes]) for each in findings]
    entities.sort(
        key=lambda each: (each.finding.silent_for, -max(each.importances, default=-np.inf))
    )
    totals = Counter(entity.group for entity in entities)
    totals["not enough data"] += survey.entities.height - len(findings)
    groups = {group: [each for each in entities if each.group == group] for group in _GROUPS}
    for group, members in groups.items():
        del members[MOST_LISTED if group in ("silent", "changed") else MOST_QUIET :]
    known = [entity for group in _GROUPS[:-1] for entity in groups[group]]
    # Evidence goes to the most important changes, whichever list they stand in.
    ranked = sorted(known, key=lambda each: -max(each.importances, default=-np.inf))
    counts = (max(len(entity.finding.changes), 1) for entity in ranked)
    ahead = dict(
        zip((each.finding.entity for each in ranked), accumulate(counts, initial=0), strict=False)
    )
    shown = {each.finding.entity: each for each in ranked[:MOST_DRAWN]}
    colours = colours_for(event_log.events.variables.to_list(), event_log.counts.kinds)
    for done, history in enumerate(event_log.of(list(shown)).histories(), 1):
        entity, place = shown[history.entity], ahead[history.entity]
        starts = [change.step.start for change in entity.finding.changes]
        entity.spark, entity.detailed = (
            sparkline(history, event_log.days, starts),
            place < MOST_DETAILED,
        )
        if place < (MOST_DRAWN if starts else MOST_DETAILED):
            _draw(entity, history, survey, colours, notes.get(history.entity, ()))
        advance("Drawing the report", done, len(shown))
    write_page(
        "changes.html", path, survey=survey, calendar=event_log.calendar, groups=groups,
        totals=totals, known=known, source=PurePath(event_log.events.source).name, given=given,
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
    if not entity.detailed and not options.goal:
        return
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
            histtype="stepfilled", color=["#1c2430", OTHER], label=["individual", "shared by many"],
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
