"""States in words, with their real cuts."""

from functools import lru_cache
from math import inf

from forewarn.base.clock import Clock, in_ticks
from forewarn.states.tracks import ON, PRESENT, Signal, State

_SUBJECTS = {
    "latest": "latest {name}",
    "mean": "mean {name} over {window}",
    "lowest": "lowest {name} in {window}",
    "highest": "highest {name} in {window}",
    "total": "total {name} over {window}",
    "count": "count of {name} in {window}",
    "rise": "{name} up from its {window} low",
    "fall": "{name} down from its {window} peak",
    "percent rise": "{name} % up from its {window} low",
    "percent fall": "{name} % down from its {window} peak",
    "elapsed": "time since {name}",
    "duration": "time with {name} in {window}",
    "episodes": "episodes of {name} in {window}",
}
_MOVES = {
    "rise": "{name} up {amount} from its {window} low",
    "fall": "{name} down {amount} from its {window} peak",
}


def number(value: float) -> str:
    """Six digits at most, and no exponent for the sizes that readings have.

    >>> number(100.0), number(0.1 + 0.2), number(1250000)
    ('100', '0.3', '1250000')
    """
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:.6g}"


@lru_cache(4096)  # each explanation asks for the same few
def signal_words(signal: Signal, clock: Clock) -> str:
    if signal.transform == "count" and signal.channel.kind == "number":
        return f"times {signal.channel.variable} was measured in {clock.words(signal.window)}"
    subject = "{name}" if signal.channel.fixed else _SUBJECTS.get(signal.transform, "{name}")
    return subject.format(name=_name(signal), window=clock.words(signal.window))


@lru_cache(4096)
def state_words(state: State, clock: Clock) -> str:
    signal, subject = state.track.signal, signal_words(state.track.signal, clock)
    if state.is_missing:
        return f"{subject}: {missing_words(signal, clock)}"
    if signal.transform == "trend" or not state.track.cuts:
        name = signal.channel.variable if signal.channel.only else subject
        return name if state.name == PRESENT else f"{name} {state.name}"
    low, high = state.bounds
    if signal.transform == "count":
        if high == inf:
            return _count_words(signal, low, clock)
        if high == 1:
            return f"no {_count_words(signal, 1, clock)}"
    if low > -inf and high < inf:
        if state.name == ON:
            return f"{subject} = {number(low)}"
        return (
            f"{value_words(low, signal, clock)} <= {subject} < {value_words(high, signal, clock)}"
        )
    sign, cut = (">=", low) if high == inf else ("<", high)
    if move := _MOVES.get(signal.transform.removeprefix("percent ")):
        amount = f"{sign} {value_words(cut, signal, clock)}"
        return move.format(name=_name(signal), amount=amount, window=clock.words(signal.window))
    return f"{subject} {sign} {value_words(cut, signal, clock)}"


def value_words(value: float, signal: Signal, clock: Clock) -> str:
    """A value of a signal, with its unit where that is a time or a percentage."""
    if signal.transform in ("elapsed", "duration"):
        return clock.words(in_ticks(value))
    return number(value) + "%" * signal.transform.startswith("percent")


def missing_words(signal: Signal, clock: Clock) -> str:
    """What it means for this summary to have no value."""
    if signal.transform == "elapsed":
        return f"none in {clock.words(signal.window)}"
    moves = signal.transform.removeprefix("percent ") in _MOVES
    return "not measured twice" if moves else "not measured"


def _name(signal: Signal) -> str:
    channel = signal.channel
    if channel.kind == "entry":
        return "entry"
    if channel.kind == "number" and signal.transform == "elapsed":
        return f"{channel.variable} was measured"
    return (
        channel.variable
        if channel.only in (None, PRESENT)
        else f"{channel.variable} {channel.only}"
    )


def _count_words(signal: Signal, least: float, clock: Clock) -> str:
    name, window = _name(signal), clock.words(signal.window)
    if signal.channel.fixed:
        return name
    if signal.channel.kind == "number":
        name += " measured"
    if least > 1:
        return f"{name} >= {number(least)} times in {window}"
    return f"{name} within {window}" if signal.window else f"{name} now"
