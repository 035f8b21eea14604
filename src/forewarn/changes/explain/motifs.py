"""Motifs: short runs of events within a sitting, in which a wildcard stands for any one event."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from forewarn.base.errors import LimitError
from forewarn.changes.log.history import History
from forewarn.changes.stats.anova import p_same_share
from forewarn.changes.tuning import MOTIF_LEVEL

Motif = tuple[int, ...]
ANY = -1
LONGEST, MOST_KINDS, MOST_MOTIFS = 5, 64, 20_000
QUORUM = 0.05  # of a period's sittings
_LEAST_SITTINGS = 5
_MOST_TOLD, _MOST_TESTED = 5, 60
_SHUFFLED_SITTINGS, _MOST_SHUFFLES = 5000, 20


class TooManyMotifs(LimitError):
    """More motifs reach the quorum than can be compared."""


class Sittings(NamedTuple):
    kind: np.ndarray  # (events,) a code below MOST_KINDS, or ANY for a rarer kind
    sitting: np.ndarray  # (events,) counting up from 0

    @property
    def count_of_sittings(self) -> int:
        return int(self.sitting[-1]) + 1 if len(self.sitting) else 0

    def windows(self, named: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Wherever the `named` places fit in a sitting: their kinds as one number, and which."""
        room = max(len(self.kind) - named[-1], 0)
        fits = self.sitting[:room] == self.sitting[named[-1] :]
        number = np.zeros(room, np.int64)
        for place in named:
            kinds = self.kind[place : place + room]
            number = number * MOST_KINDS + kinds
            fits &= kinds != ANY
        return number[fits], self.sitting[:room][fits]

    def holding(self, motif: Motif) -> np.ndarray:
        """For each sitting, whether it holds the motif."""
        room = max(len(self.kind) - len(motif) + 1, 0)
        fits = self.sitting[:room] == self.sitting[len(motif) - 1 :]
        for place, kind in enumerate(motif):
            if kind != ANY:
                fits &= self.kind[place : place + room] == kind
        return np.bincount(self.sitting[:room][fits], minlength=self.count_of_sittings) > 0


def _shapes() -> Iterator[tuple[int, ...]]:
    """The places that hold an event, for every motif that starts and ends with one."""
    for length in range(2, LONGEST + 1):
        for inside in product((True, False), repeat=length - 2):
            yield tuple(place for place, named in enumerate((True, *inside, True)) if named)


def frequent_motifs(sittings: Sittings, least: int) -> dict[Motif, tuple[int, int]]:
    """The motifs in `least` sittings or more, each with its sittings and its occurrences."""
    found: dict[Motif, tuple[int, int]] = {}
    total = sittings.count_of_sittings
    for named in _shapes():
        number, sitting = sittings.windows(named)
        pairs = np.sort(number * total + sitting)
        number = pairs // max(total, 1)
        firsts = np.flatnonzero(np.diff(number, prepend=-1))
        support = np.add.reduceat(np.diff(pairs, prepend=-1) > 0, firsts, dtype=np.int64)
        occurrences, kept = np.diff(firsts, append=len(pairs)), support >= least
        if len(found) + kept.sum() > MOST_MOTIFS:
            raise TooManyMotifs(
                f"Motifs were left out: more than {MOST_MOTIFS:,} reach the quorum, which is the "
                "limit. Raise the quorum, or ignore some kinds of event.",
                limit=MOST_MOTIFS,
            )
        motifs = np.full((kept.sum(), named[-1] + 1), ANY)
        kinds = np.unravel_index(number[firsts[kept]], [MOST_KINDS] * len(named))
        motifs[:, named] = np.transpose(kinds)
        counts = zip(support[kept].tolist(), occurrences[kept].tolist(), strict=True)
        found.update(zip(map(tuple, motifs.tolist()), counts, strict=True))
    return found


def maximal_motifs(frequent: dict[Motif, tuple[int, int]]) -> dict[Motif, int]:
    """Those that cannot name one more event without losing an occurrence, with their sittings."""
    maximal = {motif: support for motif, (support, _) in frequent.items()}
    for motif, counts in frequent.items():
        for place in (place for place, kind in enumerate(motif) if kind != ANY):
            vaguer = [*motif[:place], ANY, *motif[place + 1 :]]
            named = [at for at, kind in enumerate(vaguer) if kind != ANY]
            trimmed = tuple(vaguer[named[0] : named[-1] + 1])
            if frequent.get(trimmed) == counts:
                maximal.pop(trimmed, None)
    return maximal


@dataclass(frozen=True)
class MotifChange:
    kind: str  # motif_added, motif_dropped or motif_rate
    motif: list[str | None]  # None is a wildcard
    before: float  # the share of sittings that hold it
    after: float
    p_value: float
    text: str


def motif_changes(
    history: History, before: range, after: range, quorum: float = QUORUM
) -> list[MotifChange]:
    """The motifs whose share of sittings moved, beyond what the new mix and pace explain."""
    common, code = history.commonest(before, after, most=MOST_KINDS)
    periods, days = [], []
    for rows in map(history.rows, (before, after)):
        opens = history.opens_sitting[rows].copy()
        opens[:1] = True
        periods.append(Sittings(code[history.kind[rows]], np.cumsum(opens) - 1))
        days.append(history.day[rows][opens])
    sizes = np.array([period.count_of_sittings for period in periods])
    if sizes.min() < _LEAST_SITTINGS:
        return []
    least = np.maximum(np.ceil(quorum * sizes), _LEAST_SITTINGS).astype(int).tolist()
    frequent = [frequent_motifs(period, each) for period, each in zip(periods, least, strict=True)]
    candidates = sorted({motif for each in frequent for motif in maximal_motifs(each)})

    def move(motif: Motif) -> float:
        old, new = [found.get(motif, (0, 0))[0] for found in frequent] / sizes
        return abs(new**0.5 - old**0.5) * (old + new) ** 0.25

    candidates.sort(key=move, reverse=True)
    day = np.concatenate([days[0] - before.start, days[1] - after.start + len(before)])
    rng = np.random.default_rng(0)
    # One shuffle of a few sittings is as noisy as the move that it is to explain.
    rounds = range(min(1 + _SHUFFLED_SITTINGS // sizes.sum(), _MOST_SHUFFLES))
    shuffled = [
        [period._replace(kind=rng.permutation(period.kind)) for _ in rounds] for period in periods
    ]
    tested = []
    for motif in candidates[:_MOST_TESTED]:
        held = [period.holding(motif) for period in periods]
        old, new = (float(each.mean()) for each in held)
        holds = np.concatenate(held)
        p = p_same_share(day, len(before), holds)
        if p * len(candidates) >= MOTIF_LEVEL:
            continue
        chance = [np.mean([each.holding(motif) for each in period]) for period in shuffled]
        explained = (chance[1] - chance[0]) * np.sign(new - old)
        # Among many motifs, luck carries some well past what longer sittings would give.
        luck = 3 * np.sqrt(sum(c * (1 - c) / size for c, size in zip(chance, sizes, strict=True)))
        if abs(new - old) - explained > max(explained, luck):
            tested.append((motif, holds, old, new, p))

    # Of motifs that hold in much the same sittings, one is told: the fullest that moved as far.
    def rank(entry: tuple) -> float:
        motif, _, old, new, _ = entry
        return -abs(new**0.5 - old**0.5) * (1 + 0.1 * (len(motif) - 2 * motif.count(ANY)))

    told: list[MotifChange] = []
    covered: list[np.ndarray] = []
    for motif, holds, old, new, p in sorted(tested, key=rank):
        alike = ((holds & other).sum() > 0.6 * min(holds.sum(), other.sum()) for other in covered)
        if len(told) < _MOST_TOLD and not any(alike):
            names = [None if kind == ANY else history.kinds[common[kind]] for kind in motif]
            told.append(_change(names, old, new, p, quorum))
            covered.append(holds)
    return told


def _change(
    names: list[str | None], old: float, new: float, p: float, quorum: float
) -> MotifChange:
    if old < min(quorum, new / 2):
        kind, claim = "motif_added", "is new"
    elif new < min(quorum, old / 2):
        kind, claim = "motif_dropped", "has faded" if new else "is gone"
    else:
        kind, claim = "motif_rate", "is more common" if new > old else "is less common"
    steps = ", ".join("(any)" if name is None else name for name in names)
    text = f"{steps} {claim}: in {new:.0%} of sittings, was {old:.0%}"
    return MotifChange(kind, names, old, new, p, text)
