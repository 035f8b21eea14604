"""What differs between two periods of one entity."""

import os
from typing import Any, Unpack

from forewarn.api.changes import Names, listed
from forewarn.base.errors import ForewarnError
from forewarn.base.progress import log
from forewarn.changes.cohort import Cohort, When, gather, point_out_copies
from forewarn.changes.diff import Diff
from forewarn.changes.history import History
from forewarn.changes.motifs import QUORUM
from forewarn.changes.settings import check_choice
from forewarn.changes.trees import Criterion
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
    `divergence`. See docs/changes.md#comparing-two-periods.
    """
    check_choice("--criterion", criterion, Criterion)
    if not 0 < quorum <= 1:
        raise ForewarnError(f"--quorum is {quorum}. Give a share of sittings, above 0 and up to 1.")
    with open_events(events, reading) as shards:
        cohort = gather(
            shards, attributes=listed(attribute), ignore=listed(ignore), away=away, whole_days=False
        )
        [history] = cohort.of([entity]).histories()
    point_out_copies(history.copies, cohort.events.source)
    first, second = (
        _days(before, "--before", cohort, history),
        _days(after, "--after", cohort, history),
    )
    if first.start < second.stop and second.start < first.stop:
        raise ForewarnError("--before and --after overlap. Give periods that share no day.")
    found = Diff.of(history, cohort.calendar, first, second, criterion, quorum)
    if found.remark:
        log.warning(found.remark)
    if report is not None:
        from forewarn.report.diff import write_diff_report

        write_diff_report(found, report)
    return found.to_dict()


def _days(period: Period, option: str, cohort: Cohort, history: History) -> range:
    ends = period.split("..") if isinstance(period, str) else period
    if len(ends) != 2:
        raise ForewarnError(
            f"{option}: {period!r} is not a period. Write its first and last days, "
            "such as 2024-01-01..2024-01-28."
        )
    first, last = (cohort.day(end, option) for end in ends)
    if last < first:
        raise ForewarnError(f"{option}: {period!r} ends before it starts. Swap its two days.")
    if not len(history.day):
        raise ForewarnError(f"--entity: {history.entity!r} has no event left to compare.")
    span, origin = cohort.calendar.span, history.first_day
    days = range(max(first - origin, 0), min(last + 1 - origin, len(history.observed)))
    rows = history.rows(days)
    if rows.start >= rows.stop:
        active = range(origin, origin + history.day[-1] + 1)
        raise ForewarnError(
            f"{option}: {history.entity!r} has no events from {span(range(first, last + 1))}, so "
            f"the period is empty. Its events run from {span(active)}."
        )
    seen = len(history.seen(days))
    if seen < _LEAST_DAYS:
        raise ForewarnError(
            f"{option} has too few observed days to tell a change from day-to-day noise. "
            f"Give at least {_LEAST_DAYS}."
        )
    if seen <= last - first:
        log.info(
            f"{option}: {seen:,} of its {last - first + 1:,} days were observed; rates count those."
        )
    return days
