"""The rows of an entity that a model can still see, as arrays, and a bounded cache of them."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from sqlite3 import Connection
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, Clock
from forewarn.events import Events
from forewarn.risk.scorecard import Scorecard
from forewarn.service.engine.ledger import ids_of
from forewarn.service.store.database import tuples

# A window is one array of integers with a line for each of these, so that joining two is one call.
TIME, AVAILABLE, END, VALUE, VARIABLE, WORD = range(6)
_NONE = -FOREVER
_MOST_BYTES, _MOST_WORDS = 128 * 2**20, 100_000
_OVERHEAD = 300  # bytes that Python spends on an entry


class Packing:
    """From stored rows to windows, and from windows to the events that batch prediction takes."""

    def __init__(self, db: Connection, scorecard: Scorecard) -> None:
        channels = [channel for channel in scorecard.channels if channel.kind != "entry"]
        self.variables = sorted({channel.variable for channel in channels})
        self.lookback = scorecard.lookback
        self._ids = ids_of(db, "variables", self.variables)
        self._code_of = np.zeros(max(self._ids, default=0) + 1, np.int64)
        self._code_of[self._ids] = np.arange(len(self._ids))
        self._names = pl.Series("variable", self.variables, pl.Enum(self.variables))
        # An interval may reach into the window from any time before it.
        intervals = {channel.variable for channel in channels if channel.kind == "interval"}
        self._lasting = np.array([name in intervals for name in self.variables], bool)
        rows = f"""SELECT time, ifnull(available, {_NONE}), ifnull("end", {_NONE}), variable, value,
                   text FROM events WHERE entity = ?1 AND"""
        used, lasting = _among(self._ids), _among(np.compress(self._lasting, self._ids))
        self._query = f"""{rows} time BETWEEN ?2 AND ?3 AND {used}
                          UNION ALL {rows} time = {_NONE} AND {used}"""
        if intervals:
            self._query += f" UNION ALL {rows} time > {_NONE} AND time < ?2 AND {lasting}"

    def since(self, moment: int, lookbacks: int = 1) -> int:
        """The time of the oldest reading that can matter."""
        reach = 2 * FOREVER if self.lookback is None else lookbacks * self.lookback
        return max(moment - reach, _NONE + 1)

    def load(
        self, db: Connection, entity: int, since: int, until: int, words: dict[str, int]
    ) -> np.ndarray:
        found = tuples(db, self._query, entity, since, until)
        return self._packed(list(zip(*found, strict=True)) or [()] * 6, words)

    def of_batch(self, rows: pl.DataFrame, words: dict[str, int]) -> dict[int, np.ndarray]:
        """Each entity's part of a batch that `ledger.append` returned."""
        rows = rows.filter(rows["variable"].is_in(self._ids))
        numbers = rows.select(
            "time", pl.col("available", "end").fill_null(_NONE), "variable", "value"
        )
        packed = self._packed([*(own.to_numpy() for own in numbers), rows["text"].to_list()], words)
        entities, starts = np.unique(rows["entity"].to_numpy(), return_index=True)
        return dict(zip(entities.tolist(), np.split(packed, starts[1:], axis=1), strict=False))

    def _packed(self, columns: Sequence[Any], words: dict[str, int]) -> np.ndarray:
        time, available, end, variable, value, text = columns
        window = np.empty((6, len(time)), np.int64)
        window[TIME], window[AVAILABLE], window[END] = time, available, end
        window[VALUE] = np.array(value, np.float64).view(np.int64)
        window[VARIABLE] = self._code_of[np.array(variable, np.int64)]
        window[WORD] = [-1 if own is None else words.setdefault(own, len(words)) for own in text]
        return window

    def trimmed(self, window: np.ndarray, since: int) -> np.ndarray:
        time = window[TIME]
        return window.compress(
            (time >= since) | (time == _NONE) | self._lasting[window[VARIABLE]], 1
        )

    def events(self, windows: list[np.ndarray], words: dict[str, int], clock: Clock) -> Events:
        """The entities are coded by their places in `windows`."""
        whole = np.concatenate(windows, axis=1)
        places = np.repeat(np.arange(len(windows)), [window.shape[1] for window in windows])
        columns = [
            _places(len(windows))[places],
            _nullable("time", whole[TIME], _NONE),
            self._names[whole[VARIABLE]],
            pl.Series("value", whole[VALUE].view(np.float64), nan_to_null=True),
        ]
        columns += [
            _nullable(name, whole[line], _NONE)
            for name, line in (("end", END), ("available", AVAILABLE))
            if (whole[line] != _NONE).any()
        ]
        if (whole[WORD] >= 0).any():
            columns.append(pl.Series("text", list(words)).gather(_nullable("", whole[WORD], -1)))
        return Events(pl.DataFrame(columns), clock, "The monitor")


@lru_cache(32)
def _places(count: int) -> pl.Series:
    names = [f"{place:09}" for place in range(count)]
    return pl.Series("entity", names, pl.Enum(names))


def _among(ids: Iterable[int]) -> str:
    return f"variable IN ({', '.join(map(str, ids))})"


def _nullable(name: str, numbers: np.ndarray, null: int) -> pl.Series:
    nulls = np.flatnonzero(numbers == null)
    return pl.Series(name, numbers).scatter(nulls, None) if len(nulls) else pl.Series(name, numbers)


class WindowCache:
    """Windows of the entities scored most lately. The store holds the truth, so any may go."""

    def __init__(self) -> None:
        self.words: dict[str, int] = {}
        self.bytes = 0
        self._windows: OrderedDict[int, np.ndarray] = OrderedDict()

    def take(self, entity: int) -> np.ndarray | None:
        window = self._windows.pop(entity, None)
        if window is not None:
            self.bytes -= window.nbytes + _OVERHEAD
        return window

    def put(self, entity: int, window: np.ndarray) -> None:
        self._windows[entity] = window
        self.bytes += window.nbytes + _OVERHEAD
        while self.bytes > _MOST_BYTES:
            self.take(next(iter(self._windows)))

    def clear_if_wordy(self) -> None:
        """Free text would grow `words` without end."""
        if len(self.words) > _MOST_WORDS:
            self.clear()

    def clear(self) -> None:
        self.words, self.bytes = {}, 0
        self._windows.clear()
