"""`revise` and `recalibrate`: correct a chart, or move a model to another site."""

import os
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, Literal, Unpack

from forewarn.api.cohorts import Study
from forewarn.api.model import Model, load
from forewarn.api.sampling import MAX_EVENTS
from forewarn.api.targets import Target
from forewarn.api.training import Training, budget_of, constraints, listed, train
from forewarn.base.clock import Duration, in_ticks
from forewarn.base.errors import ForewarnError, some_of
from forewarn.events import Events, ReadOptions, Source
from forewarn.risk.alarms import Budget
from forewarn.risk.chart.candidates import Candidate, obeys
from forewarn.risk.chart.learner import ChartLearner
from forewarn.risk.chart.settings import MOST_ROWS, ChartSettings
from forewarn.risk.recalibration import Recalibration
from forewarn.risk.stored import ModelFile
from forewarn.risk.stored_chart import Revision, Row
from forewarn.states.bands import Ranges
from forewarn.states.tracks import ENTRY
from forewarn.states.vocabulary import LEVEL_SUMMARIES, Column


def revise(
    model: Model | str | os.PathLike[str],
    events: Source,
    labels: Source | None = None,
    *,
    outcomes: Source | None = None,
    horizon: Duration | None = None,
    every: Duration | None = None,
    stays: Source | None = None,
    drop: Collection[str] = (),
    name: str | None = None,
    trust: Collection[str] = (),
    rising: Collection[str] = (),
    falling: Collection[str] = (),
    require: Collection[str] = (),
    unmeasured_as_normal: bool = False,
    ranges: Ranges | None = None,
    alarm_rate: float | None = None,
    sensitivity: float | None = None,
    silence: Duration | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Model:
    """A chart without the rows whose texts are in `drop`, with the others' points fitted again.

    The other options are those of `fit`, and add to the constraints that the chart already has.
    The result records the changes, and keeps none of the original's measurements.
    """
    model = model if isinstance(model, Model) else load(model)
    file, drop, ranges = model.file, listed(drop), ranges or {}
    rows = _rows_without(file, drop)
    added = constraints(rising, falling, require, (), unmeasured_as_normal)
    settings = ChartSettings(
        max_rows=MOST_ROWS,
        lookback=in_ticks(file.lookback) if file.lookback else None,
        ranges=ranges,
        **_combined(file, added, rows),
    )
    kept = tuple(_candidate(file, row, settings) for row in rows)
    changes = [f"dropped {text}" for text in drop]
    changes += [f"{key}: {', '.join(added[key])}" for key in added if key != "unmeasured_as_normal"]
    changes += ["unmeasured values score 0"] * unmeasured_as_normal
    changes += [
        f"cuts of {key}: {some_of(map('{:g}'.format, cuts), 30)}" for key, cuts in ranges.items()
    ]
    with model.opened(events, reading) as shards:
        target = Target(labels, outcomes, horizon, every, file.positive)
        training = Training(
            ChartLearner(settings, seed, kept),
            Study.read(shards.outline, target, stays, (), trust, reading),
            _budget(file, shards.outline, alarm_rate, sensitivity, silence),
            _fields(file, "revise", changes) | {"name": name or file.name},
        )
        return train(training, shards, MAX_EVENTS, seed)


def recalibrate(
    model: Model | str | os.PathLike[str],
    events: Source,
    labels: Source | None = None,
    *,
    outcomes: Source | None = None,
    horizon: Duration | None = None,
    every: Duration | None = None,
    stays: Source | None = None,
    trust: Collection[str] = (),
    alarm_rate: float | None = None,
    sensitivity: float | None = None,
    silence: Duration | None = None,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Model:
    """The same rows and points, with the scale from total to risk and the alarm fitted anew.

    The options are those of `fit`. The alarm keeps the model's budget unless another is given.
    """
    model = model if isinstance(model, Model) else load(model)
    file = model.file
    with model.opened(events, reading) as shards:
        target = Target(labels, outcomes, horizon, every, file.positive)
        model.scorer.read_stays(stays, shards.outline, reading)
        study = Study.read(shards.outline, target, stays, (), trust, reading)
        training = Training(
            Recalibration(file),
            study._replace(channels={*model.scorecard.channels, ENTRY}),
            _budget(file, shards.outline, alarm_rate, sensitivity, silence),
            _fields(file, "recalibrate", []),
        )
        return train(training, shards, MAX_EVENTS, seed)


def _rows_without(file: ModelFile, drop: list[str]) -> list[Row]:
    if not file.rows:
        raise ForewarnError("This model has no chart to revise. Fit a new one, or recalibrate it.")
    texts = [row.text for row in file.rows]
    for text in drop:
        if text not in texts:
            nearest = get_close_matches(text, texts, 1, 0)[0]
            raise ForewarnError(
                f"--drop: the chart has no row {text!r}. The nearest is {nearest!r}."
            )
    if set(texts) == set(drop):
        raise ForewarnError("--drop names every row. Keep one, or fit a new chart with --ignore.")
    return [row for row in file.rows if row.text not in drop]


def _combined(file: ModelFile, added: dict[str, Any], rows: list[Row]) -> dict[str, Any]:
    """The chart's constraints and the new ones, which win. A dropped row stays dropped."""
    old, redirected = file.constraints, {*added.get("rising", ()), *added.get("falling", ())}
    remaining = {variable for row in rows for variable in row.variables}
    kept = {
        "rising": set(old.rising) - redirected,
        "falling": set(old.falling) - redirected,
        "require": set(old.require) & remaining,
    }
    return {key: names | set(added.get(key, ())) for key, names in kept.items()} | {
        "include": old.include,
        "unmeasured_as_normal": old.unmeasured_as_normal or "unmeasured_as_normal" in added,
    }


def _candidate(file: ModelFile, row: Row, settings: ChartSettings) -> Candidate:
    candidate: Candidate
    if row.track is None:
        candidate = file.definitions[[pattern.text for pattern in file.patterns].index(row.text)]
    else:
        track = next(stored for stored in file.tracks if stored.name == row.track).track()
        ranges = settings.ranges if track.signal.transform in LEVEL_SUMMARIES else {}
        cuts = ranges.get(track.signal.channel.variable, track.cuts)
        candidate = Column(track.signal, tuple(map(float, cuts)))
    if not obeys(candidate, settings):
        raise ForewarnError(
            f"The row {row.text!r} cannot be held to a direction. Drop it as well, with --drop."
        )
    return candidate


def _budget(
    file: ModelFile, events: Events, rate: float | None, sensitivity: float | None,
    silence: Duration | None,
) -> Budget:  # fmt: skip
    budget = budget_of(events, rate, sensitivity, silence)
    if file.alarm is None:
        return budget
    if rate is None and sensitivity is None:
        rate, sensitivity = (file.alarm.budget.get(key) for key in ("rate", "sensitivity"))
    quiet = in_ticks(file.alarm.silence) or None if silence is None else budget.silence
    return Budget(rate, sensitivity, quiet)


def _fields(
    file: ModelFile, command: Literal["revise", "recalibrate"], changes: list[str]
) -> dict[str, Any]:
    revision = Revision(command=command, changes=changes, entities=0)
    return {"preset": file.preset, "name": file.name, "revisions": [*file.revisions, revision]}
