"""The paper's tracks: bands and trends for numbers, and states as given for the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.errors import OptionError, some_of
from forewarn.base.parallel import parallel_map
from forewarn.states.instances import Instances
from forewarn.states.records import Records, Stack
from forewarn.states.series import Series, stacked_series
from forewarn.states.tracks import ENTRY, Channel, Signal, State, Track
from forewarn.states.trends import trend_of

Ranges = Mapping[str, Sequence[float]]

MOST_CUTS = 30
PERCENTILES = (10, 25, 75, 90)
BANDS = {2: ("low", "normal", "high"), 4: ("very low", "low", "normal", "high", "very high")}
TRENDS = ("falling", "steady", "rising")
_NAME_ENDINGS = {"text": " (text)", "point": " (no value)"}


def paper_tracks(
    records: Records, instances: Instances, ranges: Ranges, among: Iterable[Channel] | None = None
) -> list[Track]:
    """Tracks with cuts learned from the rows that these instances can see, and no others."""
    check_ranges(records, ranges)
    channels = tuple(one for one in (records.channels if among is None else among) if one != ENTRY)
    last = instances.last_of_each()

    def learn(stack: Stack) -> list[Track]:
        some = channels[stack.channels]
        numeric = np.array([channel.kind == "number" for channel in some])
        stacked = stacked_series(stack, np.full(len(some), FOREVER), numeric, last)
        return [
            track
            for place, channel in enumerate(some)
            for track in _tracks(records, ranges, channel, stacked.of_channel(place))
        ]

    return named_apart(chain.from_iterable(parallel_map(learn, records.stacks(channels))))


def states_of(tracks: Iterable[Track]) -> list[State]:
    return [State(track, place) for track in tracks for place in range(len(track.states))]


def check_ranges(records: Records, ranges: Ranges) -> None:
    numeric = sorted({channel.variable for channel in records.channels if channel.kind == "number"})
    for variable, given in ranges.items():
        if variable not in numeric:
            raise OptionError(
                f"`ranges=`: no variable with numbers is called {variable!r}. "
                f"Those found are: {some_of(numeric, 30)}."
            )
        cuts = np.atleast_1d(np.asarray(given, float))
        rising = np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()
        if not (rising and 0 < len(cuts) <= MOST_CUTS):
            raise OptionError(
                f"`ranges=` for {variable}: give from 1 to {MOST_CUTS} rising numbers, "
                f"not {some_of(cuts)}."
            )


def track_name(channel: Channel, records: Records) -> str:
    """The variable's name, marked only where rows of another kind have the better claim to it."""
    if channel.only is not None:
        return f"{channel.variable}: {channel.only}"
    rivals = records.kinds[channel.variable]
    name = channel.variable
    if channel.fixed and any(not fixed for _, fixed in rivals):
        name += " (fixed)"
    if next(kind for kind, fixed in rivals if fixed == channel.fixed) != channel.kind:
        name += _NAME_ENDINGS[channel.kind]
    return name


def named_apart(tracks: Iterable[Track]) -> list[Track]:
    """A user's variable may be called "HR trend" too."""
    named: dict[str, Track] = {}
    for track in tracks:
        name, copies = track.name, 1
        while name in named:
            copies += 1
            name = f"{track.name} #{copies}"
        named[name] = track if name == track.name else replace(track, name=name)
    return list(named.values())


def _tracks(records: Records, ranges: Ranges, channel: Channel, series: Series) -> list[Track]:
    name, signal = track_name(channel, records), Signal(channel)
    if not len(series.value):
        return []
    if channel.kind != "number":
        seen = np.bincount(series.value.astype(np.intp)).nonzero()[0]
        return [Track(name, signal, tuple(records.words[place] for place in seen))]
    percentiles = np.percentile(series.value, PERCENTILES)
    cuts = tuple(float(f"{cut:.12g}") for cut in ranges.get(channel.variable, percentiles))
    numbered = tuple(f"band {place + 1}" for place in range(len(cuts) + 1))
    bands = Track(name, signal, BANDS.get(len(cuts), numbered), cuts)
    tolerance = float(percentiles[2] - percentiles[1] or series.value.std()) / 2
    slopes = np.abs(trend_of(series, tolerance).value)
    if not (slopes > 0).any():
        return [bands]
    steady = float(np.median(slopes[slopes > 0])) / 2
    trend = Signal(channel, "trend", tolerance=tolerance)
    return [bands, Track(f"{name} trend", trend, TRENDS, (-steady, steady))]
