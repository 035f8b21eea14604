"""Threshold tracks: one cut each, `on` at one side of it and `off` at the other."""

from dataclasses import replace

from forewarn.base.clock import Clock
from forewarn.states.tracks import OFF, ON, Signal, State, Track
from forewarn.states.words import state_words


class Thresholds:
    """Makes each state once, with its words as its track's name.

    Names settle ties in a sequence, so a track must keep one name from mining to prediction.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tracks: dict[str, Track] = {}

    def beyond(self, signal: Signal, cut: float, above: bool) -> State:
        states = (OFF, ON) if above else (ON, OFF)
        return self.named(State(Track("", signal, states, (float(cut),)), int(above)))

    def equal(self, signal: Signal, value: float) -> State:
        cuts = float(value), float(value + 1e-6 * max(abs(value), 1))
        return self.named(State(Track("", signal, (OFF, ON, OFF), cuts), 1))

    def text(self, signal: Signal, word: str) -> State:
        return self.named(State(Track("", signal, (word,)), 0))

    def named(self, state: State) -> State:
        name, copies = state_words(state, self._clock), 1
        track = replace(state.track, name=name)
        while self._tracks.setdefault(track.name, track) != track:
            copies += 1
            track = replace(track, name=f"{name} #{copies}")
        return State(track, state.place)
