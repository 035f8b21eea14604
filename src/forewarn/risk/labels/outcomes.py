"""Continuous warning: labelled instances from outcomes and follow-up."""

from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS, Clock
from forewarn.base.errors import counted
from forewarn.base.progress import log
from forewarn.risk.labels.censoring import censoring_weights
from forewarn.risk.labels.flow import Flow
from forewarn.risk.labels.schedule import Periods
from forewarn.states.instances import Instances


class Moments(NamedTuple):
    """When outcomes happened, or follow-up ended."""

    entity: np.ndarray
    time: np.ndarray  # the earliest that it may have been
    latest: np.ndarray  # later only where just its day is known


class Censoring(NamedTuple):
    ends: Moments
    until: int  # nobody was followed beyond it
    extra_cases: np.ndarray  # entities that were drawn for their outcome


class Scheduled(NamedTuple):
    """Each is (instances,)."""

    labels: np.ndarray
    onset: np.ndarray  # of its period, or FOREVER
    weights: np.ndarray | None  # for censoring


def dated(at: Instances, clock: Clock, noun: str = "") -> Moments:
    """A bare date is read as the day's last tick. No instance may see that day's later hours."""
    bare = (at.now % TICKS == TICKS - 1) & (clock.kind == "timestamp")
    if noun and bare.any():
        log.info(f"{counted(int(bare.sum()), noun)} with only a date count from its midnight.")
    return Moments(at.entity, at.now - bare * (86400 * TICKS - 1), at.now)


def followed_up(periods: Periods, outcomes: Moments, censoring: Censoring) -> Periods:
    """A period that no discharge ends goes on past its last row, for as long as follow-up did."""
    ended = np.minimum(_first_within(periods, outcomes), _first_within(periods, censoring.ends))
    end = np.maximum(periods.end, np.minimum(ended, censoring.until))
    return periods._replace(end=np.where(periods.closed, periods.end, end))


def schedule(
    periods: Periods, period: np.ndarray, now: np.ndarray, flow: Flow, outcomes: Moments,
    horizon: int, first_looks: Moments | None, censoring: Censoring | None,
) -> Scheduled:  # fmt: skip
    """Label each instance, of a `period` at `now`, and narrow the `flow` to those that count.

    `first_looks` are when the variable of a rule on its level was read. An entity that meets the
    rule at its first reading, within a horizon of the start, came in with it. Until then that
    cannot be told, so nobody has instances in that time, whatever the reading turns out to be.
    """
    onset, since = _first_within(periods, outcomes), periods.start
    if first_looks is not None:
        since = np.clip(_first_within(periods, first_looks), since, since + horizon)
    lost_at = np.full(len(onset), FOREVER)
    if censoring:
        lost_at = _first_within(periods, censoring.ends)
        # What follows a loss is not known for everyone, so it counts for nobody.
        onset = np.where(onset <= _first_within(periods, censoring.ends, "latest"), onset, FOREVER)
        lost_at[onset < FOREVER] = FOREVER
    at_entry, in_cohort = onset <= since, _any_of(periods, period[flow.kept])
    flow.keep(~at_entry[period], "Free of the outcome at entry", "the outcome was already present")
    flow.keep(since[period] <= now, "From the rule's first reading", "the rule had no reading yet")
    flow.keep(now < onset[period], "Before the first outcome", "the outcome had already occurred")
    labels, weights = onset[period] <= now + horizon, None
    if censoring:
        # A discharge settles the label too.
        discharge = np.where(periods.closed & (lost_at == FOREVER), periods.end, FOREVER)
        settled = np.minimum(np.minimum(onset, discharge)[period], now + horizon)
        unlisted = ~periods.closed & (np.minimum(onset, lost_at) == FOREVER) & in_cohort
        if count := len(np.unique(periods.entity[unlisted])):
            log.warning(
                f"{counted(count, 'entity', 'entities')} with no outcome, discharge or row in "
                "`censored=` count as followed to the end of the data. List any that were not."
            )
        weights = _weighted(
            periods, period, now, flow, settled, lost_at[period], horizon, censoring
        )
    else:
        followed = _followed(periods, period, now, horizon, flow.kept, labels)
        if short := int((flow.kept & ~followed).sum()):
            log.warning(
                f"Left out {counted(short, 'instance')} whose records stop before the horizon, "
                "with the outcome or without. `stays=` or `censored=` can extend the follow-up."
            )
        flow.keep(followed, "Followed for the whole horizon", "the records stop sooner")
    warned = _any_of(periods, period[flow.kept & labels])
    _report_cases(periods.entity, np.where(in_cohort, onset, FOREVER), at_entry, warned)
    if first_looks is None and (
        outside := len(np.setdiff1d(outcomes.entity, periods.entity[onset < FOREVER]))
    ):
        log.warning(
            f"The outcomes of {counted(outside, 'entity', 'entities')} are outside the time "
            "at risk."
        )
    return Scheduled(labels, onset[period], weights)


def _weighted(
    periods: Periods, period: np.ndarray, now: np.ndarray, flow: Flow, settled: np.ndarray,
    lost_at: np.ndarray, horizon: int, censoring: Censoring,
) -> np.ndarray:  # fmt: skip
    """Weights for the instances whose labels were `settled` before they were lost."""
    flow.keep(now < lost_at, "Still in follow-up", "follow-up had ended")
    # Near the end of all follow-up only positives could be known, so neither kind counts.
    flow.keep(
        now + horizon <= censoring.until,
        "A horizon before the data's end",
        "the data ends within the horizon",
    )
    rows, lost, weights = flow.kept, lost_at < settled, np.zeros(len(now))
    if rows.any():
        entity = periods.entity[period[rows]]
        weights[rows] = censoring_weights(
            (now - periods.start[period])[rows], (np.minimum(settled, lost_at) - now)[rows],
            lost[rows], ~np.isin(entity, censoring.extra_cases), len(np.unique(entity)),
        )  # fmt: skip
    flow.keep(~lost, "With a known label", "censored; the others are weighted to stand for them")
    flow.keep(weights > 0, "Where follow-up is usual", "under a tenth are followed for the horizon")
    return weights


def _any_of(periods: Periods, some: np.ndarray) -> np.ndarray:
    return np.bincount(some, minlength=len(periods.entity)) > 0


def _report_cases(
    entity: np.ndarray, onset: np.ndarray, at_entry: np.ndarray, warned: np.ndarray
) -> None:
    # Pieces of one period share its outcome, so each is counted by its entity and time.
    cases = (
        pl.DataFrame({"entity": entity, "onset": onset, "at_entry": at_entry, "warned": warned})
        .filter(pl.col("onset") < FOREVER)
        .group_by("entity", "onset")
        .agg(pl.col("at_entry").all(), pl.col("warned").any())
    )
    if present := int(cases["at_entry"].sum()):
        log.warning(f"Left out {counted(present, 'case')} already present at entry.")
    if missed := cases.filter(at_entry=False, warned=False).height:
        log.warning(
            f"Left out {counted(missed, 'outcome')} with no instance within the horizon before: "
            "the records had stopped, or instances are further apart than `horizon=`."
        )


def _followed(
    periods: Periods, period: np.ndarray, now: np.ndarray, horizon: int, at_risk: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The instances at risk that were followed for the whole horizon, whatever their labels.

    Keeping a positive where a negative would be dropped makes the end of a record a sure sign of
    the outcome. Follow-up stops where a record does, unless that is a discharge, and for everyone
    where the last such record does. Instances cut short have had less time to turn positive. If
    they are far more often positive all the same, then outcomes end records, as a death does, and
    that kind of end is a discharge too.
    """
    last = periods.end[~periods.closed].max(initial=-FOREVER)
    within_data = at_risk & ((now + horizon <= last) | (now > last))
    within_record = within_data & (periods.closed[period] | (now + horizon <= periods.end[period]))
    for kept in (within_record, within_data):
        cut = at_risk & ~kept
        if not cut.any() or (kept.any() and labels[cut].mean() <= 2 * labels[kept].mean()):
            return kept
    return at_risk


def _first_within(periods: Periods, moments: Moments, which: str = "time") -> np.ndarray:
    """Each period's first moment, or FOREVER. One with no discharge has no last moment either."""
    starts = pl.DataFrame({"entity": periods.entity, "since": periods.since})
    later = pl.DataFrame(moments._asdict()).sort("entity", "latest")
    first = starts.join_asof(
        later,
        left_on="since",
        right_on="latest",
        by="entity",
        strategy="forward",
        check_sortedness=False,
    )
    earliest, found = (first[name].fill_null(FOREVER).to_numpy() for name in ("time", which))
    return np.where(periods.closed & (earliest > periods.end), FOREVER, found)
