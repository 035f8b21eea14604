"""States in words, with their real cuts."""

from math import inf

from forewarn.base.clock import Clock, in_ticks
from forewarn.states.tracks import ON, PRESENT, Signal, State

_SUBJECTS = {
    "value": "{name}",
    "latest": "latest {name}",
    "mean": "mean {name} over {window}",
    "lowest": "lowest {name} in {window}",
    "highest": "highest {name} in {window}",
    "total": "total {name} over {window}",
    "count": "count of {name} in {window}",
    "range": "range of {name} in {window}",
    "change": "change in {name} over {window}",
    "rise": "rise of {name} from its {window} low",
    "fall": "fall of {name} from its {window} peak",
    "percent rise": "% rise of {name} from its {window} low",
    "percent fall": "% fall of {name} from its {window} peak",
    "elapsed": "time since {name}",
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


def signal_words(signal: Signal, clock: Clock) -> str:
    name = signal.channel.variable or "the first event"
    if signal.channel.only not in (None, PRESENT):
        name = f"{name} {signal.channel.only}"
    return _SUBJECTS.get(signal.transform, "{name}").format(
        name=name, window=clock.words(signal.window)
    )


def state_words(state: State, clock: Clock) -> str:
    signal = state.track.signal
    name = signal.channel.variable
    if signal.transform == "trend" or not state.track.cuts:
        return name if state.name == PRESENT else f"{name} {state.name}"
    low, high = state.bounds
    subject = signal_words(signal, clock)
    if low > -inf and high < inf:
        if state.name == ON:
            return f"{subject} = {number(low)}"
        return f"{number(low)} <= {subject} < {number(high)}"
    sign, cut = (">=", low) if high == inf else ("<", high)
    if signal.transform == "elapsed":
        return f"{subject} {sign} {clock.words(in_ticks(cut))}"
    if move := _MOVES.get(signal.transform.removeprefix("percent ")):
        amount = f"{sign} {number(cut)}{'%' * signal.transform.startswith('percent')}"
        return move.format(name=name, amount=amount, window=clock.words(signal.window))
    return f"{subject} {sign} {number(cut)}"
