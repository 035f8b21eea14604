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
from forewarn.events.read import note_source, read_events
from forewarn.events.shards.first_pass import first_pass
from forewarn.events.shards.pieces import LongTable, long_table
from forewarn.events.shards.regrouping import regroup
from forewarn.events.shards.representatives import Outline, representatives
from forewarn.events.shards.shard import Deriving, Held, InPlace, Piecewise, Shard, Unsplit
from forewarn.events.shards.sharded import Sharded
from forewarn.events.sources import Source, readable, uses_database, without_general_recipe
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
        self.remote, self._stack, self._lock, self._folder = remote, stack, Lock(), ""

    def folder(self) -> Path:
        with self._lock:
            if not self._folder:
                self._folder = self._stack.enter_context(TemporaryDirectory(prefix="forewarn-"))
        return Path(self._folder)

    def new_file(self) -> Path:
        if self.remote:
            raise _NotShared
        return self.folder() / f"{uuid4().hex}.csv"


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
        scratch = _Scratch(stack, workers.remote)
        if table := _large_table(source, options, scratch):
            note_input(source)
            yield _in_pieces(table, options, workers, scratch)
        elif not workers.remote:
            yield Sharded.whole(read_events(source, **options))
        # A database is read here, once, so that no worker needs its password.
        elif isinstance(source, str | os.PathLike) and not uses_database(source, options):
            yield _unsplit(Path(source), options, workers)
        else:
            yield _from_memory(read_events(source, **options), workers)


def _large_table(source: Source, options: ReadOptions, scratch: _Scratch) -> LongTable | None:
    """If the source is to be read in pieces. On a cluster, all Parquet is."""
    held, notes = _HELD_SHARDS * SHARD_CELLS, list[Note]()
    try:
        with readable(source), holding_notes() as notes, suppress(_NotShared):
            table = long_table(source, options, held * _TEXT_BYTES, scratch.new_file)
            if table and (scratch.remote or table.has_text or table.cells > held):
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


def _in_pieces(
    table: LongTable, options: ReadOptions, workers: Workers, scratch: _Scratch
) -> Sharded:
    size = _shard_rows(table.whole.rows, table.columns, workers)
    pieces = table.pieces(size)
    outline, settings, places = first_pass(table.whole, pieces, options, workers)
    outline, derivations = with_derived_names(outline)
    blank = outline.without_rows()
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
            shards = [*regroup(pieces, settings, blank, groups, folder, workers)]
            break
        shards.append(InPlace(table.piece(start, stop), settings, blank, run["entity"]))
    by_entity = derivations or setting(settings.options, "fixed_columns")
    as_given = [] if by_entity else [Piecewise(piece, settings, blank) for piece in pieces]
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
