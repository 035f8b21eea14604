"""From any source to shards: read whole if it is small, and else left where it lies."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from uuid import uuid4

import polars as pl

from forewarn.base.cluster import workers_at
from forewarn.base.files import note_input
from forewarn.base.progress import Note, holding_notes, log, tell
from forewarn.base.workers import Scheduler, Workers
from forewarn.events.derived import with_derived_names
from forewarn.events.options import ReadOptions, checked, setting
from forewarn.events.parsing.names import renamed
from forewarn.events.read import note_source, open_input, read_events, with_derived
from forewarn.events.shards.first_pass import first_pass
from forewarn.events.shards.pieces import LongTable, Streaming, long_table
from forewarn.events.shards.regrouping import regroup
from forewarn.events.shards.representatives import Outline, representatives
from forewarn.events.shards.shard import Deriving, Held, InPlace, Piecewise, Shard, Unsplit
from forewarn.events.shards.sharded import Sharded
from forewarn.events.shards.spool import DiskSpool
from forewarn.events.sources import Opened, Source, readable, uses_database, without_general_recipe
from forewarn.events.table import Events

SHARD_CELLS = 4_000_000  # rows times columns
_HELD_SHARDS = 6  # up to this many are quicker to read whole, in about the memory of streaming
_TEXT_BYTES = 5  # of a CSV file, for each cell
_LEAST_SHARDS, _LEAST_CELLS = 8, 100_000  # on a cluster, a small job is cut finer
_LOOSE = 2  # a shard may read this many times the rows that it keeps


class _NotShared(Exception):
    """A file needs an unpacked copy, which the workers of a cluster might not see."""


class _Scratch:
    """A private folder, which is made when it is first needed and deleted with the `stack`."""

    def __init__(self, stack: ExitStack, remote: bool) -> None:
        self._remote, self._stack, self._lock, self._folder = remote, stack, Lock(), ""

    def folder(self) -> Path:
        with self._lock:
            if not self._folder:
                self._folder = self._stack.enter_context(TemporaryDirectory(prefix="forewarn-"))
        return Path(self._folder)

    def new_file(self) -> Path:
        if self._remote:
            raise _NotShared
        return self.folder() / uuid4().hex


@contextmanager
def open_events(
    source: Source | Sharded, options: ReadOptions, scheduler: Scheduler = None
) -> Iterator[Sharded]:
    """The shards can be loaded only within this block. Those that are open already stay so."""
    if isinstance(source, Sharded):
        yield source
        return
    options = without_general_recipe(checked(options))
    with ExitStack() as stack:
        workers = stack.enter_context(workers_at(scheduler))
        scratch, held = _Scratch(stack, workers.remote), _HELD_SHARDS * SHARD_CELLS
        streaming = Streaming(0 if workers.remote else held, held * _TEXT_BYTES, scratch.new_file)
        if table := _large_table(source, options, streaming):
            note_input(source)
            yield _in_pieces(table, Opened(table.whole.name, options), workers, scratch)
        elif isinstance(source, Events) and not workers.remote:
            yield Sharded.whole(source)
        elif not workers.remote:
            spool = DiskSpool(streaming, SHARD_CELLS)
            opened = open_input(source, "events", options, spool)
            if table := spool.long_table(opened.name):
                yield _in_pieces(table, opened, workers, scratch)
            else:
                opened.tables += spool.release()
                yield Sharded.whole(with_derived(opened))
        # A database is read here, once, so that no worker needs its password.
        elif isinstance(source, str | os.PathLike) and not uses_database(source, options):
            yield _unsplit(Path(source), options, workers)
        else:
            yield _from_memory(read_events(source, **options), workers)


def _large_table(source: Source, options: ReadOptions, streaming: Streaming) -> LongTable | None:
    notes: list[Note] = []
    try:
        with readable(source), holding_notes() as notes, suppress(_NotShared):
            if table := long_table(source, options, streaming):
                return table
        notes.clear()  # reading it whole will repeat them
        return None
    finally:
        tell(notes)


def _shard_rows(rows: int, columns: int, workers: Workers) -> int:
    cells = max(rows * columns // _LEAST_SHARDS, _LEAST_CELLS) if workers.remote else SHARD_CELLS
    return max(min(cells, SHARD_CELLS) // columns, 1)


def _runs(places: pl.DataFrame, size: int) -> list[pl.DataFrame]:
    """Consecutive entities with about `size` rows between them."""
    rows = places["rows"]
    lengths = ((rows.cum_sum() - rows) // size).rle().struct["len"]
    return list(map(places.slice, lengths.cum_sum() - lengths, lengths))


def _in_pieces(table: LongTable, opened: Opened, workers: Workers, scratch: _Scratch) -> Sharded:
    size = _shard_rows(table.whole.rows, table.row_cells, workers)
    pieces = table.pieces(size)
    outline, settings, places = first_pass(table.whole, pieces, opened, workers)
    outline, derivations = with_derived_names(outline)
    blank = outline.without_rows()
    readings = (span.options or settings.options for span in table.whole.spans)
    fixed = {name for options in readings for name in setting(options, "fixed_columns", [])}
    reach = pl.col("first").min(), pl.col("last").max() + 1, pl.sum("rows")
    shards: list[Shard] = []
    in_file_order = places.select(place=pl.col("first").arg_sort())
    for group in _runs(
        in_file_order.with_columns(places["rows"].gather(in_file_order["place"])), size
    ):
        run = places[group["place"].sort()]
        start, stop, rows = run.select(reach).row(0)
        if stop - start > _LOOSE * max(rows, size):
            folder = scratch.folder()
            log.info(f"{outline.source} is not in order of entity, so it is regrouped in {folder}.")
            groups = [part["entity"] for part in _runs(places, size)]
            shards = [*regroup(pieces, settings, blank, groups, fixed, folder, workers)]
            break
        shards.append(InPlace(table.piece(start, stop), settings, blank, run["entity"]))
    as_given = (
        [] if derivations or fixed else [Piecewise(piece, settings, blank) for piece in pieces]
    )
    return Sharded(outline, [Deriving(shard, derivations) for shard in shards], workers, as_given)


def _unsplit(path: Path, options: ReadOptions, workers: Workers) -> Sharded:
    log.warning(
        f"{path} is not Parquet or a large plain CSV, so one worker reads it whole. To share the "
        "work, run convert on it first, and save the result as Parquet."
    )
    path = path.expanduser().absolute()
    if "recipe" in options:
        options = {**options, "recipe": os.path.abspath(options["recipe"])}
    [outline] = workers.map(partial(_outline_of, options), [path], "Checking rows")
    note_source(path, outline.reading["remembered"].get("recipe"))
    return Sharded(outline, [Unsplit(path, options, outline.entities)], workers)


def _outline_of(options: ReadOptions, path: Path) -> Outline:
    events = read_events(path, **options)
    return Outline.from_sample(
        replace(events, rows=representatives(events.rows, events.clock)), events.entities
    )


def _from_memory(events: Events, workers: Workers) -> Sharded:
    rows, names = events.rows, events.entities
    size = _shard_rows(rows.height, rows.width, workers)
    rows = rows.sort(pl.col("entity").to_physical(), maintain_order=True)
    shards: list[Shard] = []
    start = code = 0
    for run in _runs(events.sizes(), size):
        run_rows = rows.slice(start, int(run["rows"].sum()))
        entity = renamed(run_rows["entity"].to_physical() - code, names.slice(code, run.height))
        part = replace(events, rows=run_rows.with_columns(entity), whole_until=events.known_until)
        shards.append(Held(part))
        start, code = start + run_rows.height, code + run.height
    return Sharded(events, shards, workers)
