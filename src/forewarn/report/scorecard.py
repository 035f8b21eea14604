"""A model's patterns as rows of a scorecard, each with its sketch."""

from typing import NamedTuple

from forewarn.patterns.pattern import Pattern
from forewarn.risk.stored import ModelFile
from forewarn.risk.summary import MOST_SHOWN, support_and_rate

_NOW = 96  # sketches are 100 wide


class Bar(NamedTuple):
    left: float
    width: float
    kind: str  # "run" of a state, "window" of a summary, or "fixed" fact


class Row(NamedTuple):
    text: str
    weight: float
    support: float
    rate: float
    bars: list[Bar]


def rows_of(file: ModelFile) -> list[Row]:
    """At most 500 rows: a paper model has thousands, and its file lists them all."""
    longest = max(
        [state.track.signal.window for own in file.definitions for state in own.states], default=0
    )
    return [
        Row(stored.text, stored.weight, *support_and_rate(stored, file), sketch(pattern, longest))
        for stored, pattern in zip(file.patterns[: 5 * MOST_SHOWN], file.definitions, strict=False)
    ]


def sketch(pattern: Pattern, longest: int) -> list[Bar]:
    """A bar for each state. Windows are to scale; runs show only their order and overlap."""
    bars, step = [], _NOW / (len(pattern.states) + 0.6)
    for place, (state, overlaps) in enumerate(
        zip(pattern.states, (*pattern.overlaps, 0), strict=True)
    ):
        signal = state.track.signal
        if signal.channel.fixed:
            bars.append(Bar(0, _NOW, "fixed"))
        elif signal.summarises:
            momentary = signal.transform in ("latest", "elapsed")
            width = 6 if momentary else max(_NOW * signal.window / max(longest, 1), 6)
            bars.append(Bar(_NOW - width, width, "run" if momentary else "window"))
        else:
            bars.append(
                Bar(step * (place + 0.3), step * (overlaps + (0.5 if overlaps else 0.75)), "run")
            )
    return [Bar(round(bar.left, 1), round(bar.width, 1), bar.kind) for bar in bars]
