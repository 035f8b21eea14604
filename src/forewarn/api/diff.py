"""What differs between two periods of one entity."""

import os
from typing import Any, Unpack

from forewarn.base.errors import OptionError
from forewarn.base.progress import log
from forewarn.changes.diff import Diff
from forewarn.changes.explain.motifs import QUORUM
from forewarn.changes.explain.trees import Criterion
from forewarn.changes.log.event_log import EventLog, Names, When, read_log
from forewarn.changes.log.history import History
from forewarn.changes.options import check_choice
from forewarn.events import ReadOptions, Source
from forewarn.events.shards import open_events

Period = str | tuple[When, When]
_LEAST_DAYS = 3


def diff(
    events: Source,
    *,
    entity: str | int,
    before: Period,
    after: Period,
    attribute: Names = (),
    ignore: Names = (),
    away: Source | None = None,
    criterion: Criterion = "gain",
    quorum: float = QUORUM,
    report: str | os.PathLike[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> dict[str, Any]:
    """What differs between the periods `before` and `after` of one `entity`.

    A period is `"2024-01-01..2024-01-28"` or a pair of days, both included. `quorum` is the share
    of sittings that a motif needs; `attribute`, `ignore`, `away` and `criterion` are as for
    `survey_changes`. The result holds `differences`, `importance`, `trees`, `motifs` and
    `divergence`. See docs/diff.md.
    """
    check_choice("`criterion=`", criterion, Criterion)
    if not 0 < quorum <= 1:
        raise OptionError(f"`quorum=` is {quorum}. Give a share of sittings, above 0 and up to 1.")
    with open_events(events, reading) as shards:
        event_log = read_log(
            shards,
            attributes=attribute,
            ignore=ignore,
            away=away,
            whole_days=False,
        )
        [history] = event_log.of([entity]).histories()
    event_log.warn_of_copies(history.copies)
    first = _days(before, "`before=`", event_log, history)
    second = _days(after, "`after=`", event_log, history)
    if first.start < second.stop and second.start < first.stop:
        raise OptionError("`before=` and `after=` overlap. Give periods that share no day.")
    found = Diff.of(history, event_log.calendar, first, second, criterion, quorum)
    if found.remark:
        log.warning(found.remark)
    if report is not None:
        from forewarn.report.diff import write_diff_report

        write_diff_report(found, event_log, report)
    return found.to_dict()


def _days(period: Period, option: str, event_log: EventLog, history: History) -> range:
    ends = period.split("..") if isinstance(period, str) else period
    if len(ends) != 2:
        raise OptionError(
            f"{option}: {period!r} is not a period. Write its first and last days, "
            "such as 2024-01-01..2024-01-28."
        )
    first, last = (event_log.day(end, option) for end in ends)
    if last < first:
        raise OptionError(f"{option}: {period!r} ends before it starts. Swap its two days.")
    if not len(history.day):
        raise OptionError(f"`entity=`: {history.entity!r} has no event left to compare.")
    span, origin = event_log.calendar.span, history.first_day
    days = range(max(first - origin, 0), min(last + 1 - origin, len(history.observed)))
    rows = history.rows(days)
    if rows.start >= rows.stop:
        active = range(origin, origin + history.day[-1] + 1)
        raise OptionError(
            f"{option}: {history.entity!r} has no events from {span(range(first, last + 1))}, so "
            f"the period is empty. Its events run from {span(active)}."
        )
    seen = len(history.seen(days))
    if seen < _LEAST_DAYS:
        raise OptionError(
            f"{option} has too few observed days to tell a change from day-to-day noise. "
            f"Give at least {_LEAST_DAYS}."
        )
    if seen <= last - first:
        log.info(
            f"{option}: {seen:,} of its {last - first + 1:,} days were observed; rates count those."
        )
    return days
