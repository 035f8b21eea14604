"""`revise` and `recalibrate`: correct a chart, or move a model to another site."""

import os
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Literal, Unpack, cast

from forewarn.api.cohorts import Study
from forewarn.api.model import Model, load
from forewarn.api.options import (
    MAX_EVENTS,
    AlarmOptions,
    ConstraintOptions,
    RecalibrateOptions,
    ReviseOptions,
    changed,
    for_reading,
    with_options,
)
from forewarn.api.targets import tables_for
from forewarn.api.training import Training, budget_of, keeping_warnings, train
from forewarn.base.clock import in_ticks
from forewarn.base.errors import ModelError, OptionError, some_of
from forewarn.base.options import given, listed
from forewarn.events import Events, ReadOptions, Source
from forewarn.report.chart import Chart
from forewarn.risk.alarms import Budget
from forewarn.risk.chart.candidates import Candidate, obeys
from forewarn.risk.chart.learner import ChartLearner
from forewarn.risk.chart.settings import ROW_LIMIT, ChartSettings
from forewarn.risk.labels.grammar import rule_words
from forewarn.risk.recalibration import Recalibration
from forewarn.risk.stored import ModelFile
from forewarn.risk.stored_chart import Revision, Row
from forewarn.states.tracks import ENTRY
from forewarn.states.vocabulary import LEVEL_SUMMARIES, Column


class _ReviseKeywords(ReviseOptions, ReadOptions):
    pass


class _RecalibrateKeywords(RecalibrateOptions, ReadOptions):
    pass


@keeping_warnings
@with_options()
def revise(
    model: Model | str | os.PathLike[str],
    events: Source,
    labels: Source | None = None,
    **options: Unpack[_ReviseKeywords],
) -> Model:
    """A chart without the rows whose texts are in `drop`, with the others' points fitted again.

    The other options are those of `fit`, and add to the constraints that the chart already has.
    The result records the changes, and keeps none of the original's measurements.
    """
    model = model if isinstance(model, Model) else load(model)
    labels = _fill_in_tables(model.file, events, labels, options)
    file, drop, ranges = model.file, listed(options["drop"]), options["ranges"] or {}
    rows = _rows_without(file, drop)
    options["hold_out"] = options["hold_out"] or file.hold_out  # the test set stays unseen
    added = changed(options, ConstraintOptions)
    settings = ChartSettings(
        max_rows=ROW_LIMIT,
        lookback=in_ticks(file.lookback) if file.lookback else None,
        ranges=ranges,
        **_combined(file, added, rows),
    )
    kept = tuple(_candidate(file, row, settings) for row in rows)
    changes = [f"dropped {text}" for text in drop]
    changes += [f"{key}: {', '.join(added[key])}" for key in added if key != "unmeasured_as_normal"]
    changes += ["unmeasured values score 0"] * options["unmeasured_as_normal"]
    changes += [
        f"cuts of {key}: {some_of(map('{:g}'.format, cuts), 30)}" for key, cuts in ranges.items()
    ]
    with model.opened(events, for_reading(options)) as shards:
        study = Study.read(shards.outline, labels, options, file)
        training = Training(
            ChartLearner(settings, options["seed"], kept),
            study,
            _budget(file, options, shards.outline),
            _fields(file, study, "revise", changes) | given(name=options["name"]),
            file,
        )
        return train(training, shards, MAX_EVENTS, options["seed"])


@keeping_warnings
@with_options()
def recalibrate(
    model: Model | str | os.PathLike[str],
    events: Source,
    labels: Source | None = None,
    **options: Unpack[_RecalibrateKeywords],
) -> Model:
    """The same rows and points, with the scale from total to risk and the alarm fitted anew.

    The options are those of `fit`. The horizon, the step, any rule and the alarm's budget are the
    model's unless others are given.
    """
    model = model if isinstance(model, Model) else load(model)
    labels = _fill_in_tables(model.file, events, labels, options)
    model.scorer.require_stays(options["stays"])
    with model.opened(events, for_reading(options)) as shards:
        file = model.on(shards.outline.clock).file
        study = Study.read(shards.outline, labels, options, file)
        training = Training(
            Recalibration(file),
            study._replace(channels={*model.scorecard.channels, ENTRY}),
            _budget(file, options, shards.outline),
            _fields(file, study, "recalibrate", []),
            file,
        )
        return train(training, shards, MAX_EVENTS, options["seed"])


def _fill_in_tables(
    file: ModelFile, events: Source, labels: Source | None, options: Any
) -> Source | None:
    """Put a recipe's tables in the options, and give the labels."""
    named = {kind: options[kind] for kind in ("outcomes", "stays", "censored")}
    options |= tables_for(file, events, for_reading(options), labels=labels, **named)
    return cast("Source | None", options.pop("labels"))


def _rows_without(file: ModelFile, drop: list[str]) -> list[Row]:
    if not file.rows:
        raise ModelError("This model has no chart to revise. Fit a new one, or recalibrate it.")
    if file.written:
        raise ModelError("A written chart keeps its points. Edit its file, or recalibrate it.")
    texts = [row.text for row in file.rows]
    shown = {row.text: file.rows[row.rank].text for row in Chart(file).rows}
    drop = [shown.get(text, text) for text in drop]
    for text in drop:
        if text not in texts:
            nearest = get_close_matches(text, texts, 1, 0)[0]
            raise OptionError(
                f"`drop=`: the chart has no row {text!r}. The nearest is {nearest!r}."
            )
    if set(texts) == set(drop):
        raise OptionError("`drop=` names every row. Keep one, or fit a new chart with `ignore=`.")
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
        track = candidate.states[0].track
        # Whether something happened is a count cut at 1, which can be held to a direction.
        if len(candidate.states) == 1 and track.signal.counts and track.cuts == (1,):
            candidate = Column(track.signal, track.cuts)
    else:
        track = next(stored for stored in file.tracks if stored.name == row.track).track()
        ranges = settings.ranges if track.signal.transform in LEVEL_SUMMARIES else {}
        cuts = ranges.get(track.signal.channel.variable, track.cuts)
        candidate = Column(track.signal, tuple(map(float, cuts)))
    if not obeys(candidate, settings):
        raise OptionError(
            f"The row {row.text!r} cannot be held to a direction. Drop it as well, with `drop=`."
        )
    return candidate


def _budget(file: ModelFile, options: AlarmOptions, events: Events) -> Budget:
    """The model's budget and silence, where the caller gives none."""
    budget = budget_of(options, events)
    if file.alarm is None:
        return budget
    if budget.rate is None and budget.sensitivity is None:
        kept = file.alarm.budget
        budget = Budget(kept.get("rate"), kept.get("sensitivity"), budget.silence)
    if budget.silence is None:
        budget = replace(budget, silence=in_ticks(file.alarm.silence) or None)
    return budget


def _fields(
    file: ModelFile, study: Study, command: Literal["revise", "recalibrate"], changes: list[str]
) -> dict[str, Any]:
    old, new = file.task, study.labelling.task
    other_outcome = old and new and (old.horizon, old.rule) != (new.horizon, new.rule)
    name = None if other_outcome else file.name  # "sepsis within 6 h" would no longer be true
    if old and new and old.horizon != new.horizon:
        changes = [*changes, f"the horizon was {file.time.words(in_ticks(old.horizon))} before"]
    if old and new and old.rule != new.rule:
        outcome = f"'{rule_words(old.rule, file.time)}'" if old.rule else "from a table"
        changes = [*changes, f"the outcome was {outcome} before"]
    revision = Revision(command=command, changes=changes, entities=0)
    return {"preset": file.preset, "name": name, "revisions": [*file.revisions, revision]}
