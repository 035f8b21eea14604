"""What a state is made of: a channel of rows, a signal computed from it, and a track of cuts."""

from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

Kind = Literal["number", "text", "point", "interval", "entry"]
Summary = Literal[
    "latest", "mean", "lowest", "highest", "total", "count", "rise", "fall", "percent rise",
    "percent fall", "elapsed", "duration", "episodes",
]  # fmt: skip
Transform = Literal["value", "trend"] | Summary

PRESENT = "present"  # the state of a row with no value
ON, OFF = "on", "off"  # the states of a threshold track
NOT_MEASURED = "not measured"  # the state of a summary that has no value


class Channel(NamedTuple):
    """The rows of one variable that are of one kind."""

    variable: str
    kind: Kind
    fixed: bool = False  # its rows have no time
    # Where a variable's states overlap, each has a channel. This names the state that it holds.
    only: str | None = None

    @property
    def whole(self) -> "Channel":
        return self if self.only is None else Channel(self.variable, self.kind, self.fixed)


ENTRY = Channel("", "entry")  # an entity's first event, or the start of each of its stays


@dataclass(frozen=True)
class Signal:
    """A channel's own values, their trend, or a summary of them over a trailing window."""

    channel: Channel
    transform: Transform = "value"
    window: int = 0  # ticks
    tolerance: float = 0.0  # how far readings may stray from a trend's line

    @property
    def summarises(self) -> bool:
        """Whether it speaks of an instance's own moment, as one point, and not of readings."""
        return self.transform not in ("value", "trend")

    @property
    def counts(self) -> bool:
        """Whether a window with no rows means 0, rather than that the value is unknown."""
        return self.transform in ("count", "duration", "episodes")

    @property
    def joins(self) -> bool:
        """Whether successive rows of one state are one run, however far apart they are."""
        kind, only = self.channel.kind, self.channel.only
        return not self.summarises and (kind == "number" or (kind == "text" and only is None))


@dataclass(frozen=True)
class Track:
    """Named states of a signal: the ranges between its cuts or, with no cuts, its texts."""

    name: str
    signal: Signal
    states: tuple[str, ...]
    cuts: tuple[float, ...] = ()

    def __hash__(self) -> int:
        # By name where it can be, because hashing the thousands of states of a code is slow.
        return hash(self.name or (self.signal, self.cuts))


class State(NamedTuple):
    track: Track
    place: int  # among the track's states

    @property
    def name(self) -> str:
        return self.track.states[self.place]

    @property
    def is_missing(self) -> bool:
        """Whether it is the state of a numeric summary that has no value."""
        signal = self.track.signal
        numeric = signal.channel.kind == "number" or signal.transform == "elapsed"
        return numeric and not self.track.cuts

    @property
    def needs_no_row(self) -> bool:
        """Whether it holds where the window is empty: no value, or a count's lowest band."""
        return self.is_missing or (self.track.signal.counts and self.place == 0)

    @property
    def bounds(self) -> tuple[float, float]:
        """For a state between cuts: its lowest value, and the first value above it."""
        edges = (-inf, *self.track.cuts, inf)
        return edges[self.place], edges[self.place + 1]
