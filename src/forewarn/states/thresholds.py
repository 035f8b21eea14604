"""The tracks of a chart: thresholds that are `on` or `off`, categories, and bands."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from forewarn.base.clock import Clock
from forewarn.states.tracks import NOT_MEASURED, OFF, ON, Signal, State, Track
from forewarn.states.words import signal_words, state_words


class Thresholds:
    """Makes each state once, with its words as its track's name.

    Names settle ties in a sequence, so a track must keep one name from mining to prediction.
    """

    def __init__(self, clock: Clock, tracks: Iterable[Track] = ()) -> None:
        self.clock = clock
        self._tracks = {track.name: track for track in tracks}

    @property
    def tracks(self) -> list[Track]:
        return list(self._tracks.values())

    def beyond(self, signal: Signal, cut: float, above: bool) -> State:
        states = (OFF, ON) if above else (ON, OFF)
        return self.named(State(Track("", signal, states, (float(cut),)), int(above)))

    def category(self, signal: Signal, value: float | str) -> State:
        if isinstance(value, str):
            return self.named(State(Track("", signal, (value,)), 0))
        cuts = float(value), float(value + 1e-6 * max(abs(value), 1))
        return self.named(State(Track("", signal, (OFF, ON, OFF), cuts), 1))

    def bands(self, signal: Signal, cuts: Sequence[float]) -> list[State]:
        """The states between these cuts, all on one track that is named as the signal."""
        names = tuple(f"band {place + 1}" for place in range(len(cuts) + 1))
        track = self._unique(Track(signal_words(signal, self.clock), signal, names, tuple(cuts)))
        return [State(track, place) for place in range(len(names))]

    def missing(self, signal: Signal) -> State:
        return self.category(signal, NOT_MEASURED)

    def named(self, state: State) -> State:
        name = state_words(state, self.clock)
        return State(self._unique(replace(state.track, name=name)), state.place)

    def _unique(self, track: Track) -> Track:
        name, copies = track.name, 1
        while self._tracks.setdefault(track.name, track) != track:
            copies += 1
            track = replace(track, name=f"{name} #{copies}")
        return track
