"""From the event table to `Records`: group its rows by channel, and sort each channel."""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean_kernel
from forewarn.base.parallel import parallel_map
from forewarn.base.sorting import bucket
from forewarn.events import Events, known_at
from forewarn.events.parsing.names import as_names, names_of
from forewarn.states.corrections import replaced_at
from forewarn.states.records import Records, Rows, states_apart
from forewarn.states.sorting import scatter, sort_by
from forewarn.states.tracks import ENTRY, PRESENT, Channel, Kind

_KINDS: tuple[Kind, ...] = ("number", "text", "point", "interval")
_FORMS = 2 * len(_KINDS)  # each kind, timed or fixed
_TASK_ROWS = 50_000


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
    forms, table, words = _columns(
        events, np.array([name in with_ends for name in variables], bool)
    )

    def channel_of(form: int) -> Channel:
        return Channel(variables[form // _FORMS], _KINDS[form % _FORMS // 2], bool(form % 2))

    sizes = np.bincount(forms, minlength=_FORMS * len(variables))
    whole = None if wanted is None else {channel.whole for channel in wanted}
    kept = {form: channel_of(form) for form in np.flatnonzero(sizes).tolist()}
    if whole is not None:
        # A correction may be of another kind, as a word is for a number.
        corrigible = {channel.variable for channel in whole if table.known is not table.time}
        for form, channel in kept.items():
            sizes[form] *= channel in whole or channel.variable in corrigible
    starts = np.where(sizes, np.cumsum(sizes) - sizes, -1)
    grouped = _grouped(table, forms, starts, int(sizes.sum()))
    by_variable: dict[str, dict[Channel, slice]] = {}
    for form, channel in kept.items():
        if sizes[form]:
            span = slice(starts[form], starts[form] + sizes[form])
            by_variable.setdefault(channel.variable, {})[channel] = span
    groups = list(by_variable.values())
    tasks = min(len(groups), 1 + len(grouped.time) // _TASK_ROWS)
    channels: dict[Channel, Rows] = {}
    interleaved = bool((table.entity[1:] < table.entity[:-1]).any())
    gather = partial(_sorted_channels, grouped, words, interleaved, wanted is None)
    for found in parallel_map(gather, [groups[i::tasks] for i in range(tasks)]):
        channels.update(found)
    ordered = sorted(
        channels, key=lambda c: (c.variable, c.fixed, _KINDS.index(c.kind), c.only or "")
    )
    records = Records({channel: channels[channel] for channel in ordered}, words)
    if wanted is not None and ENTRY not in wanted:
        return records
    first = np.full(len(events.entities), FOREVER)
    _first_known(table, first)
    return records.entered_at(np.flatnonzero(first < FOREVER), first[first < FOREVER])


def _variables_with_ends(events: Events) -> list[str]:
    if "end" not in events.rows.columns:
        return []
    ended = pl.col("end").is_not_null() & pl.col("time").is_not_null()
    codes = events.rows.select(pl.col("variable").to_physical().filter(ended)).to_series()
    return events.variables.gather(np.flatnonzero(np.bincount(codes.to_numpy()))).to_list()


def _columns(events: Events, ended: np.ndarray) -> tuple[np.ndarray, Rows, list[str]]:
    """Each row's form (variable, kind and fixedness as one number), the rows, and their words.

    `ended` says which variables have ends.
    """
    frame, time = events.rows, events.rows["time"]
    variable, entity = (frame[name].to_physical().to_numpy() for name in ("variable", "entity"))
    start = known = end = (time.fill_null(-FOREVER) if time.has_nulls() else time).to_numpy()
    forms, timeless = variable.astype(np.int32) * _FORMS, start == -FOREVER
    forms += timeless
    if "available" in frame.columns:
        known = frame.select(known_at(frame).fill_null(-FOREVER)).to_series().to_numpy()
    words: list[str] = []
    if ended.any() or frame["value"].has_nulls():
        kind, value, words = _states(frame, ended.take(variable) & ~timeless)
        forms += 2 * kind
    else:
        value = frame["value"].to_numpy()
    if ended.any():
        ends = frame["end"] if "end" in frame.columns else time.clear(len(time))
        end = ends.fill_null(FOREVER).to_numpy()
    rows = Rows(*map(_read_only, (entity.astype(np.int32), start, known, end, value, start)))
    return _read_only(forms), rows, words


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


def _grouped(table: Rows, forms: np.ndarray, starts: np.ndarray, size: int) -> Rows:
    """The rows of each form from its start on, without those whose start is negative."""

    def regroup(column: np.ndarray) -> np.ndarray:
        out, kind = np.empty(size, column.dtype), f"i{column.itemsize}"
        scatter(forms, starts.copy(), column.view(kind), out.view(kind))
        return out

    distinct = list({id(column): column for column in table}.values())
    done = parallel_map(regroup, distinct) if size > _TASK_ROWS else map(regroup, distinct)
    regrouped = dict(zip(map(id, distinct), done, strict=True))
    return Rows(*(regrouped[id(column)] for column in table))


def _sorted_channels(
    table: Rows,
    words: list[str],
    interleaved: bool,
    split_overlaps: bool,
    variables: list[dict[Channel, slice]],
) -> dict[Channel, Rows]:
    """Sort and correct some variables' channels, each of which is a slice of the `table`."""
    channels: dict[Channel, Rows] = {}
    for spans in variables:
        kinds = {
            channel: _in_order(table, channel, span, interleaved) for channel, span in spans.items()
        }
        for channel, rows in kinds.items():
            if table.known is not table.time:
                rows = rows._replace(replaced=replaced_at(channel, kinds))
            # A corrected text is not a second state at one time.
            stated = rows.final() if channel.kind == "text" else rows
            if split_overlaps and channel.kind != "number" and _overlap(stated):
                channels |= states_apart(channel, rows, words)
            else:
                channels[channel] = rows
    return channels


def _in_order(table: Rows, channel: Channel, span: slice, interleaved: bool) -> Rows:
    rows = (table if channel.kind == "interval" else table._replace(end=table.time)).take(span)
    order = np.arange(len(rows.time), dtype=np.int32)
    if moved := interleaved and (rows.entity[1:] < rows.entity[:-1]).any():
        order = _by_entity(rows.entity, order)
    if _sort_each_entity(rows, order, np.empty_like(order)) or moved:
        # In place, or the table would stay in memory beside its sorted copy.
        for column, ordered in zip(rows, rows.take(order), strict=True):
            column[:] = ordered
    return rows._replace(end=np.full(len(order), FOREVER)) if channel.fixed else rows


def _by_entity(entity: np.ndarray, order: np.ndarray) -> np.ndarray:
    count = int(entity.max()) + 1
    if count > 30 * len(order):
        return np.argsort(entity, kind="stable").astype(np.int32)
    return bucket(entity, count, order)[0]


@lean_kernel
def _sort_each_entity(rows: Rows, order: np.ndarray, spare: np.ndarray) -> bool:
    """Sort each entity's stretch of the (rows,) `order` by time and then value.

    `spare` is scratch of the same shape. Returns whether any row moved.
    """
    begin, in_order, moved = 0, True, False
    for i in range(1, len(order) + 1):
        row, previous = np.uint64(order[min(i, len(order) - 1)]), np.uint64(order[i - 1])
        if i == len(order) or rows.entity[row] != rows.entity[previous]:
            if not in_order:
                sort_by(order[begin:i], rows.time, rows.value, spare)
                moved = True
            begin, in_order = i, True
        else:
            in_order &= rows.time[row] > rows.time[previous]
    return moved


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


@lean_kernel
def _first_known(table: Rows, first: np.ndarray) -> None:
    """Lower the (entities,) `first` to when each entity's first timed row became known."""
    for row in range(len(table.time)):
        if table.time[row] > -FOREVER:
            first[table.entity[row]] = min(first[table.entity[row]], table.known[row])
