"""What has changed: `find_changes`, and `survey_changes` for all that stands behind it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any, Unpack

import polars as pl

from forewarn.api.frames import in_callers_frames
from forewarn.base.clock import Clock, Duration
from forewarn.base.errors import OptionError, counted, some_of
from forewarn.base.options import listed
from forewarn.base.progress import log
from forewarn.base.workers import Scheduler
from forewarn.changes.explain.trees import Criterion
from forewarn.changes.log.event_log import (
    EventLog,
    Names,
    When,
    comma_list,
    kind_codes,
    read_log,
    refuse_strangers,
)
from forewarn.changes.log.history import DAY
from forewarn.changes.options import ChangeOptions, Method
from forewarn.changes.quality import Measure
from forewarn.changes.survey import Survey, survey
from forewarn.events import ReadOptions, Source, read_times
from forewarn.events.shards import open_events


@in_callers_frames
def find_changes(
    events: Source, *, model: Any = None, as_events: bool = False, **options: Any
) -> pl.DataFrame:
    """One row a change: entity, time, detected, facet, lasting, p_value, summary, shared.

    It takes the options of `survey_changes`. Given a `model`, or the path of one, it looks at how
    often that model's patterns hold across the cohort. It then takes `stays`, and of those options
    only `live`, `false_alarms`, `include_transient`, `until`, `report`, `scheduler` and the ones
    for reading. With `as_events`, the rows of a live search come as further events for `fit` and
    `predict`.
    """
    if as_events and not options.get("live"):
        raise OptionError(
            "`as_events=True` needs `live=True`: hindsight would leak the future into a model."
        )
    if model is None:
        found = survey_changes(events, **_for(survey_changes, options, "without `model=`")).changes
    else:
        from forewarn.api.watch import watch_model

        found = watch_model(events, model, **_for(watch_model, options, "with `model=`"))
    if as_events:
        # Dated when it became known, so that no earlier prediction can see it.
        what = pl.when("lasting").then(pl.lit("change in ")).otherwise(pl.lit("blip in "))
        known = "settled" if options.get("early") else "detected"
        signs = found.select("entity", time=known, variable=what + pl.col("facet"))
        if known == "detected":
            return signs
        # What became of a notice was known later, and its facet may have changed by then.
        notices = found.filter(pl.col("settled").ne_missing(pl.col("detected")))
        notices = notices.select("entity", time="detected", variable=pl.lit("notice of change"))
        return pl.concat([notices, signs.drop_nulls("time")]).sort("entity", "time", "variable")
    return found


def _for(call: Callable[..., object], options: dict[str, Any], when: str) -> dict[str, Any]:
    """The options that `call` takes. The other call's must have been left at their defaults."""
    accepted = signature(call).parameters
    defaults = {"stays": None} | {
        name: each.default for name, each in signature(survey_changes).parameters.items()
    }
    foreign = [name for name in options if name in defaults and name not in accepted]
    for name in foreign:
        if not isinstance(options[name], type(defaults[name])) or options[name] != defaults[name]:
            raise OptionError(f"`{name}=` has no meaning {when}. Leave it out.")
    return {name: value for name, value in options.items() if name not in foreign}


@in_callers_frames
def survey_changes(
    events: Source,
    *,
    live: bool = False,
    early: bool = False,
    false_alarms: float = ChangeOptions.false_alarms,
    include_transient: bool = False,
    attribute: Names = (),
    ignore: Names = (),
    goal: Names = (),
    entity: Names | int = (),
    away: Source | None = None,
    notes: Source | None = None,
    until: When | None = None,
    method: Method = "default",
    windows: str | Sequence[Duration] = "2w,4w,8w",
    epsilon: float = ChangeOptions.epsilon,
    quality: Measure = "accuracy",
    criterion: Criterion = "gain",
    report: str | os.PathLike[str] | None = None,
    scheduler: Scheduler = None,
    **reading: Unpack[ReadOptions],
) -> Survey:
    """Look for lasting changes in each entity's behaviour, and give each one's status too.

    `live` uses only what was known on each day, and with it `early` gives notice of a large change
    within days. `false_alarms` are those accepted for one entity
    in a year, and `include_transient` adds blips. `attribute` names further columns to watch,
    `ignore` kinds of event to drop, `goal` the kinds that make up a task, and `entity` whom to look
    at; each takes one name or a list. `away` is a table of periods to leave out, `notes` one of
    notes for the report, and `until` the last day that the log covers in full. `criterion` is how
    trees choose a split. `windows`, `epsilon` and `quality` belong to the `method` "quality". See
    docs/changes.md.
    """
    lengths = [
        Clock("timestamp").duration(each, "`windows=`") // DAY for each in comma_list(windows)
    ]
    options = ChangeOptions(
        live, method, false_alarms, include_transient, criterion, (),
        early, tuple(lengths), epsilon, quality,
    )  # fmt: skip
    if notes is not None and report is None:
        log.warning("`notes=` shows only in a report. Add `report=` with the name of an HTML file.")
    with open_events(events, reading, scheduler) as shards:
        kinds, task = shards.outline.variables, kind_codes(shards.outline, goal, "`goal=`")
        if both := set(task) & set(kind_codes(shards.outline, ignore, "`ignore=`")):
            raise OptionError(
                f"{kinds[min(both)]!r} is in `goal=` and in `ignore=`. Take it out of one."
            )
        options = replace(options, goal=tuple(kinds[code] for code in task))
        event_log = read_log(
            shards, attributes=attribute, ignore=ignore, away=away,
            until=until, live=live, when_available=live,
        ).with_seasons()  # fmt: skip
        dated_notes = _notes(notes, event_log)
        chosen = [entity] if isinstance(entity, str | int) else list(entity)
        found = survey(event_log.of(chosen) if chosen else event_log, options)
        _tell(found)
        if report is not None:
            from forewarn.report.changes import write_changes_report

            given = {
                "Attributes": ", ".join(event_log.builder.attributes),
                "Ignored": ", ".join(listed(ignore)),
                "Only": some_of(chosen), "Periods away": "left out" * (away is not None),
                "Covered until": str(until or ""), "Time zone": reading.get("timezone") or "",
                "Splits by": criterion * (criterion != "gain"),
            }  # fmt: skip
            write_changes_report(found, dated_notes, given, report)
    return found


def _notes(source: Source | None, event_log: EventLog) -> dict[str, list[tuple[int, str]]]:
    if source is None:
        return {}
    events = event_log.events
    rows = read_times(source, events, "points", ["note"])
    notes: dict[str, list[tuple[int, str]]] = {}
    days = event_log.calendar.days(rows["time"], events)
    for entity, day, note in sorted(
        zip(rows["entity"], days, rows["note"].fill_null(""), strict=True)
    ):
        notes.setdefault(entity, []).append((day, note))
    refuse_strangers(rows["entity"], events, "`notes=`")
    return notes


def _tell(found: Survey) -> None:
    found.event_log.warn_of_copies(sum(each.copies for each in found.findings))
    entities = found.entities
    statuses = entities["status"].value_counts().sort("count", "status", descending=[True, False])
    told = ", ".join(f"{count:,} {status}" for status, count in statuses.iter_rows())
    if passed := entities.filter(pl.col("changes") > 0, status="unchanged").height:
        told += f". Of the unchanged, {passed:,} had a change that did not last"
    log.info(f"{counted(entities.height, 'entity', 'entities')}: {told}.")
    if (short := entities.filter(status="not enough data")).height:
        name, remark = short.select("entity", "remark").row(0)
        log.warning(f"Not enough data to tell for {some_of(short['entity'], 4)}. {name}: {remark}")
