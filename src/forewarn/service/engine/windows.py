"""Windows: an entity's rows within a model's lookback, as one array. The recent ones are cached."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER, Clock
from forewarn.events import Events
from forewarn.events.derived import derivations_of, derive
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile
from forewarn.service import store
from forewarn.service.store.columns import NO_TIME, nullable, run_starts, ticks

# A window is one int64 array of shape (6, rows), so that joining two takes one call. Along its
# first axis lie three times in ticks (NO_TIME for null), the bits of the float64 value, the index
# into `WindowReader.variables`, and the text's code (-1 for null).
TIME, AVAILABLE, END, VALUE, VARIABLE, TEXT = range(6)
_MAX_BYTES, _MAX_TEXTS = 128 * 2**20, 100_000
_OVERHEAD = 300  # bytes that Python spends on an entry

TextCodes = dict[str, int]  # each distinct text, numbered in order of appearance


class WindowReader:
    """From stored rows to windows, and from windows to the events that batch prediction takes."""

    def __init__(self, db: store.Connection, scorecard: Scorecard, file: ModelFile) -> None:
        channels = [channel for channel in scorecard.channels if channel.kind != "entry"]
        used = {channel.variable for channel in channels}
        self._derivations = derivations_of(file.reading, file.time, used)
        self.variables = sorted(used.union(*(each.expression.parts for each in self._derivations)))
        # The store has no derived rows, so it cannot say how far back the latest of them lie.
        self.lookback = None if self._derivations else scorecard.lookback
        self.ids = store.ids_of(db, "variables", self.variables)
        self._code_of = np.zeros(max(self.ids, default=0) + 1, np.int64)
        self._code_of[self.ids] = np.arange(len(self.ids))
        self._is_read = np.isin(np.arange(len(self._code_of) + 1), self.ids)
        self._names = pl.Series("variable", self.variables, pl.Enum(self.variables))
        intervals = sorted({channel.variable for channel in channels if channel.kind == "interval"})
        self._is_interval = np.array([name in intervals for name in self.variables], bool)
        self.query = store.events.WindowQuery(self.ids, store.ids_of(db, "variables", intervals))

    def resting_on(self, variable: str) -> set[str]:
        """The variable, and those derived from it."""
        names = {variable}
        for derivation in self._derivations:
            if names.intersection(derivation.expression.parts):
                names.add(derivation.name)
        return names

    def since(self, moment: int, lookbacks: int = 1) -> int:
        """The time of the oldest reading that can matter."""
        reach = 2 * FOREVER if self.lookback is None else lookbacks * self.lookback
        return max(moment - reach, NO_TIME + 1)

    def load(
        self,
        db: store.Connection,
        entity: int,
        since: int,
        until: int,
        texts: TextCodes,
        before_seq: int = FOREVER,
    ) -> np.ndarray:
        return self._packed(self.query.columns(db, entity, since, until, before_seq), texts)

    def of_batch(self, rows: pl.DataFrame, texts: TextCodes) -> dict[int, np.ndarray]:
        """A window for each entity in a batch from `intake.to_rows`."""
        variables, entities = rows["variable"].to_numpy(), rows["entity"].to_numpy()
        read = np.flatnonzero(self._is_read[np.minimum(variables, len(self._is_read) - 1)])
        numbers = [ticks(rows, name) for name in ("time", "available", "end")]
        numbers += [variables, rows["value"].to_numpy()]
        has_text = rows["text"].null_count() < rows.height
        text = rows["text"].gather(read).to_list() if has_text else [None] * len(read)
        packed = self._packed([*(column[read] for column in numbers), text], texts)
        starts = run_starts(entities[read]).tolist()
        return {
            int(entities[read[start]]): packed[:, start:stop]
            for start, stop in pairwise([*starts, len(read)])
        }

    def _packed(self, columns: Sequence[Any], texts: TextCodes) -> np.ndarray:
        time, available, end, variable, value, text = columns
        window = np.empty((6, len(time)), np.int64)
        window[TIME], window[AVAILABLE], window[END] = time, available, end
        window[VALUE] = np.array(value, np.float64).view(np.int64)
        window[VARIABLE] = self._code_of[np.array(variable, np.int64)]
        window[TEXT] = [-1 if cell is None else texts.setdefault(cell, len(texts)) for cell in text]
        return window

    def trimmed(
        self, windows: list[np.ndarray], moments: np.ndarray, fresh_for: int
    ) -> list[np.ndarray]:
        """Without the rows that no risk or flag needs from the (windows,) `moments` on.

        `flags_at` describes those. Fixed facts stay, and so do intervals, which may last.
        """
        joined, sizes = np.concatenate(windows, axis=1), [window.shape[1] for window in windows]
        codes, times = np.repeat(np.arange(len(windows)), sizes), joined[TIME]

        def newest(among: np.ndarray) -> np.ndarray:
            found = np.full(len(windows), NO_TIME)
            np.maximum.at(found, codes[among], times[among])
            return found

        known = np.maximum(times, joined[AVAILABLE]) <= moments[codes]
        earlier = newest(known & (times <= (newest(known) - fresh_for)[codes]))
        since = np.minimum([self.since(moment) for moment in moments.tolist()], earlier)
        kept = (times >= since[codes]) | (times == NO_TIME) | self._is_interval[joined[VARIABLE]]
        bounds = pairwise(np.cumsum([0, *sizes]).tolist())
        return [joined[:, start:stop].compress(kept[start:stop], 1) for start, stop in bounds]

    def events(self, windows: list[np.ndarray], texts: TextCodes, clock: Clock) -> Events:
        """One table, in which the code of an entity is its index in `windows`."""
        joined = np.concatenate(windows, axis=1)
        codes = np.repeat(np.arange(len(windows)), [window.shape[1] for window in windows])
        columns = [
            _entity_names(len(windows))[codes],
            nullable("time", joined[TIME]),
            self._names[joined[VARIABLE]],
            pl.Series("value", joined[VALUE].view(np.float64), nan_to_null=True),
        ]
        columns += [
            nullable(name, joined[field])
            for name, field in (("end", END), ("available", AVAILABLE))
            if (joined[field] != NO_TIME).any()
        ]
        if (joined[TEXT] >= 0).any():
            columns.append(pl.Series("text", list(texts)).gather(nullable("", joined[TEXT], -1)))
        return derive(Events(pl.DataFrame(columns), clock, "The monitor"), self._derivations)


@lru_cache(32)
def _entity_names(count: int) -> pl.Series:
    names = [f"{code:09}" for code in range(count)]
    return pl.Series("entity", names, pl.Enum(names))


class WindowCache:
    """A least-recently-used cache of windows, bounded in bytes."""

    def __init__(self) -> None:
        self.texts: TextCodes = {}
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
        while self.bytes > _MAX_BYTES:
            self.take(next(iter(self._windows)))

    def limit_texts(self) -> None:
        """Free text would grow `texts` without bound."""
        if len(self.texts) > _MAX_TEXTS:
            self.clear()

    def clear(self) -> None:
        self.texts, self.bytes = {}, 0
        self._windows.clear()
