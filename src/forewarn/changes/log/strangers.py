"""What the rest of the cohort does: on how many days before today others had each kind or label."""

from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.kernel import kernel
from forewarn.changes.log.batch import HistoryBatch
from forewarn.changes.log.history import DAY
from forewarn.events import Events

MIX = "mix"
_DAY_BITS = 16  # enough for a log's hundred years


class Strangers(NamedTuple):
    keys: np.ndarray  # (entries,) ascending: the hash of a label, with a day in its low bits
    counts: np.ndarray  # (entries + 1,) running sums of the entities that had that label that day

    @classmethod
    def of(cls, shards: list[pl.DataFrame]) -> "Strangers":
        """From each shard's `count_labels`."""
        table = pl.concat(shards).sort("key")
        return cls(
            table["key"].to_numpy(), np.r_[0, table["len"].to_numpy().cumsum(dtype=np.int64)]
        )

    def others(
        self, facet: str, labels: list[str], codes: np.ndarray, day: np.ndarray
    ) -> np.ndarray:
        """(2, events): the others' earlier days with an event's label, and that summed over labels.

        codes: (events,) of one entity, into `labels`, or -1. day: (events,) of the log, ascending.
        Only the first event of a day with each label is given its figures.
        """
        rows, earlier = _firsts(codes, day, len(labels))
        hashes, day = _hashed(facet, labels), day[rows]
        counts = np.zeros((2, len(codes)), np.float32)
        counts[0, rows] = (self._before(hashes[codes[rows]], day) - earlier).clip(0)
        counts[1, rows] = (self._before(hashes[-1:], day) - day.searchsorted(day)).clip(0)
        return counts

    def _before(self, hashes: np.ndarray, day: np.ndarray) -> np.ndarray:
        first, stop = self.keys.searchsorted(hashes), self.keys.searchsorted(hashes + day)
        return self.counts[stop] - self.counts[first]


def count_labels(_: Events, batch: HistoryBatch) -> pl.DataFrame:
    """One shard's `key`s, as in `Strangers`, and how many entities had each."""
    entity = np.repeat(np.arange(len(batch.entities)), np.diff(batch.offsets))
    day = batch.wall[batch.order] // DAY - batch.first_day
    slot = entity << _DAY_BITS | day.clip(0, len(batch.running))
    coded = {MIX: (batch.kind[batch.order].astype(np.int64), batch.kinds)}
    for name, column in batch.columns.items():
        if column.labels:
            coded[name] = column.categories()[batch.order], column.labels
    tables = []
    for name, (codes, labels) in coded.items():
        rows, hashes = _firsts(codes, slot, len(labels))[0], _hashed(name, labels)
        seen = pl.DataFrame({"label": hashes[codes[rows]], "slot": slot[rows]}).unique()
        days = pl.col("slot") % (1 << _DAY_BITS)
        tables += [
            seen.group_by(key=days + each).len() for each in (pl.col("label"), int(hashes[-1]))
        ]
    return pl.concat(tables)


def _hashed(facet: str, labels: list[str]) -> np.ndarray:
    """(labels + 1,) with the low bits free for a day. The last stands for all of the facet's."""
    return np.array([_hash(facet, label) for label in (*labels, None)], np.int64)


@lru_cache(100_000)
def _hash(facet: str, label: str | None) -> int:
    digest = blake2b(repr((facet, label)).encode(), digest_size=5).digest()
    return int.from_bytes(digest, "big") << _DAY_BITS


@kernel
def _firsts(codes: np.ndarray, slots: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose code was last seen in another slot, and how many such each had before it.

    codes: (rows,) below `width`, or -1. slots: (rows,) not negative.
    """
    last, seen, count = np.zeros(width, np.int64), np.zeros(width, np.int64), 0
    rows, earlier = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    for row in range(len(codes)):
        code = codes[row]
        if code >= 0 and last[code] != slots[row] + 1:
            last[code], rows[count], earlier[count] = slots[row] + 1, row, seen[code]
            seen[code] += 1
            count += 1
    return rows[:count], earlier[:count]
