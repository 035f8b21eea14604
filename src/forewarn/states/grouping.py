"""From the event table to `Records`: group its rows by channel, and sort each channel."""

from collections.abc import Collection
from functools import partial
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.base.sorting import bucket
from forewarn.events import Events
from forewarn.events.parsing.names import as_names, names_of
from forewarn.states.corrections import corrected
from forewarn.states.instances import filled
from forewarn.states.records import Records, Rows, states_apart
from forewarn.states.sorting import sort_by
from forewarn.states.tracks import ENTRY, PRESENT, Channel, Kind

_KINDS: tuple[Kind, ...] = ("number", "text", "point", "interval")
_FORMS = 2 * len(_KINDS)  # each kind, timed or fixed
_COLUMNS = "entity", "time", "variable", "value", "text", "end", "available"
_TASK_ROWS = 200_000
_MOST_PIECES = 16


def read_records(events: Events, wanted: Collection[Channel] | None = None) -> Records:
    """The wanted channels, or else all that these events have.

    A model names its channels, so that whether a variable has ends, or states that overlap, is
    settled by the training data and never by a later row.
    """
    variables = events.variables.to_list()
    if wanted is None:
        with_ends = set(_variables_with_ends(events))
    else:
        with_ends = {channel.variable for channel in wanted if channel.kind == "interval"}
    ended = np.array([name in with_ends for name in variables], bool)
    frame, words = _with_states(events.rows, ended)
    step = max(_TASK_ROWS, -(-frame.height // _MOST_PIECES))
    slices = [frame.slice(start, step) for start in range(0, frame.height or 1, step)]
    pieces = list(parallel_map(partial(_piece, _FORMS * len(variables), bool(ended.any())), slices))

    def channel_of(form: int) -> Channel:
        return Channel(variables[form // _FORMS], _KINDS[form % _FORMS // 2], bool(form % 2))

    sizes = sum(piece.sizes for piece in pieces[1:]) + pieces[0].sizes
    kept = {form: channel_of(form) for form in sizes.nonzero()[0].tolist()}
    corrigible = "available" in frame.columns
    if wanted is not None:
        whole = {channel.whole for channel in wanted}
        # A correction may be of another kind, as a word is for a number.
        names = {channel.variable for channel in whole if corrigible}
        kept = {form: one for form, one in kept.items() if one in whole or one.variable in names}
    chosen = np.fromiter(kept, np.int64)
    bounds, starts = np.zeros(len(kept) + 1, np.int64), np.full(len(sizes), -1)
    sizes[chosen].cumsum(out=bounds[1:])
    starts[chosen] = bounds[:-1]
    first = np.full(len(events.entities) * (wanted is None or ENTRY in wanted), FOREVER)
    grouped = _grouped(pieces, starts, int(bounds[-1]), first)
    del frame, slices, pieces
    tied = _sort(grouped, bounds)

    points, channels = grouped._replace(end=grouped.time), {}
    for channel, (low, high) in zip(kept.values(), pairwise(bounds.tolist()), strict=True):
        rows = (grouped if channel.kind == "interval" else points).take(slice(low, high))
        channels[channel] = (
            rows._replace(end=np.full(high - low, FOREVER)) if channel.fixed else rows
        )
    if corrigible:
        channels |= corrected(channels, set(compress(channels, tied.tolist())))
    if wanted is None:
        channels = _overlaps_apart(channels, words)
    ordered = sorted(
        channels, key=lambda c: (c.variable, c.fixed, _KINDS.index(c.kind), c.only or "")
    )
    records = Records({channel: channels[channel] for channel in ordered}, words)
    if wanted is not None and ENTRY not in wanted:
        return records
    return records.entered_at(np.flatnonzero(first < FOREVER), first[first < FOREVER])


def _variables_with_ends(events: Events) -> list[str]:
    if "end" not in events.rows.columns:
        return []
    ended = pl.col("end").is_not_null() & pl.col("time").is_not_null()
    codes = events.rows.select(pl.col("variable").to_physical().filter(ended)).to_series()
    return events.variables.gather(np.flatnonzero(np.bincount(codes.to_numpy()))).to_list()


def _with_states(frame: pl.DataFrame, ended: np.ndarray) -> tuple[pl.DataFrame, list[str]]:
    """With any words as their places in `value`, and each row's `kind` unless all are numbers.

    `ended` says which variables have ends. The words are returned too.
    """
    frame = pl.DataFrame([frame[name] for name in _COLUMNS if name in frame.columns])
    if not ended.any() and not frame["value"].has_nulls():
        return frame, []
    interval = np.zeros(frame.height, bool)
    if ended.any():
        interval = ended.take(frame["variable"].to_physical().to_numpy())
        interval &= frame["time"].is_not_null().to_numpy()
    kind, value, words = _states(frame, interval)
    return frame.with_columns(pl.Series("kind", kind), pl.Series("value", value)), words


class _Piece(NamedTuple):
    """Consecutive rows of the table. A form is a variable, a kind and fixedness as one number."""

    rows: Rows
    forms: np.ndarray  # (rows,)
    sizes: np.ndarray  # (forms,) how many rows have each


def _piece(count: int, with_ends: bool, frame: pl.DataFrame) -> _Piece:
    variable, entity = (frame[name].to_physical().to_numpy() for name in ("variable", "entity"))
    time = known = end = filled(frame["time"], -FOREVER)
    forms = np.multiply(variable, _FORMS, dtype=np.int32)
    forms += time == -FOREVER
    if "kind" in frame.columns:
        forms += 2 * frame["kind"].to_numpy()
    if "available" in frame.columns:
        known = np.maximum(time, filled(frame["available"], -FOREVER))
    if with_ends:
        end = (
            filled(frame["end"], FOREVER) if "end" in frame.columns else np.full(len(time), FOREVER)
        )
    columns = entity.astype(np.int32), time, known, end, frame["value"].to_numpy(), time
    return _Piece(Rows(*map(_read_only, columns)), forms, np.bincount(forms, minlength=count))


def _states(frame: pl.DataFrame, interval: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's place in `_KINDS`, its number or the place of its word, and the words."""
    value = frame["value"]
    word = (
        frame["text"] if "text" in frame.columns else pl.Series(dtype=pl.String).clear(len(value))
    )
    number = value.is_not_null().to_numpy()
    kind = np.maximum(~number * (np.int8(1) + word.is_null().to_numpy()), np.int8(3) * interval)
    if value.count() and interval.any():
        written = value.set(pl.Series(~interval), None).cast(pl.String).str.strip_suffix(".0")
        word = word.zip_with(value.is_null(), written)
    named = as_names(word.fill_null(PRESENT))
    values = named.to_physical().to_numpy().astype(float)
    if value.count():
        np.copyto(values, value.to_numpy(), where=kind == 0)
    return kind, values, names_of(named).to_list()


def _read_only(array: np.ndarray) -> np.ndarray:
    """Polars gives read-only views or fresh copies, and Numba would compile once for each."""
    array.flags.writeable = False
    return array


def _grouped(pieces: list[_Piece], starts: np.ndarray, size: int, first: np.ndarray) -> Rows:
    """The rows of each form from its start on, without those whose start is negative.

    Unless `first` is empty, it is lowered to when each entity's first timed row became known.
    """
    distinct = {id(column): np.empty(size, column.dtype) for column in pieces[0].rows}
    grouped = Rows(*(distinct[id(column)] for column in pieces[0].rows))
    places = accumulate(pieces[:-1], lambda at, piece: at + piece.sizes * (at >= 0), initial=starts)

    def work(task: tuple[_Piece, np.ndarray]) -> np.ndarray:
        (rows, forms, _), at = task
        _scatter(rows, forms, at, grouped, earliest := np.full_like(first, FOREVER))
        return earliest

    for earliest in parallel_map(work, list(zip(pieces, places, strict=True))):
        np.minimum(first, earliest, out=first)
    return grouped


@lean_kernel
def _scatter(
    rows: Rows, forms: np.ndarray, places: np.ndarray, out: Rows, first: np.ndarray
) -> None:
    """Copy each row to `places[its form]` in `out` unless that is negative, and move it on."""
    for row in range(len(forms)):
        form, entity, time, known = (
            np.uint64(forms[row]),
            rows.entity[row],
            rows.time[row],
            rows.known[row],
        )
        if len(first) and time > -FOREVER and known < first[np.uint64(entity)]:
            first[np.uint64(entity)] = known
        if places[form] >= 0:
            to, places[form] = np.uint64(places[form]), places[form] + 1
            out.entity[to], out.time[to], out.known[to] = entity, time, known
            out.end[to], out.value[to] = rows.end[row], rows.value[row]


def _sort(table: Rows, bounds: np.ndarray) -> np.ndarray:
    """Sort each channel in place, or the table would stay in memory beside its sorted copy.

    Returns for each whether it has two rows of one entity and time.
    """
    columns = list({id(column): column for column in table}.values())
    tied = np.zeros(len(bounds) - 1, bool)

    def work(places: tuple[int, int]) -> None:
        first, stop = places
        edges = bounds[first : stop + 1]
        moves = np.empty((3, edges[-1] - edges[0]), np.int64)
        while (count := _find_moves(table, edges, moves, tied[first:stop])) < 0:
            for low, high in pairwise(edges.tolist()):
                entity = table.entity[low:high]
                if (entity[1:] < entity[:-1]).any():
                    order = _by_entity(entity, np.arange(high - low, dtype=np.int32)).astype(
                        np.intp
                    )
                    for column in columns:
                        column[low:high] = column[low:high][order]
        for column in columns if count else ():
            column[moves[0, :count]] = column[moves[1, :count]]

    starts = np.searchsorted(bounds, np.arange(0, bounds[-1], _TASK_ROWS)).tolist()
    list(parallel_map(work, list(pairwise(sorted({*starts, len(tied)})))))
    return tied


def _overlaps_apart(channels: dict[Channel, Rows], words: list[str]) -> dict[Channel, Rows]:
    apart: dict[Channel, Rows] = {}
    for channel, rows in channels.items():
        # A corrected text is not a second state at one time.
        if channel.kind != "number" and _overlap(rows.final() if channel.kind == "text" else rows):
            apart |= states_apart(channel, rows, words)
        else:
            apart[channel] = rows
    return apart


def _by_entity(entity: np.ndarray, order: np.ndarray) -> np.ndarray:
    count = int(entity.max()) + 1
    if count > 30 * len(order):
        return np.argsort(entity, kind="stable").astype(np.int32)
    return bucket(entity, count, order)[0]


@lean_kernel
def _find_moves(rows: Rows, bounds: np.ndarray, moves: np.ndarray, tied: np.ndarray) -> int:
    """The moves that sort each entity's rows in each channel by time and value. Returns how many.

    Row moves[1, i] goes to moves[0, i], and moves[2] is scratch. `tied` is (channels,).
    Returns -1 unless each channel is in order of entity.
    """
    count, places, sources = 0, moves[0], moves[1]
    for channel in range(len(tied)):
        begin, stop, in_order = bounds[channel], bounds[channel + 1], True
        for i in range(begin + 1, stop + 1):
            row, previous = np.uint64(i), np.uint64(i - 1)
            if i < stop and rows.entity[row] == rows.entity[previous]:
                in_order &= rows.time[row] > rows.time[previous]
                continue
            if i < stop and rows.entity[row] < rows.entity[previous]:
                return -1
            if not in_order:
                order, last = sources[count : count + i - begin], -FOREVER - 1
                for k in range(len(order)):
                    order[k] = begin + k
                sort_by(order, rows.time, rows.value, moves[2])
                for k in range(len(order)):
                    source = order[k]
                    tied[channel] |= rows.time[source] == last
                    places[count], sources[count], last = begin + k, source, rows.time[source]
                    count += source != begin + k
            begin, in_order = i, True
    return count


@lean_kernel
def _overlap(rows: Rows) -> bool:
    """Whether two different states of one entity ever share a moment."""
    row, until = 0, -FOREVER
    while row < len(rows.time):
        if row and rows.entity[row] == rows.entity[row - 1]:
            if rows.value[row] != rows.value[row - 1] and rows.time[row] <= until:
                return True
        else:
            until = -FOREVER
        # An open row lasts until the row that closes it is known.
        first, end, opened, closed = row, -FOREVER, FOREVER, FOREVER
        while (
            row < len(rows.time)
            and rows.entity[row] == rows.entity[first]
            and rows.time[row] == rows.time[first]
            and rows.value[row] == rows.value[first]
        ):
            if rows.end[row] < FOREVER:
                end, closed = max(end, rows.end[row]), min(closed, rows.known[row])
            else:
                opened = min(opened, rows.known[row])
            row += 1
        if closed == FOREVER or opened < closed:
            end = max(end, closed if closed == FOREVER else closed - 1)
        until = max(until, end)
    return False
