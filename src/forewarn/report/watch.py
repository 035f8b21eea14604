"""The report of a watched model: each shift, and the patterns that moved in it."""

import os

from markupsafe import Markup

from forewarn.changes.watch import Watch
from forewarn.report.drawings import TimelinePlot
from forewarn.report.figure import COLOURS
from forewarn.report.page import write_page

_MOST_DRAWN = 4  # patterns of a shift


def write_watch_report(watch: Watch, path: str | os.PathLike[str]) -> None:
    steps = [shift.step for shift in watch.shifts]
    timeline = TimelinePlot.of(watch.stream, watch.event_log.calendar, steps)
    weeks = {start: watch.share(range(start, start + 7)) for start in range(0, len(watch.held), 7)}

    def weekly(pattern: int) -> Markup:
        shares = {start: 100 * share[pattern] for start, share in weeks.items()}
        return timeline.line(shares, 7, "Per cent of entities a day")

    pictures = [
        {move.pattern: weekly(move.pattern) for move in shift.moves[:_MOST_DRAWN]}
        for shift in watch.shifts
    ]
    write_page(
        "watch.html", path, watch=watch, calendar=watch.event_log.calendar,
        scored=timeline.events({"entities": COLOURS[0]}),
        pictures=pictures,
    )  # fmt: skip
