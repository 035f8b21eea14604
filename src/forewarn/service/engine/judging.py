"""One model's record: its scores and alarms as they were given, measured by `evaluate`'s code."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, Clock, in_ticks
from forewarn.risk.evaluation.comparison import Contender, comparison_table
from forewarn.risk.evaluation.metrics import (
    Exposure,
    Measure,
    Scored,
    alarm_measure,
    risk_measure,
    with_intervals,
)
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.labels.guards import LEAST_ENTITIES
from forewarn.service.engine.follow_up import FollowUp, Stored
from forewarn.service.engine.outcomes import Target
from forewarn.service.store import performance
from forewarn.states.instances import Instances
from forewarn.states.records import Records

CAUGHT, RIGHT = "outcomes caught", "alarms that were right"
_OF_RISKS = ("mean risk", "calibration slope", "Brier score")
_MOST_RANKED = 300_000  # instances, beyond which a weighted sample gives AUROC and calibration
_MOST_COMPARED = 2_000_000  # instances, of the latest entities
_time = pl.col("time")


class Service(NamedTuple):
    """The times between which a model was running, for each of the (entities,)."""

    since: np.ndarray
    until: np.ndarray

    def of(self, table: pl.DataFrame) -> pl.DataFrame:
        entity, moment = table["entity"].to_numpy(), table["time"].to_numpy()
        return table.filter((self.since[entity] <= moment) & (moment <= self.until[entity]))


class Record(NamedTuple):
    """Tables in order of `entity` and `time`, for the time that the model was in `service`."""

    target: Target
    clock: Clock
    service: Service
    scored: (
        pl.DataFrame
    )  # instances at risk and ripe: their `row` in `FollowUp`, label, onset, score
    unscored: pl.DataFrame  # the rest of those
    raised: pl.DataFrame  # every alarm
    alarms: pl.DataFrame  # those at risk: label, onset and ripe
    # As `FollowUp` has them, just before the onset. With when the model first `warned` within the
    # horizon, when it last `alarmed` at all, and its highest `score` within the horizon.
    outcomes: pl.DataFrame
    waits: pl.DataFrame  # of its items, until their first review

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: getattr(self, name) for name in self._fields[3:]}

    def within(self, service: Service) -> "Record":
        """An outcome is still caught by an alarm from before."""
        return self._replace(**{name: service.of(table) for name, table in self.tables.items()})  # type: ignore[arg-type]

    @property
    def counted(self) -> pl.DataFrame:
        return self.outcomes.filter("ripe", pl.col("left_out").is_null())


def record_of(target: Target, follow_up: FollowUp) -> Record:
    stored, model = follow_up.stored, target.version["id"]
    log = stored.read_in_parts(performance.score_log, model)
    scored_until = _by_entity(stored, stored.read(performance.scored_until, model), -FOREVER)
    service = _service(target, stored, log, scored_until)
    logged = log["entity"].to_numpy().astype(np.int64)

    def with_scores(table: pl.DataFrame, at_visits: bool = False) -> pl.DataFrame:
        """A score stands until the next, or until it is stale at the end of the log.

        A visit's own score always comes after it, and counts if it came before the outcome.
        """
        codes = table["entity"].to_numpy()
        first, stop = logged.searchsorted(
            [codes.min(initial=len(stored.ids)), codes.max(initial=0) + 1]
        )
        scores = log[first : max(first, stop)].select(
            "entity", "score", given="time", time="moment" if at_visits else "time"
        )
        if at_visits:
            scores = scores.sort("entity", "time", "given")
        table = table.join_asof(scores, on="time", by="entity", check_sortedness=False)
        until = scored_until[table["entity"].to_numpy()] + in_ticks(target.file.fresh_for)
        stands = (_time <= pl.Series(until)) & (pl.col("given") <= pl.col("onset"))
        return table.with_columns(score=pl.when(stands).then("score")).drop("given")

    raised = log.filter("alarm").select("entity", "time")
    alarms = follow_up.at_risk(raised)
    outcomes = service.of(follow_up.outcomes.with_columns(time=pl.col("onset") - 1))
    if (until := stored.erased.until) is not None and not stored.feed.by_entity:
        # One that is sent again for a patient who has been erased was not missed.
        outcomes = outcomes.filter(~pl.col("never_met") | (_time > until))
    warned = alarms.filter("label").group_by("entity", "onset").agg(warned=_time.min())
    before = raised.with_columns(alarmed="time")
    outcomes = (
        outcomes.sort("entity", "time")
        .join_asof(before, on="time", by="entity", check_sortedness=False)
        .join(warned, ["entity", "onset"], "left", maintain_order="left")
    )
    outcomes = outcomes.with_columns(opens=pl.col("onset") - follow_up.horizon)
    openings = outcomes.select("entity", "onset", time="opens")
    standing = pl.concat(map(with_scores, _pieces(openings, 200)))
    given = outcomes.select("entity", "onset", "opens").join(log, "entity")
    within = given.filter(_time.is_between("opens", "onset", "left"))
    highest = pl.concat([standing, within.select(standing.columns)]).group_by("entity", "onset")
    outcomes = outcomes.drop("opens").join(
        highest.agg(pl.max("score")), ["entity", "onset"], maintain_order="left"
    )
    # With neither a stay nor a score, an entity is not of the kind that the model is for.
    concerns = scored_until > -FOREVER
    concerns[stored.stays["entity"].to_numpy()] = True
    instances = pl.concat(
        with_scores(
            service.of(piece.filter("ripe", concerns[piece["entity"].to_numpy()])),
            at_visits=not follow_up.every,
        )
        for piece in _pieces(follow_up.instances.with_row_index("row"), 50_000)
    ).drop("ripe")
    scored, unscored = instances.drop_nulls("score"), instances.filter(pl.col("score").is_null())
    waits = stored.read(performance.waits, model)
    return Record(target, stored.clock, service, scored, unscored, raised, alarms, outcomes, waits)


def _pieces(table: pl.DataFrame, rows: int) -> list[pl.DataFrame]:
    return list(table.iter_slices(rows)) or [table]


def _by_entity(stored: Stored, table: pl.DataFrame, otherwise: int) -> np.ndarray:
    """The second column, as (entities,)."""
    found, table = np.full(len(stored.ids), otherwise), table.drop_nulls()
    found[table["entity"].to_numpy()] = table.to_series(1).to_numpy()
    return found


def _service(
    target: Target, stored: Stored, log: pl.DataFrame, scored_until: np.ndarray
) -> Service:
    version, entities = target.version, stored.entities
    first_scored = _by_entity(stored, log.group_by("entity").agg(_time.min()), FOREVER)
    until = np.full(len(stored.ids), FOREVER)
    if stored.feed.by_entity:
        since = np.where(stored.ids > version["after_entity"], -FOREVER, first_scored)
        if version["role"] == "retired":
            went_on = (scored_until > -FOREVER) & (entities["last"].to_numpy() > scored_until)
            until[went_on] = scored_until[went_on]
            until[stored.ids > version["last_entity"]] = -FOREVER
        return Service(since, until)
    began = version["since"]
    if began is None:
        began = int(entities["first"].drop_nulls().to_numpy().min(initial=FOREVER)) - 1
    if version["role"] == "retired":
        until[:] = -FOREVER if version["until"] is None else version["until"]
    return Service(np.minimum(first_scored, began), until)


def cohort_of(table: pl.DataFrame, clock: Clock) -> Cohort:
    entity, now, labels, onset = (
        table[name].to_numpy(writable=True) for name in ("entity", "time", "label", "onset")
    )
    return Cohort(Records({}, []), Instances(entity, now), labels, clock, onset)


def ranked_sample(record: Record) -> tuple[Cohort, np.ndarray]:
    """The scored instances and their scores: all, or a sample that stands for them."""
    scored = record.scored
    numbered = cohort_of(scored.with_columns(onset=pl.int_range(pl.len())), record.clock)
    if len(numbered) <= _MOST_RANKED:
        return numbered, scored["score"].to_numpy(writable=True)
    sample, weights = numbered.sample(_MOST_RANKED, np.random.default_rng(0))
    return replace(sample, weights=weights), scored["score"].to_numpy()[sample.onset]


def metrics(record: Record, *, resampled: bool = True) -> pl.DataFrame:
    """`metric, value, low, high`. With no outcome, there is only the load of alarms.

    Shares have an exact interval too, since resamples of a few entities all agree. They and the
    load have an interval even if the rest is not `resampled`.
    """
    counted, ripe, gives_risks = (
        record.counted,
        record.alarms.filter("ripe"),
        record.target.file.gives_risks,
    )
    parts, rows = [_of_outcomes(record)] if len(counted) else [], []
    if len(scored := record.scored):
        measure, entities = _of_alarms(record)
        rows += with_intervals([measure], entities, 0).rows()
        if len(counted) and 0 < scored["label"].sum() < len(scored):
            cohort, scores = ranked_sample(record)
            parts.append((risk_measure(cohort, scores), len(cohort.firsts)))
    for measure, entities in parts:
        if resampled:
            rows += with_intervals([measure], entities, 0).rows()
        else:
            with np.errstate(all="ignore"):
                found = measure(np.ones(entities, np.int32))
            rows += [(name, value, None, None) for name, value in found.items()]
    shares = {
        CAUGHT: (counted["warned"].count(), len(counted)),
        RIGHT: (int(ripe["label"].sum()), len(ripe)),
    }
    for place, (name, value, low, high) in enumerate(rows):
        if name in shares and shares[name][1]:
            exact = exact_interval(*shares[name])
            rows[place] = name, value, min(exact[0], low or 1), max(exact[1], high or 0)
        elif len(counted) < LEAST_ENTITIES and not name.startswith("alarms per"):
            rows[place] = name, value, None, None
    schema = {"metric": pl.String, **dict.fromkeys(["value", "low", "high"], pl.Float64)}
    unwanted = [*_OF_RISKS * (not gives_risks), *[RIGHT] * counted.is_empty()]
    table = pl.DataFrame(rows, schema, orient="row").fill_nan(None)
    return table.filter(~pl.col("metric").is_in(unwanted))


def exact_interval(some: int, among: int) -> tuple[float, float]:
    """Clopper and Pearson's.

    >>> [round(bound, 2) for bound in exact_interval(3, 3)]
    [0.29, 1.0]
    """
    from scipy.special import betaincinv

    low = betaincinv(some, among - some + 1, 0.025) if some else 0
    return float(low), float(betaincinv(some + 1, among - some, 0.975) if some < among else 1)


def _of_outcomes(record: Record) -> tuple[Measure, int]:
    """Each outcome is one positive instance: its first alarm, or the moment before it."""
    table = record.counted.with_columns(time=pl.coalesce("warned", "time"), label=True)
    cohort, alarms = cohort_of(table, record.clock), table["warned"].is_not_null().to_numpy()
    measure = alarm_measure(Scored(cohort, np.zeros(len(table)), alarms), 0.5)
    wanted = CAUGHT, Exposure(cohort).lead_name
    return lambda counts: _only(measure(counts), wanted), len(cohort.firsts)


def _of_alarms(record: Record) -> tuple[Measure, int]:
    """Alarms come between instances too, so they are counted beside the time that was scored."""
    exposure = Exposure(cohort := cohort_of(record.scored, record.clock))
    alarms, entities = record.alarms.filter("ripe"), cohort.instances.entity[cohort.firsts]
    # An entity with alarms and no scored instance is resampled with its neighbour.
    owners = entities.searchsorted(alarms["entity"].to_numpy()).clip(max=len(entities) - 1)
    raised, right = (
        np.bincount(owners, each, len(entities)) for each in (None, alarms["label"].to_numpy())
    )

    def measure(counts: np.ndarray) -> dict[str, float]:
        drawn = np.float64((counts * raised).sum())
        return {
            exposure.load_name: drawn / exposure.watched(counts),
            RIGHT: (counts * right).sum() / drawn,
        }

    return measure, len(entities)


def _only(found: dict[str, float], names: Sequence[str | None]) -> dict[str, float]:
    return {name: found[name] for name in names if name}


def at_equal_load(live: Record, shadow: Record) -> pl.DataFrame:
    """What `evaluate` gives for the shadow `against` the live model, where both had a score.

    These alarms are worked out again at the instances alone, with the live model's silence.
    """
    one, another = (each.scored["row"].to_numpy() for each in (live, shadow))
    shared = np.intersect1d(one, another, assume_unique=True, return_indices=True)
    _, first, second = (each[-_MOST_COMPARED:] for each in shared)
    both = live.scored[first].with_columns(other=shadow.scored["score"].gather(second))
    alarm, cases = live.target.file.alarm, both.filter("label")["entity"].n_unique()
    if alarm is None or cases < LEAST_ENTITIES or both["label"].all():
        return pl.DataFrame()
    exposure, silence = Exposure(cohort_of(both, live.clock)), in_ticks(alarm.silence)
    ours, other = (both[name].to_numpy(writable=True) for name in ("score", "other"))
    return comparison_table(
        Contender("live", ours, alarm.threshold, exposure, silence),
        [Contender("shadow", other, None, exposure, silence)],
        0,
    )
