"""How each model has done here: in all, over time, and beside the live one."""

from datetime import UTC, datetime
from itertools import product
from typing import Annotated, Any, cast

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from forewarn.base.clock import TICKS
from forewarn.base.errors import counted
from forewarn.risk.evaluation.curves import calibration_curve
from forewarn.risk.labels.grammar import rule_words
from forewarn.risk.labels.guards import LEAST_ENTITIES
from forewarn.risk.stored import ModelFile
from forewarn.risk.summary import share, short_name
from forewarn.service import store
from forewarn.service.engine import judging
from forewarn.service.engine.follow_up import FollowUp, Stored
from forewarn.service.engine.judging import Record, Service
from forewarn.service.engine.monitor import Monitor
from forewarn.service.engine.outcomes import Target, targets
from forewarn.service.store import outcomes

Time = int | float | datetime

_MOST_PERIODS = 14
_CALENDAR = {"1d": "day", "1w": "week", "1mo": "month", "1q": "quarter", "1y": "year"}
_ENOUGH = 100  # outcomes, which is the usual least for validating a model
_OVERDUE = 6  # outcomes that would have been expected since the latest: 1 in 400 by chance


class Estimate(BaseModel):
    value: float | None
    low: Annotated[float | None, Field(description="With `high`, a 95% interval.")]
    high: float | None


class Figures(BaseModel):
    outcomes: Annotated[int, Field(description="Those that count: `caught` and `missed`.")]
    caught: int
    missed: int
    unscored: Annotated[int, Field(description="Of the missed, those with no score before them.")]
    high: Annotated[int, Field(description="Of the missed, those high but with no new alarm.")]
    waiting: Annotated[int, Field(description="Outcomes that will count once a horizon passes.")]
    entities: int
    instances: Annotated[int, Field(description="At risk, and with their horizon past.")]
    scored_instances: int
    alarms: Annotated[int, Field(description="Every one, at risk or not. A shadow's are unseen.")]
    alarms_a_day: Annotated[float | None, Field(description="Of those, for the whole site.")]
    metrics: Annotated[dict[str, Estimate], Field(description="Named as by `evaluate`.")]
    items: int
    reviewed: int
    median_seconds_to_review: Annotated[float | None, Field(description="Of the reviewed.")]


class Period(Figures):
    start: Time
    partly_erased: bool


class Case(BaseModel):
    entity_id: Annotated[int, Field(exclude=True)]
    entity: str = ""  # filled in for each answer, so that no name outlives its entity
    time: Time
    why: str
    caught_by: list[str] = []


class Budget(BaseModel):
    rate: float
    per: str
    given: Annotated[bool, Field(description="False if it is just the rate in training.")]


class Version(BaseModel):
    id: int
    name: str
    role: str
    cautions: list[str]
    alarms_at: Annotated[str | None, Field(description="Its threshold, in words.")]
    budget: Budget | None
    overall: Figures
    periods: list[Period]
    calibration: list[dict[str, float]]
    missed: list[Case]
    left_out: list[Case]


class Comparison(BaseModel):
    """Over the time that both were running."""

    live_id: int
    shadow_id: int
    live: Figures
    shadow: Figures
    only_live: Annotated[int, Field(description="Outcomes that just this one caught.")]
    only_shadow: int
    at_equal_load: dict[str, dict[str, Estimate]]


class Outcome(BaseModel):
    name: str
    horizon: str
    rule: str | None
    received: int
    last_received: datetime | None
    cautions: list[str]
    period: str
    models: list[Version]
    comparisons: list[Comparison]


class Report(BaseModel):
    computed: datetime
    erased_entities: Annotated[int, Field(description="By the retention period.")] = 0
    erased_until: Time | None = None
    unjudged: Annotated[dict[str, int], Field(description="Outcomes that no model has.")] = {}
    outcomes: list[Outcome] = []


def report(monitor: Monitor) -> Report:
    """It takes no lock, and reads in short snapshots."""
    made, stored = Report(computed=datetime.now(UTC)), Stored(monitor)
    with monitor.database.reading() as db:
        judged, totals = targets(monitor, db), outcomes.totals(db)
    names = {each.outcome for each in judged}
    made.unjudged = {name: row["count"] for name, row in totals.items() if name not in names}
    if stored.erased.until is not None:
        made.erased_entities = stored.erased.entities
        made.erased_until = _Periods(stored).restore(stored.erased.until)
    if not (monitor.feed.clock and len(stored.ids)):
        return made
    for name, horizon in dict.fromkeys((each.outcome, each.horizon) for each in judged):
        same = [each for each in judged if each.outcome == name]
        ruled_by = next((m.file for m in same if m.file.task and m.file.task.rule), None)
        group = [each for each in same if each.horizon == horizon]
        made.outcomes.append(_outcome(stored, group, ruled_by, totals.get(name)))
    return made


class _Periods:
    """Days, weeks or longer. Where each entity has a clock of its own, all its time goes to the
    day on which it was last heard.
    """

    def __init__(self, stored: Stored) -> None:
        self._stored, self._length, self.name = stored, "", ""
        self._is_dated = stored.feed.by_entity or stored.clock.kind == "timestamp"

    def choose(self, tables: list[pl.DataFrame]) -> None:
        """The shortest of which there are not too many."""
        times = pl.concat(pl.Series(np.unique(self._times(table))) for table in tables)
        clock, lengths = self._stored.clock, _CALENDAR
        if not self._is_dated:
            unit = "d" if clock.seconds else ""
            counts = (1, 7, 30, 91, 365) if unit else (10**power for power in range(13))
            ticks = [max(clock.duration(f"{count}{unit}", ""), 1) for count in counts]
            lengths = {str(each): clock.words(each) for each in ticks}
        for length, name in lengths.items():
            self._length, self.name = length, name
            if self._starts(times).n_unique() <= _MOST_PERIODS:
                break

    def split(self, record: Record) -> dict[int, Record]:
        tables = {
            name: table.with_columns(period=self._starts(self._times(table)))
            for name, table in record.tables.items()
        }
        starts = pl.concat(table["period"].unique() for table in tables.values()).unique().sort()
        return {
            start: record._replace(
                **{name: each.filter(period=start).drop("period") for name, each in tables.items()}  # type: ignore[arg-type]
            )
            for start in starts
        }

    def restore(self, ticks: int) -> Time:
        if self._stored.feed.by_entity:
            return datetime.fromtimestamp(ticks // TICKS, UTC)
        return self._stored.feed.restore([ticks])[0]

    def _times(self, table: pl.DataFrame) -> pl.Series:
        if not self._stored.feed.by_entity:
            return table["time"]
        heard = self._stored.entities["heard"].fill_null(strategy="max").fill_null(0)
        return (heard * TICKS).cast(pl.Int64).gather(table["entity"])

    def _starts(self, times: pl.Series) -> pl.Series:
        if not self._is_dated:
            return times // int(self._length) * int(self._length)
        zone = None if self._stored.feed.by_entity else self._stored.clock.timezone
        return times.cast(pl.Datetime("us", zone)).dt.truncate(self._length).to_physical()


def _outcome(
    stored: Stored, group: list[Target], ruled_by: ModelFile | None, sent: store.Row | None
) -> Outcome:
    """The models of a `group` are judged on the same instances."""
    leader = next((each for each in group if each.file.task), group[0])
    follow_up, periods = FollowUp(stored, leader, ruled_by), _Periods(stored)
    records = [judging.record_of(each, follow_up) for each in group]
    periods.choose([table for each in records for table in (each.scored, each.unscored)])
    live, shadows = (
        [each for each in records if each.target.version["role"] == role]
        for role in ("live", "shadow")
    )
    # With no live model, the first shadow is the one to beat.
    pairs = product(live, shadows) if live else product(shadows[:1], shadows[1:])
    rule = ruled_by.task.rule if ruled_by and ruled_by.task else None
    return Outcome(
        name=leader.outcome,
        horizon=stored.clock.words(leader.horizon),
        rule=rule_words(rule, stored.clock) if rule else None,
        received=sent["count"] if sent else 0,
        last_received=sent["received"] if sent else None,
        cautions=_cautions(follow_up, group, bool(rule)),
        period=periods.name,
        models=[_version(each, records, stored, periods) for each in records],
        comparisons=[_comparison(*pair, stored) for pair in pairs],
    )


def _cautions(follow_up: FollowUp, group: list[Target], by_rule: bool) -> list[str]:
    stored, found = follow_up.stored, []
    if follow_up.outcomes.is_empty():
        how = "No reading has met the rule" if by_rule else "No outcome has been received"
        found.append(
            f"{how}, so nothing is known of what was caught or missed. This is not a good result."
        )
    elif lull := _lull(follow_up):
        found.append(
            f"{lull} If they have stopped arriving, later misses are hidden and right alarms "
            "count as wrong."
        )
    if all(each.horizon_assumed for each in group):
        found.append(
            "No model here says how far ahead it warns, so "
            f"{stored.clock.words(follow_up.horizon)} is assumed. Every figure depends on that. "
            "An administrator can set it."
        )
    return found


def _lull(follow_up: FollowUp) -> str | None:
    """In words, if outcomes are overdue. With no shared clock, the patients in turn tell time."""
    stored, cases = follow_up.stored, follow_up.outcomes
    if stored.feed.by_entity:
        heard = stored.coded(stored.entities).drop_nulls("last").sort("heard", "entity")
        had_one = heard["entity"].is_in(cases["entity"].implode()).to_numpy()
        had_one = had_one[had_one | follow_up.has_passed(heard, "last")]
        if _is_overdue(places := np.flatnonzero(had_one), len(had_one) - 1):
            patients = counted(len(had_one) - 1 - int(places[-1]), "patient")
            return f"The last {patients} had no outcome, and some would have been expected."
    elif stored.now is not None:
        past = cases.filter(pl.col("onset") <= stored.now)["onset"].to_numpy()
        if _is_overdue(past, stored.now - follow_up.horizon):
            latest = stored.feed.format(int(past.max()))
            return f"The latest outcome is from {latest}, and more would have been expected since."
    return None


def _is_overdue(past: np.ndarray, now: int) -> bool:
    usual_gap = 2 * np.subtract(*np.quantile(past, [0.75, 0.25])) / len(past) if len(past) else 0
    return bool(usual_gap and now - past.max() > _OVERDUE * usual_gap)


def _version(record: Record, group: list[Record], stored: Stored, periods: _Periods) -> Version:
    target, overall = record.target, _figures(record, stored)
    file, alarm = target.file, target.file.alarm
    budget, calibration = None, []
    if alarm and file.gives_risks:
        given = alarm.budget.get("rate")
        budget = Budget(rate=given or alarm.rate, per=alarm.per, given=bool(given))
    if file.gives_risks and overall.outcomes >= LEAST_ENTITIES and "mean risk" in overall.metrics:
        calibration = calibration_curve(*judging.ranked_sample(record)).to_dicts()
    erased = stored.erased.until
    return Version(
        **{name: target.version[name] for name in ("id", "name", "role")},
        cautions=_model_cautions(target, overall),
        alarms_at=_alarm_level(file),
        budget=budget,
        overall=overall,
        periods=[
            Period(
                **dict(_figures(part, stored, resampled=False)),
                start=periods.restore(start),
                partly_erased=erased is not None and start <= erased,
            )
            for start, part in periods.split(record).items()
        ],
        calibration=calibration,
        missed=_missed(record, group, stored),
        left_out=_cases(record.outcomes.drop_nulls("left_out"), stored, "left_out"),
    )


def _alarm_level(file: ModelFile) -> str | None:
    if file.alarm is None or file.gives_risks:
        return share(file.alarm.threshold) if file.alarm else None
    return counted(file.alarm_points or 0, "point")


def _model_cautions(target: Target, overall: Figures) -> list[str]:
    found = []
    if 0 < overall.outcomes < _ENOUGH:
        verdict = "too few to judge by" if overall.outcomes < LEAST_ENTITIES else "a rough guide"
        found.append(f"With {counted(overall.outcomes, 'outcome')}, these figures are {verdict}.")
    if (
        (unscored := 1 - overall.scored_instances / max(overall.instances, 1))
        > 0.1
        < overall.instances
    ):
        found.append(f"It had no score for {share(unscored)} of the time at risk.")
    if target.file.alarm is None:
        found.append("It has no alarm, so it can catch nothing.")
    if target.file.written and target.file.written.left_out:
        found.append(f"It is {short_name(target.file)}.")
    if target.borrowed_from:
        found.append(f"It names no outcome, and takes that of the model {target.borrowed_from}.")
    return found


def _figures(record: Record, stored: Stored, *, resampled: bool = True) -> Figures:
    cases, waits, alarm = record.counted, record.waits["wait"], record.target.file.alarm
    instances = pl.concat([record.scored, record.unscored])
    missed, a_day = cases.filter(pl.col("warned").is_null()), None
    if stored.clock.seconds and not stored.feed.by_entity and len(record.raised):
        times = np.concatenate([instances["time"], record.raised["time"]])
        a_day = len(record.raised) / len(np.unique(times // stored.clock.duration("1d", "")))
    return Figures(
        outcomes=len(cases),
        caught=len(cases) - len(missed),
        missed=len(missed),
        unscored=missed["score"].null_count(),
        high=int((missed["score"] >= alarm.threshold).sum()) if alarm else 0,
        waiting=record.outcomes["left_out"].null_count() - len(cases),
        entities=int(np.count_nonzero(np.bincount(instances["entity"]))),
        instances=len(instances),
        scored_instances=len(record.scored),
        alarms=len(record.raised),
        alarms_a_day=a_day,
        metrics=_estimates(judging.metrics(record, resampled=resampled)),
        items=len(waits),
        reviewed=waits.count(),
        median_seconds_to_review=cast(float | None, waits.median()),
    )


def _estimates(table: pl.DataFrame) -> dict[str, Estimate]:
    return {row["metric"]: Estimate(**row) for row in table.to_dicts()}


def _missed(record: Record, group: list[Record], stored: Stored) -> list[Case]:
    catchers: dict[tuple[int, int], list[str]] = {}
    for other in group:
        for key in other.outcomes.drop_nulls("warned").select("entity", "onset").rows():
            catchers.setdefault(key, []).append(other.target.version["name"])
    missed = record.counted.filter(pl.col("warned").is_null())
    rows = missed.to_dicts()
    described = missed.with_columns(
        why=pl.Series([_why_missed(row, record) for row in rows], dtype=pl.String),
        caught_by=pl.Series(
            [catchers.get((row["entity"], row["onset"]), []) for row in rows],
            dtype=pl.List(pl.String),
        ),
    )
    return _cases(described, stored, "why", "caught_by")


def _why_missed(case: dict[str, Any], record: Record) -> str:
    file, score, clock = record.target.file, case["score"], record.clock
    if score is None:
        return "No reading or stay was received." if case["never_met"] else "It had no score."
    words = share(score)
    if not file.gives_risks and file.point:
        words = counted(round((np.log(score / (1 - score)) - file.intercept) / file.point), "point")
    is_high = file.alarm and score >= file.alarm.threshold
    words = f"High, at {words}, with no new alarm." if is_high else f"It reached only {words}."
    if case["alarmed"] is not None:
        words += f" Its last alarm was {clock.words(case['onset'] - case['alarmed'])} before."
    return words


def _cases(table: pl.DataFrame, stored: Stored, why: str, *more: str) -> list[Case]:
    """The latest first."""
    table = table.sort("entity" if stored.feed.by_entity else "onset", descending=True)
    rows, times = table.select(*more, why=why).to_dicts(), table["onset"].to_list()
    ids = stored.ids[table["entity"].to_numpy()].tolist()
    return [
        Case(entity_id=id, time=time, **row)
        for id, time, row in zip(ids, stored.feed.restore(times), rows, strict=True)
    ]


def _comparison(live: Record, shadow: Record, stored: Stored) -> Comparison:
    since, until = zip(live.service, shadow.service, strict=True)
    shared = Service(np.maximum(*since), np.minimum(*until))
    live, shadow = live.within(shared), shadow.within(shared)
    ours, theirs = (each.counted["warned"].is_not_null() for each in (live, shadow))
    equal = judging.at_equal_load(live, shadow)
    groups = equal.partition_by("group", as_dict=True) if len(equal) else {}
    return Comparison(
        live_id=live.target.version["id"],
        shadow_id=shadow.target.version["id"],
        live=_figures(live, stored, resampled=False),
        shadow=_figures(shadow, stored, resampled=False),
        only_live=int((ours & ~theirs).sum()),
        only_shadow=int((theirs & ~ours).sum()),
        at_equal_load={str(name): _estimates(rows) for (name,), rows in groups.items()},
    )
