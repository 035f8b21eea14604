"""Where searches start: the states that can end a frequent pattern, with their recent intervals."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from forewarn.patterns.matches import recent_by_state
from forewarn.patterns.sequences import Sequences


class Roots(NamedTuple):
    bits: np.ndarray  # (roots,)
    counts: np.ndarray  # (roots, classes) the instances in which it is recent
    rows: np.ndarray  # (roots, classes + 1) where each class's intervals are in the two below
    instances: np.ndarray  # (recent intervals,) numbered class by class
    heads: np.ndarray  # (recent intervals,) their places in the layout

    def take(self, chosen: np.ndarray) -> "Roots":
        rows = self.rows[chosen]
        spans = [slice(0), *map(slice, rows[:, 0].tolist(), rows[:, -1].tolist())]
        rows += ((rows[:, -1] - rows[:, 0]).cumsum() - rows[:, -1])[:, None]
        instances, heads = (np.concatenate([each[span] for span in spans]) for each in self[3:])
        return Roots(self.bits[chosen], self.counts[chosen], rows, instances, heads)

    def frequent(self, floors: np.ndarray) -> "Roots":
        enough = (self.counts >= floors).any(axis=1)
        return self if enough.all() else self.take(np.flatnonzero(enough))

    def split(self, intervals: int) -> list["Roots"]:
        """Consecutive groups, each with about so many recent intervals."""
        firsts = np.unique(self.rows[:, 0] // max(intervals, 1), return_index=True)[1]
        return [self.take(np.arange(*group)) for group in pairwise([*firsts, len(self.bits)])]


def roots_of(pieces: Sequence[Sequences], bits: np.ndarray, labels: np.ndarray) -> Roots:
    """The largest comes first, to even the load. `labels` is (instances,)."""
    numbers, by_class = np.empty(len(labels), np.int64), np.argsort(labels, kind="stable")
    numbers[by_class] = np.arange(len(labels))
    instances, heads, offsets = recent_by_state(pieces, bits, numbers)
    sizes, class_starts = np.diff(offsets), np.cumsum([0, *np.bincount(labels)])
    firsts = np.arange(len(sizes)) * len(labels)
    keys = firsts.repeat(sizes) + instances  # ascending
    bounds = firsts[:, None] + class_starts
    counts = np.diff(keys[np.diff(keys, prepend=-1) != 0].searchsorted(bounds))
    roots = Roots(np.arange(len(sizes)), counts, keys.searchsorted(bounds), instances, heads)
    return roots.take(np.argsort(-sizes, kind="stable"))
