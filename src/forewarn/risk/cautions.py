"""When a risk is not to be taken at face value: it is stale, or it is doubtful.

Like the risk, each depends only on the rows of the model's variables that were known at the time.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from forewarn.base.clock import FOREVER, in_ticks
from forewarn.base.errors import some_of
from forewarn.base.kernel import lean_kernel, wide
from forewarn.risk.compatibility import in_other_units
from forewarn.risk.plausibility import range_words
from forewarn.risk.stored import ModelFile, UsualRange
from forewarn.states.instances import Instances
from forewarn.states.records import Records, Rows
from forewarn.states.series import series_of
from forewarn.states.sorting import first_ahead, places_among
from forewarn.states.summaries import summaries_now
from forewarn.states.tracks import ENTRY, Channel, Signal
from forewarn.states.words import number

_ODDS_THAT_MATTER = 1.25  # as a ratio: a risk of 10% against one of 12%
_ORDINARY_GAP = "14d"  # longer than between weekly tests, and shorter than a mistyped month


class Flags(NamedTuple):
    """A boolean of each kind for each instance."""

    stale: np.ndarray
    doubtful: np.ndarray


class Cautions(NamedTuple):
    """The flags of one instance, with the reasons as sentences."""

    stale: bool
    doubtful: bool
    warnings: list[str]


def flags_at(file: ModelFile, records: Records, instances: Instances) -> Flags:
    """`stale`: no reading is fresh. `doubtful`: one has an implausible value, unit or date.

    Beside the rows within the lookback, `records` needs the ENTRY channel, and the newest timed row
    of the model's variables that is more than `fresh_for` older than the entity's newest.
    """
    ages, fresh_for = reading_ages(records, file.channels, instances), in_ticks(file.fresh_for)
    stale = ages > fresh_for
    gaps = gaps_before(records, file.channels, instances, ages, fresh_for)
    doubtful = ~stale & (gaps > _longest_believed(file))
    for outliers in _implausible(file, records, instances):
        doubtful[outliers.places] = True
    for _, skipped in _skipped(file, records, instances):
        doubtful |= skipped
    for _, row_ages in _ages_by_row(file, records, instances):
        doubtful |= ~stale & (row_ages > fresh_for)
    return Flags(stale, doubtful)


def cautions_at(
    file: ModelFile, records: Records, instance: Instances, variables: Collection[str]
) -> Cautions:
    """`flags_at` for one instance. `variables` are all those that the data has."""
    fresh_for, words = in_ticks(file.fresh_for), file.time.words
    extremes = {
        (usual, values[0]): None for usual, *_, values in _implausible(file, records, instance)
    }
    warnings = [
        f"{usual.variable} {number(value)} is unlike the training data, which lay between "
        f"{range_words(usual)}. It is scored as it stands: check the reading and its unit."
        for usual, value in extremes
    ]
    warnings += [
        f"The model skips {variable}, as it knows that variable in another unit. Convert it."
        for variable, skipped in _skipped(file, records, instance)
        if skipped[0]
    ]
    ages = reading_ages(records, file.channels, instance)
    stale = bool(ages[0] > fresh_for)
    gap = 0 if stale else gaps_before(records, file.channels, instance, ages, fresh_for)[0]
    if gap > _longest_believed(file):
        warnings.append(
            f"The newest readings stand alone: those before them are {words(gap)} older. "
            "If their date is wrong, so is this risk."
        )
    if incomplete := [
        f"{name} is {'not measured' if age == FOREVER else f'{words(age)} old'}"
        for name, (age,) in _ages_by_row(file, records, instance)
        if age > fresh_for and not stale
    ]:
        warnings.append(f"The true total may be higher: {some_of(incomplete, 40)}.")
    doubtful = bool(warnings)
    if ages[0] == FOREVER:
        warnings.append("The model sees no reading of its variables, so a low risk means nothing.")
    elif stale:
        warnings.append(f"The newest reading of the model's variables is {words(ages[0])} old.")
    if lacking := sorted({channel.variable for channel in file.channels} - set(variables)):
        warnings.append(f"The data lacks variables that the model uses: {some_of(lacking, 40)}.")
    return Cautions(stale, doubtful, warnings)


def longest_gap(file: ModelFile) -> int:
    """Between readings that belong together. A file that stores none has its lookback."""
    return in_ticks(file.longest_gap or max(2 * file.fresh_for, file.lookback or 0))


def _longest_believed(file: ModelFile) -> int:
    """A written chart has met no data, so it cannot know how often a site takes its readings."""
    if file.gives_risks or not file.time.seconds:
        return longest_gap(file)
    return max(longest_gap(file), file.time.duration(_ORDINARY_GAP, "An ordinary gap"))


def reading_ages(
    records: Records, channels: Collection[Channel], instances: Instances
) -> np.ndarray:
    """How long ago each instance's newest known reading was taken, or FOREVER if it has none.

    Fixed facts count only where no channel is timed, and never grow old.
    """
    timed = [channel for channel in channels if not channel.fixed]
    newest = _newest(records, timed or channels, instances, instances.now)
    return np.where(newest < -FOREVER, FOREVER, instances.now - newest if timed else 0)


def gaps_before(
    records: Records, channels: Collection[Channel], instances: Instances, ages: np.ndarray,
    fresh_for: int,
) -> np.ndarray:  # fmt: skip
    """The time from each instance's newest reading back to the last one `fresh_for` before it.

    It is 0 where there is none, or a stay has begun since.
    """
    newest = np.where(ages < FOREVER, instances.now - ages, -FOREVER)
    timed = [channel for channel in channels if not channel.fixed]
    earlier = _newest(records, timed, instances, np.maximum(newest - fresh_for, -FOREVER))
    entered = _newest(records, [ENTRY], instances, instances.now)
    return np.where((earlier > -FOREVER) & (earlier >= entered), newest - earlier, 0)


def _newest(
    records: Records, channels: Collection[Channel], instances: Instances, until: np.ndarray
) -> np.ndarray:
    """The time of each instance's newest known row that is no later than its `until`.

    `until` must not fall within an entity. With no such row, the time is below -FOREVER.
    """
    newest = np.full(len(until), -FOREVER - 1)
    passing = newest.copy()
    for rows, bounds, _ in records.stacks(tuple(channels)):
        _raise_to_newest(rows, bounds, instances, until, newest, passing)
    _carry_forward(instances, newest)
    return np.maximum(newest, passing)


@lean_kernel
def _raise_to_newest(
    rows: Rows, bounds: np.ndarray, instances: Instances, until: np.ndarray, newest: np.ndarray,
    passing: np.ndarray,
) -> None:  # fmt: skip
    """Raise the (instances,) `newest` to the time of each row of a stack, where it is first seen.

    A row that is corrected later raises `passing` instead, at each instance before then.
    """
    now = instances.now
    for channel in range(len(bounds) - 1):
        row, top, stop = bounds[channel], bounds[channel + 1], wide(0)
        while row < top:
            entity = wide(rows.entity[row])
            first = first_ahead(instances.entity, stop, len(now), entity)
            stop = first_ahead(instances.entity, first, len(now), entity + 1)
            high = first_ahead(rows.entity, row + 1, top, entity + 1)
            for i in range(row, high):
                at = np.uint64(i)
                time, replaced = rows.time[at], rows.replaced[at]
                while first < stop and until[np.uint64(first)] < time:
                    first += 1
                if first == stop:
                    break
                seen = first_ahead(now, first, stop, rows.known[at])
                if replaced == time and seen < stop:
                    newest[np.uint64(seen)] = max(newest[np.uint64(seen)], time)
                while replaced != time and seen < stop and now[seen] < replaced:
                    passing[seen], seen = max(passing[seen], time), seen + 1
            row = high


@lean_kernel
def _carry_forward(instances: Instances, newest: np.ndarray) -> None:
    for i in range(1, len(newest)):
        if instances.entity[i] == instances.entity[i - 1]:
            newest[i] = max(newest[i], newest[i - 1])


def _ages_by_row(
    file: ModelFile, records: Records, instances: Instances
) -> Iterator[tuple[str, np.ndarray]]:
    """Of each variable of a written chart, which scores a missing value as if it were normal."""
    for channel in sorted(file.channels, key=lambda one: one.variable) if file.written else ():
        yield channel.variable, reading_ages(records, [channel], instances)


def _skipped(
    file: ModelFile, records: Records, instances: Instances
) -> Iterator[tuple[str, np.ndarray]]:
    """A variable in a unit that the model cannot read, and the instances that would see it."""
    for variable in in_other_units(file, {channel.variable for channel in records.channels}):
        channels = [channel for channel in records.channels if channel.variable == variable]
        ages = reading_ages(records, channels, instances)
        yield variable, (ages < FOREVER) & (ages <= _lookback(file))


def _lookback(file: ModelFile) -> int:
    return FOREVER if file.lookback is None else in_ticks(file.lookback)


class _Outliers(NamedTuple):
    """Readings outside a variable's usual range, each with an instance that sees it."""

    usual: UsualRange
    are_latest: bool
    places: np.ndarray  # among the instances
    values: np.ndarray


def _implausible(file: ModelFile, records: Records, instances: Instances) -> list[_Outliers]:
    """The outliers that a risk rests on: a variable's latest reading, or one that changes it.

    Real records are full of artefacts. One that later readings have overtaken counts only if,
    without it, the odds would differ materially or the risk would cross the alarm's threshold.
    """
    found = list(_outliers(file, records, instances))
    matters = np.zeros(len(instances.now), bool)
    if older := [outliers.places for outliers in found if not outliers.are_latest]:
        places, cleaned = np.unique(np.concatenate(older)), dict(records.channels)
        scorecard, chosen = file.scorecard(), instances.take(places)
        for usual in {outliers.usual for outliers in found}:
            rows = records.rows(usual.channel)
            rows = rows.take(places_among(rows.entity, np.unique(chosen.entity)))
            cleaned[usual.channel] = rows.take(np.flatnonzero(~usual.excludes(rows.value)))
        risks = np.array(
            [scorecard.risks(each, chosen) for each in (records, Records(cleaned, records.words))]
        )
        (low, high), alarm = np.sort(risks, axis=0), file.alarm.threshold if file.alarm else 0
        matters[places] = (high * (1 - low) > _ODDS_THAT_MATTER * low * (1 - high)) | (
            (low < alarm) & (alarm <= high)
        )
    return [
        outliers._replace(places=outliers.places[kept], values=outliers.values[kept])
        for outliers in found
        if (kept := matters[outliers.places] | outliers.are_latest).any()
    ]


def _outliers(file: ModelFile, records: Records, instances: Instances) -> Iterator[_Outliers]:
    for usual, suspects in _suspects(file, records):
        if not len(places := places_among(instances.entity, suspects)):
            continue
        chosen = instances.take(places)
        series = series_of(records, usual.channel, chosen, None)
        for signal in _extremes_in_use(file, usual.channel):
            values = summaries_now(series, [signal], chosen)[0]
            if (outside := usual.excludes(values)).any():
                yield _Outliers(
                    usual, signal.transform == "latest", places[outside], values[outside]
                )


def _suspects(file: ModelFile, records: Records) -> Iterator[tuple[UsualRange, np.ndarray]]:
    """Each range that some readings are outside, with their entities."""
    for rows, bounds, places in records.stacks(file.measured):
        filled = (bounds[1:] > bounds[:-1]).nonzero()[0]
        lowest, highest = (
            extreme.reduceat(rows.value, bounds[filled]).tolist()
            for extreme in (np.minimum, np.maximum)
        )
        for place, low, high in zip(filled.tolist(), lowest, highest, strict=True):
            usual = file.usual_ranges[places.start + place]
            if low < usual.low or high > usual.high:
                its = rows.take(slice(bounds[place], bounds[place + 1]))
                yield usual, np.unique(its.entity[usual.excludes(its.value)])


def _extremes_in_use(file: ModelFile, channel: Channel) -> list[Signal]:
    """Summaries that show any extreme among the readings whose values the model reads."""
    lookback, extremes = _lookback(file), []
    for signal in (track.signal for track in file.read_tracks):
        if signal.channel == channel and signal.transform not in ("count", "elapsed"):
            window = min(signal.window, lookback) if signal.summarises else lookback
            extremes.append(Signal(channel, "latest", window))
            if signal.transform != "latest":
                extremes += [Signal(channel, "lowest", window), Signal(channel, "highest", window)]
    return list(dict.fromkeys(extremes))
