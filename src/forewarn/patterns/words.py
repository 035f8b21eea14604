"""Patterns in words. Each wording is a different claim, and docs/method.md lists them."""

from collections import Counter
from collections.abc import Iterable

from forewarn.base.clock import Clock
from forewarn.patterns.pattern import Pattern
from forewarn.states.words import state_words


def pattern_words(pattern: Pattern, clock: Clock, lookback: int | None) -> str:
    parts = [state_words(state, clock) for state in pattern.states]
    if pattern.momentary:
        return " and ".join(parts)
    track, gap = pattern.states[-1].track, clock.words(pattern.gap)
    signal = track.signal
    # With no lookback, the last interval of a track that has no other state never gives way.
    ever = lookback is None and len(track.states) == 1 and not signal.channel.fixed
    if len(parts) > 1:
        text = parts[0]
        for place, overlaps in enumerate(pattern.overlaps):
            if overlaps > 1:
                text += f" (lasting into {parts[place + overlaps]})"
            text += f"{' with' if overlaps else ', then'} {parts[place + 1]}"
        return f"{text} ({'ever; ' * ever}gaps <= {gap})"
    if signal.channel.fixed:
        return parts[0]
    if ever:
        return f"ever {parts[0]}"
    return f"{parts[0]}, latest or within {gap}" if pattern.gap else f"latest {parts[0]}"


def distinct_words(patterns: Iterable[Pattern], clock: Clock, lookback: int | None) -> list[str]:
    """Texts with no repeats, which users' own names could otherwise cause."""
    texts, seen = [], Counter[str]()
    for pattern in patterns:
        text = pattern_words(pattern, clock, lookback)
        seen[text] += 1
        texts.append(text if seen[text] == 1 else f"{text} #{seen[text]}")
    return texts
