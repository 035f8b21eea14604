"""Outcomes as they arrive, and which of them each model is judged on."""

from functools import cache
from typing import Any, NamedTuple

import polars as pl

from forewarn.base.clock import TICKS, Clock, in_ticks
from forewarn.base.errors import DataError, LimitError, OptionError, counted, some_of
from forewarn.base.progress import holding_notes
from forewarn.events import read_times
from forewarn.events.parsing.columns import find, is_flat
from forewarn.events.parsing.values import BINARY_WORDS
from forewarn.report.page import for_any_reader
from forewarn.risk.labels.grammar import rule_words
from forewarn.risk.stored import ModelFile
from forewarn.service import store
from forewarn.service.engine.decoders import Payload, decode_table
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store import outcomes
from forewarn.service.store.database import NotFound

_MOST_ROWS = 10_000  # in a request, so that its one write is short
_MOST_NAMES, _MOST_CHARACTERS = 100, 500
_USUAL_HORIZON = "24h"


class Target(NamedTuple):
    """What one version of a model is judged on."""

    version: store.Row  # from `store.outcomes.targets`
    file: ModelFile
    outcome: str
    horizon: int
    borrowed_from: str | None  # the model whose outcome it takes, since it names none
    horizon_assumed: bool


def targets(monitor: Monitor, db: store.Connection) -> list[Target]:
    """Of every version, the live first.

    What a model was not given and does not say itself, it takes from the learned model that it
    replaced or shadowed. A written chart says nothing, and takes it from any.
    """
    versions, received = {each["id"]: each for each in outcomes.targets(db)}, outcomes.totals(db)
    files = {id: monitor.models.version(db, id).file for id in versions}
    learned = [id for id in versions if files[id].gives_risks]

    @cache
    def target_of(id: int) -> Target:
        version, file = versions[id], files[id]
        older = [version["replaced"], version["beside"]]
        guides = [each for each in older if each in learned]
        if not file.gives_risks:
            guides += learned or [each for each in older if each in versions]
        rule, name = file.task and file.task.rule, as_name(version["name"])
        said = version["outcome"] or file.name or (rule and rule_words(rule, file.time))
        said = said or (name if name in received else None)
        guide = target_of(guides[0]) if guides else None
        return _target(version, file, said, guide, monitor.likely_clock)

    return list(map(target_of, versions))


def _target(
    version: store.Row, file: ModelFile, said: str | None, guide: Target | None, clock: Clock
) -> Target:
    outcome = as_name(said or (guide.outcome if guide else version["name"]))
    horizon, assumed = version["horizon"] or (file.task and in_ticks(file.task.horizon)), False
    if not horizon and guide and guide.outcome == outcome:
        horizon, assumed = guide.horizon, guide.horizon_assumed
    if not horizon:
        # Fitted to labels, a model is silent for as long as they ran ahead of an outcome.
        silence = in_ticks(file.alarm.silence) if file.alarm and not file.written else 0
        usual = clock.duration(_USUAL_HORIZON if clock.seconds else 24, "")
        horizon, assumed = silence or usual, True
    lender = guide.version["name"] if guide and not said else None
    return Target(
        version, file, outcome, horizon, None if lender == version["name"] else lender, assumed
    )


def as_name(written: str) -> str:
    """
    >>> as_name(" Kidney  injury")
    'kidney injury'
    """
    return " ".join(written.split()).lower()


def set_target(
    monitor: Monitor, model: str, outcome: str | None, horizon: str | None, who: str
) -> Target:
    """For every version of that name. What is left out goes back to its default."""
    ticks = None if horizon is None else monitor.likely_clock.duration(horizon, "horizon")
    if ticks == 0:
        raise OptionError("horizon is zero. Give a duration such as 6h.")
    with monitor.database.writing() as db:
        outcomes.set_target(db, model, as_name(outcome or "") or None, ticks)
        found = targets(monitor, db)
        if not (named := [each for each in found if each.version["name"] == model]):
            names = some_of(dict.fromkeys(each.version["name"] for each in found)) or "none"
            raise NotFound(f"There is no model {model[:60]!r}. Those that have run: {names}.")
        store.audit.record(db, who, f"set what the model {model} is judged on")
    return named[0]


def receive(monitor: Monitor, payload: Payload, name: str | None) -> dict[str, Any]:
    """Store all of them or none. One that is there already is not stored again."""
    table, warnings = _read(monitor, payload, name)
    if (table["time"] > monitor.feed.latest_allowed() + _is_date(table["time"])).any():
        raise DataError("An outcome is in the future. Correct its time or zone.", column="time")
    with monitor.database.writing() as db:
        stored = outcomes.add(db, table)
        if len(outcomes.totals(db)) > _MOST_NAMES:
            raise LimitError(
                f"Outcomes may have at most {_MOST_NAMES} names, such as sepsis. Check the column "
                "outcome.", limit=_MOST_NAMES,
            )  # fmt: skip
    return {"stored": stored, "repeated": table.height - stored, "warnings": warnings}


def withdraw(monitor: Monitor, payload: Payload, name: str | None, who: str) -> dict[str, Any]:
    table, warnings = _read(monitor, payload, name)
    with monitor.writing() as db:
        if withdrawn := outcomes.withdraw(db, table):
            store.audit.record(db, who, f"withdrew {counted(withdrawn, 'outcome')}")
    return {"withdrawn": withdrawn, "not_found": table.height - withdrawn, "warnings": warnings}


def _is_date(times: pl.Series) -> pl.Series:
    """A day's ticks where only the day is known, since that is read as its end."""
    return (times % TICKS == TICKS - 1).cast(pl.Int64) * 86400 * TICKS


def _read(monitor: Monitor, payload: Payload, name: str | None) -> tuple[pl.DataFrame, list[str]]:
    """`entity, outcome, time`, and warnings for the sender."""
    feed = monitor.feed
    with holding_notes() as notes:
        raw, options = decode_table(payload, feed.reading)
        if raw.frame.is_empty():
            schema = {"entity": pl.String, "outcome": pl.String, "time": pl.Int64}
            return pl.DataFrame(schema=schema), []
        if raw.frame.height > _MOST_ROWS:
            raise LimitError(
                f"The batch is past the limit of {_MOST_ROWS:,} outcomes. Split it.",
                limit=_MOST_ROWS,
            )
        if not feed.clock:
            raise store.Conflict("The monitor cannot read times yet. Send an event first.")
        if (column := find(raw, "outcome")) and not is_flat(raw.frame[column]):
            raise DataError("An outcome is a list or a record. Give its name.", column=column)
        columns = ["outcome"] if column else []
        table = read_times(raw, feed.no_events, "outcomes", columns, **options)
    with monitor.database.reading() as db:
        judged = targets(monitor, db)
    table = table.with_columns(outcome=_names(table, name, judged))
    if table.select(
        pl.any_horizontal(pl.col(pl.String).str.len_chars() > _MOST_CHARACTERS).any()
    ).item():
        message = f"A name is past the limit of {_MOST_CHARACTERS} characters. Shorten it."
        raise LimitError(message, limit=_MOST_CHARACTERS)
    warnings = [for_any_reader(message) for _, message in notes]
    in_use = dict.fromkeys(each.outcome for each in judged)
    if unused := sorted(set(table["outcome"]).difference(in_use)):
        warnings.append(
            f"No model is judged on {some_of(map(repr, unused), 3)}. "
            f"They are judged on: {some_of(map(repr, in_use)) or 'nothing'}."
        )
    return table, list(dict.fromkeys(warnings))


def _names(table: pl.DataFrame, given: str | None, judged: list[Target]) -> pl.Series:
    """Each row's, from the column `outcome` unless that just says yes, or else the request's."""
    given = as_name(given or "")
    cells = table["outcome"] if "outcome" in table else [None] * table.height
    names = [as_name(cell or "") for cell in cells]
    names = ["" if name in (*BINARY_WORDS, "1", "1.0") else name for name in names]
    if given and (others := set(names) - {"", given}):
        raise DataError(
            f"The request is for {given!r}, and a row has the outcome {min(others)[:60]!r}. "
            "Name it in one place.", column="outcome",
        )  # fmt: skip
    if not (given or all(names)):
        live = {each.outcome for each in judged if each.version["role"] == "live"}
        running = live or {each.outcome for each in judged if each.version["role"] == "shadow"}
        if len(running) != 1:
            known = f" The models here are judged on: {some_of(sorted(running))}." * bool(running)
            raise OptionError(f"Say which outcome these are, as in ?outcome=sepsis.{known}")
        (given,) = running
    return pl.Series([name or given for name in names])
