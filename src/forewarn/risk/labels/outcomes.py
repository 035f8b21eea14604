"""Continuous warning: outcomes from a rule, and labelled instances from outcomes."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS, Clock, in_ticks, in_units
from forewarn.base.errors import OptionError, counted, some_of
from forewarn.base.progress import log
from forewarn.events import Events
from forewarn.risk.compatibility import stem
from forewarn.risk.labels.schedule import Periods, grid
from forewarn.risk.stored import OutcomeRule
from forewarn.states.instances import Instances
from forewarn.states.levels import edges_of
from forewarn.states.records import Records
from forewarn.states.series import series_of
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import Channel, Signal, Summary

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_LEVEL = re.compile(rf"(?P<variable>.+?)\s*(?P<test>[<>]=?)\s*(?P<amount>{_NUMBER})")
_MOVE = re.compile(
    rf"(?P<variable>.+?)\s+(?P<test>rises|falls)\s+(?:by\s+)?(?P<amount>{_NUMBER})\s*(?P<percent>%?)"
    r"\s+(?:within|in)\s+(?P<within>.+)",
    re.IGNORECASE,
)
RULE_EXAMPLES = (
    "'lactate >= 4', 'creatinine rises 0.3 within 48h' or 'platelets falls 50% within 10d'"
)


class Outcomes(NamedTuple):
    entity: np.ndarray
    time: np.ndarray  # the earliest that it may have been
    latest: np.ndarray  # later only where just its day is known


class Scheduled(NamedTuple):
    instances: Instances
    labels: np.ndarray
    period: np.ndarray  # of each instance
    onset: np.ndarray  # of each instance's period, or FOREVER


def parse_rule(written: str, clock: Clock) -> OutcomeRule | None:
    parts = _LEVEL.fullmatch(written.strip()) or _MOVE.fullmatch(written.strip())
    if parts is None:
        return None
    fields = parts.groupdict()
    within = clock.duration(fields.get("within", 0), "`outcomes=`")
    if "within" in fields and (not within or float(fields["amount"]) <= 0):
        raise OptionError(f"`outcomes=`: {written!r} needs an amount and a window above zero.")
    return OutcomeRule(
        variable=fields["variable"], test=fields["test"].lower(), amount=float(fields["amount"]),  # type: ignore[arg-type]
        percent=bool(fields.get("percent")), within=in_units(within),
    )  # fmt: skip


def rule_words(rule: OutcomeRule, clock: Clock) -> str:
    window = f" within {clock.words(in_ticks(rule.within))}" if rule.within else ""
    return f"{rule.variable} {rule.test} {rule.amount:g}{'%' * rule.percent}{window}"


def listed_outcomes(entity: np.ndarray, time: np.ndarray, clock: Clock) -> Outcomes:
    """A bare date is read as the day's last tick. No instance may see that day's later hours."""
    bare = (time % TICKS == TICKS - 1) & (clock.kind == "timestamp")
    if bare.any():
        log.info(f"{counted(int(bare.sum()), 'outcome')} with only a date count from its midnight.")
    return Outcomes(entity, time - bare * (86400 * TICKS - 1), time)


def with_full_name(rule: OutcomeRule, events: Events) -> OutcomeRule:
    """The rule with its variable as the events spell it. One that is alone needs no unit."""
    timed = events.rows.select("variable", "time", "value").drop_nulls()
    numeric = timed["variable"].unique().sort().to_list()
    if rule.variable in numeric:
        return rule
    meant = [name for name in numeric if rule.variable.lower() in (name.lower(), stem(name))]
    if len(meant) == 1:
        return rule.model_copy(update={"variable": meant[0]})
    alike = [name for name in numeric if stem(rule.variable) in name.lower()]
    raise OptionError(
        f"`outcomes=`: no one variable with timed numbers is called {rule.variable!r}. "
        f"Found: {some_of(alike or numeric, 30)}."
    )


def outcomes_by(rule: OutcomeRule, records: Records) -> Outcomes:
    """Every reading that meets the rule, at the time it was taken."""
    channel = Channel(rule.variable, "number")
    # An outcome happens when it happens, however late it is reported or corrected.
    rows = records.rows(channel).final()
    taken = Records({channel: rows._replace(known=rows.time)}, [])
    readings = Instances(rows.entity, rows.time)
    series = series_of(taken, channel, readings, None)
    summary: Summary = "latest"
    if rule.within:
        summary = ("percent " * rule.percent) + rule.test.removesuffix("s")  # type: ignore[assignment]
    values = summaries_now(series, [Signal(channel, summary, in_ticks(rule.within))], readings)[0]
    sign = -1 if rule.test in ("<=", ">") else 1
    reaches = sign * values >= edges_of(np.array([sign * rule.amount]))[0]
    meets = ~reaches if rule.test in ("<", ">") else reaches
    return Outcomes(rows.entity[meets], rows.time[meets], rows.time[meets])


def schedule(
    periods: Periods, outcomes: Outcomes, horizon: int, every: int, first_look: Outcomes | None
) -> Scheduled:
    """An instance at each step before a period's first outcome: positive within the horizon.

    `first_look` is when the variable of a rule on its level was read. An entity that meets the rule
    at its first reading, within a horizon of the start, came in with it. Until then that cannot be
    told, so nobody has instances in that time, whatever the reading turns out to be.
    """
    onset, since = _first_within(periods, outcomes), periods.start
    if first_look is not None:
        since = np.clip(_first_within(periods, first_look), since, since + horizon)
    at_entry = onset <= since
    period, now = grid(periods, every)
    at_risk = (since[period] <= now) & (now < onset[period])
    labels = onset[period] <= now + horizon
    kept = _followed(periods, period, now, horizon, at_risk, labels)
    # Pieces of one period share its outcome, so each is counted by its entity and time.
    cases = pl.DataFrame({"entity": periods.entity, "onset": onset, "at_entry": at_entry})
    warned = np.bincount(period[kept & labels], minlength=len(onset)) > 0
    cases = (
        cases.with_columns(warned=warned)
        .filter(pl.col("onset") < FOREVER)
        .group_by("entity", "onset")
        .agg(pl.col("at_entry").all(), pl.col("warned").any())
    )
    if present := int(cases["at_entry"].sum()):
        log.warning(f"Left out {counted(present, 'case')} already present at entry.")
    if short := int((at_risk & ~kept).sum()):
        log.warning(
            f"Left out {counted(short, 'instance')} whose records stop before the horizon, with "
            "the outcome or without. With `stays=`, instances count up to a discharge."
        )
    if missed := cases.filter(at_entry=False, warned=False).height:
        log.warning(
            f"Left out {counted(missed, 'outcome')} with no instance within the horizon before: "
            "the records had stopped, or `every=` is longer than `horizon=`."
        )
    if first_look is None and (
        outside := len(np.setdiff1d(outcomes.entity, periods.entity[onset < FOREVER]))
    ):
        log.warning(
            f"The outcomes of {counted(outside, 'entity', 'entities')} are outside the time "
            "at risk."
        )
    period = period[kept]
    return Scheduled(
        Instances(periods.entity[period], now[kept]), labels[kept], period, onset[period]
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


def _first_within(periods: Periods, moments: Outcomes) -> np.ndarray:
    """Each period's first moment, or FOREVER. One with no discharge has no last moment either."""
    starts = pl.DataFrame({"entity": periods.entity, "latest": periods.since})
    later = pl.DataFrame(moments._asdict()).sort("entity", "latest")
    first = starts.join_asof(
        later, on="latest", by="entity", strategy="forward", check_sortedness=False
    )
    found = first["time"].fill_null(FOREVER).to_numpy()
    return np.where(periods.closed & (found > periods.end), FOREVER, found)
