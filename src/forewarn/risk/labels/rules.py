"""When a rule is met, and while it holds.

A reading *meets* a condition at its own moment, which dates an outcome. The condition then *holds*
until the variable's next reading, which is what `and`, `for` and a cohort's rule go by.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, TICKS, in_ticks
from forewarn.events import Events
from forewarn.events.parsing.values import BINARY_WORDS
from forewarn.risk.labels.grammar import conditions_of, variables_of
from forewarn.risk.stored import Combination, Condition, Rule
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances
from forewarn.states.levels import edges_of
from forewarn.states.records import Records, Rows
from forewarn.states.series import series_of
from forewarn.states.summaries import latest_values, summaries_now
from forewarn.states.tracks import Channel, Kind, Signal, Summary

_LONGEST_COLLECTION = 24  # times the unit of a rate. After a longer gap, the rate is unknown
_NO = [word for word, truth in BINARY_WORDS.items() if not truth]
_entity, _time, _holds = pl.col("entity"), pl.col("time"), pl.col("holds")


class RuleCourse(NamedTuple):
    """A rule over time, for every entity."""

    # In order of `entity` and `time`: whether it `holds` from then on, and is `met` just then.
    # `since` is the time too, or for a rate the start of what the reading covers.
    steps: pl.DataFrame
    at_first: bool = False  # whether it holds before an entity's first step

    @classmethod
    def of(
        cls, at: Instances, holds: np.ndarray, met: np.ndarray, at_first: bool = False
    ) -> "RuleCourse":
        steps = {"entity": at.entity, "time": at.now, "holds": holds, "met": met, "since": at.now}
        return cls(pl.DataFrame(steps), at_first)

    def holds_at(self, instances: Instances) -> np.ndarray:
        return self._latest(instances)["holds"].fill_null(self.at_first).to_numpy()

    def met_at(self, instances: Instances) -> np.ndarray:
        met = pl.col("met") & (pl.col("now") == _time)
        return self._latest(instances).select(met.fill_null(False)).to_series().to_numpy()

    @property
    def moments(self) -> Instances:
        return _instances(self.steps)

    @property
    def met(self) -> Instances:
        return _instances(self.steps.filter("met"))

    def _latest(self, instances: Instances) -> pl.DataFrame:
        return pl.DataFrame(instances._asdict()).join_asof(
            self.steps, left_on="now", right_on="time", by="entity", check_sortedness=False
        )


class Readings:
    """The rows that a rule reads.

    An outcome happens when it happens, however late it is reported or corrected, so it is judged
    with `hindsight`. Who is in a cohort is judged by what was known at the time.
    """

    def __init__(self, rule: Rule, events: Events, *, hindsight: bool) -> None:
        rows = events.rows.filter(pl.col("variable").is_in(variables_of(rule)))
        self.rule, self.events, self.hindsight = rule, replace(events, rows=rows), hindsight
        self._courses: dict[Condition, RuleCourse] = {}

    def course(self, rule: Rule | None = None) -> RuleCourse:
        """Of the whole rule, or of a part."""
        rule = rule or self.rule
        if isinstance(rule, Combination):
            return _combined(rule, [self.course(part) for part in rule.parts])
        if rule not in self._courses:
            of_others = self._of_intervals if rule.lasts else self._of_states
            self._courses[rule] = (self._of_numbers if rule.is_numeric else of_others)(rule)
        return self._courses[rule]

    def first_looks(self) -> Instances | None:
        """The readings of each variable whose very first reading could meet the rule."""

        def levels(rule: Rule) -> list[Condition]:
            if isinstance(rule, Condition):
                return [rule] * (rule.test not in ("rises", "falls", "happens") and not rule.lasts)
            parts = rule.parts if rule.word in ("or", "and") else ()
            return [found for part in parts for found in levels(part)]

        looks = _together(*(self.course(level).moments for level in levels(self.rule)))
        timed = looks.take(looks.now > -FOREVER)
        return timed if len(timed.now) else None

    def _records(self, variable: str, *kinds: Kind) -> Records:
        """A channel for each kind, with any fixed fact as its earliest row."""
        wanted = [Channel(variable, kind, fixed) for kind in kinds for fixed in (False, True)]
        records, channels = read_records(self.events, wanted), {}
        for timed, fixed in zip(wanted[::2], wanted[1::2], strict=True):
            facts = records.rows(fixed)
            parts = zip(facts._replace(end=facts.time), records.rows(timed), strict=True)
            rows = Rows(*map(np.concatenate, parts))
            rows = rows.take(np.argsort(rows.entity, kind="stable"))
            if self.hindsight:
                rows = rows.final()
                rows = rows._replace(known=rows.time)
            channels[timed] = rows
        return Records(channels, records.words)

    def _of_numbers(self, condition: Condition) -> RuleCourse:
        channel = Channel(condition.variable, "number")
        records = self._records(condition.variable, "number")
        rows = records.rows(channel)
        corrected = rows.replaced > rows.time
        looks = _together(
            Instances(rows.entity, rows.known),
            Instances(rows.entity, rows.replaced).take(corrected),
        )
        summary: Summary = "latest"
        if condition.within:
            summary = ("percent " * condition.percent) + condition.test.removesuffix("s")  # type: ignore[assignment]
        window = in_ticks(condition.within) or FOREVER
        signals = [Signal(channel, summary, window), Signal(channel, "elapsed", window)]
        values, age = summaries_now(series_of(records, channel, looks, None), signals, looks)
        covered = np.zeros(len(values))  # ticks
        if condition.per:
            by = latest_values(
                self._records(condition.per, "number"), Channel(condition.per, "number"), looks
            )
            values = values / np.where(by > 0, by, np.nan)
        if unit := in_ticks(condition.per_time):
            gaps = np.diff(looks.now, prepend=0) - np.diff(age, prepend=0) * TICKS
            follows = np.diff(looks.entity, prepend=-1) == 0
            covered = np.where(follows & (gaps > 0) & (gaps <= _LONGEST_COLLECTION * unit), gaps, 0)
            values = values * unit / np.where(covered > 0, covered, np.nan)
        holds = _passes(values, condition.test, float(condition.amount))
        steps = RuleCourse.of(looks, holds, holds).steps
        return RuleCourse(steps.with_columns(since=looks.now - covered.round().astype(np.int64)))

    def _of_states(self, condition: Condition) -> RuleCourse:
        """Each row's state lasts until the next. Of several at one time, any may be the one."""
        records = self._records(condition.variable, "number", "text", "point")
        fitting, tables = _fitting_words(condition, records.words), []
        for channel, rows in records.channels.items():
            if channel.kind == "number":
                fits = (rows.value != 0) & (condition.test == "happens")
            else:
                fits = fitting[rows.value.astype(int)]
            tables.append(pl.DataFrame({**rows._asdict(), "fits": fits}))
        # A row that arrives late does not displace a newer one, and a correction does.
        newest = _time == _time.cum_max().over("entity")
        table = pl.concat(tables).sort("entity", "known", _time, descending=[False, False, True])
        steps = table.filter(newest).group_by("entity", time="known", maintain_order=True)
        found = steps.agg(pl.col("fits").any())
        holds = found["fits"].to_numpy() ^ (condition.test == "!=")
        return RuleCourse.of(_instances(found), holds, holds)

    def _of_intervals(self, condition: Condition) -> RuleCourse:
        channel = Channel(condition.variable, "interval")
        records = self._records(condition.variable, "interval")
        rows = records.rows(channel)
        fits = _fitting_words(condition, records.words) ^ (condition.test == "!=")
        rows = rows.take(np.flatnonzero(fits[rows.value.astype(int)]))
        starts = _together(Instances(rows.entity, rows.known))
        ends = Instances(rows.entity, rows.end + 1).take(rows.end < FOREVER)
        looks = _together(starts, ends)
        series = series_of(Records({channel: rows}, []), channel, looks, None)
        holds = summaries_now(series, [Signal(channel, "count", 0)], looks)[0] > 0
        every = np.ones(len(starts.now), bool)
        return RuleCourse.of(looks, holds, RuleCourse.of(starts, every, every).met_at(looks))


def _fitting_words(condition: Condition, words: list[str]) -> np.ndarray:
    lower = [word.lower() for word in words]
    if condition.test == "happens":
        return ~np.isin(lower, [*_NO, "0"])
    return np.isin(lower, [str(condition.amount).lower()])


def _passes(values: np.ndarray, test: str, amount: float) -> np.ndarray:
    """No value passes no test."""
    low, high = edges_of(np.array([amount, -amount]))
    at_least, at_most = values >= low, -values >= high
    return {
        ">": at_least & ~at_most,
        "<": at_most & ~at_least,
        "<=": at_most,
        "=": at_least & at_most,
        "!=": at_least ^ at_most,
    }.get(test, at_least)


def _combined(rule: Combination, parts: list[RuleCourse]) -> RuleCourse:
    first, duration = parts[0], in_ticks(rule.duration)
    if rule.word == "not":
        return RuleCourse(first.steps.with_columns(~_holds, met=False), not first.at_first)
    if rule.word == "after":
        return _after(first.met, duration)
    if rule.word == "for":
        sampled = any(each.test != "happens" and not each.lasts for each in conditions_of(rule))
        return _sustained(first, duration, sampled)
    join = np.any if rule.word == "or" else np.all
    at = _together(*(part.moments for part in parts))
    holds = join([part.holds_at(at) for part in parts], axis=0)
    met = np.any([part.met_at(at) for part in parts], axis=0) & holds
    return RuleCourse.of(at, holds, met, bool(join([part.at_first for part in parts])))


def _after(moments: Instances, within: int) -> RuleCourse:
    """It holds from just after each moment. Nothing meets it."""
    opens = Instances(moments.entity, moments.now + 1)
    at = _together(opens, Instances(opens.entity, opens.now + within))
    latest = RuleCourse.of(opens, *np.ones((2, len(opens.now)), bool))._latest(at)
    holds = (at.now < latest["time"].to_numpy() + within) | (not within)
    return RuleCourse.of(at, holds, np.zeros(len(holds), bool))


def _sustained(course: RuleCourse, duration: int, sampled: bool) -> RuleCourse:
    """What is `sampled` must be seen to hold still. What is on until it is off just has to last."""
    begins = (_holds != _holds.shift()).fill_null(True) | (_entity != _entity.shift())
    began = pl.when(begins).then("since").forward_fill()
    steps = course.steps.with_columns(since=began)
    if not sampled:
        due = _instances(steps.filter("holds").with_columns(time=pl.col("since") + duration))
        steps = RuleCourse(steps)._latest(_together(course.moments, due)).with_columns(time="now")
        steps = steps.with_columns(met=_time == pl.col("since") + duration)
    lasted = _holds & (_time >= pl.col("since") + duration)
    steps = steps.select("entity", "time", holds=lasted, met=lasted & pl.col("met"), since="time")
    return RuleCourse(steps, course.at_first)


def _instances(table: pl.DataFrame) -> Instances:
    return Instances(table["entity"].to_numpy(writable=True), table["time"].to_numpy(writable=True))


def _together(*some: Instances) -> Instances:
    """In order, and each once."""
    schema = {"entity": pl.Int32, "time": pl.Int64}
    tables = [pl.DataFrame(list(each), schema, orient="col") for each in some]
    return _instances(pl.concat([pl.DataFrame(schema=schema), *tables]).unique().sort(*schema))
