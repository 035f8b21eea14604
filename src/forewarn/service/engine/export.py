"""The stored events, stays and outcomes, as CSV files that `fit` and `recalibrate` read."""

import io
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl

from forewarn.base.clock import Clock
from forewarn.base.errors import OptionError
from forewarn.base.files import replacing
from forewarn.events import Events
from forewarn.events.formats.formulas import guarded
from forewarn.service import store
from forewarn.service.store import export, outcomes

_OWNER_ONLY = 0o600


def files(db: store.Connection) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each file's name, and its content in pieces. A table that is empty has no file."""
    clock = Clock(**store.setting(db, "clock") or {"kind": "number"})
    no_events = Events(pl.DataFrame(schema={"time": pl.Int64}), clock, "the database")

    def restored(pieces: Iterator[pl.DataFrame], *times: str) -> Iterator[pl.DataFrame]:
        for piece in pieces:
            yield piece.with_columns(no_events.restore(piece[name]) for name in times)

    tables = {"events": _events(db, clock), "stays": restored(export.stays(db), "start", "end")}
    for name in outcomes.totals(db):
        stem = "outcomes-" + re.sub(r"\W+", "-", name).strip("-")[:60]
        while stem in tables:
            stem += "_"
        tables[stem] = restored(export.outcomes(db, name), "time")
    for stem, pieces in tables.items():
        if (first := next(pieces, None)) is not None:
            yield f"{stem}.csv", _as_csv(chain([first], pieces))


def _events(db: store.Connection, clock: Clock) -> Iterator[pl.DataFrame]:
    attributes = dict.fromkeys(export.attribute_names(db), pl.String)
    for rows in export.events(db):
        cells = rows.drop_in_place("attributes")
        if attributes:
            rows = rows.hstack(cells.str.json_decode(pl.Struct(attributes)).struct.unnest())
        if not clock.timezone:
            rows = rows.drop("offset")
        yield Events(rows, clock, "the database").to_frame()


def _as_csv(pieces: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    for number, rows in enumerate(pieces):
        safe = rows.with_columns(guarded(column) for column in rows if column.dtype == pl.String)
        safe.columns = guarded(pl.Series(rows.columns)).to_list()
        yield safe.write_csv(include_header=number == 0).encode()


class _Drain(io.RawIOBase):
    """What `ZipFile` has written, until it is taken."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def write(self, part: bytes) -> int:  # type: ignore[override]
        self.parts.append(part)
        return len(part)

    def take(self) -> bytes:
        parts, self.parts = self.parts, []
        return b"".join(parts)


def zipped(database: store.Database) -> Generator[bytes, None, None]:
    """It holds a snapshot until it ends or is closed. One that is cut short is no valid archive."""
    drain = _Drain()
    with database.reading() as db, ZipFile(drain, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, pieces in files(db):
            with archive.open(name, "w", force_zip64=True) as file:
                for piece in pieces:
                    file.write(piece)
                    yield drain.take()
    yield drain.take()


def to_folder(path: Path, folder: Path) -> list[Path]:
    """The folder must be new or empty, so that it never mixes two exports."""
    with export.snapshot(path) as db:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise OptionError(f"{folder} is not empty. Name a new folder.")
        except OSError as error:
            raise OptionError(f"Cannot write to {folder}: {error.strerror}.") from None
        written = []
        with ExitStack() as drafts:  # they all take their names at the end, or none does
            for name, pieces in files(db):
                draft = drafts.enter_context(replacing(folder / name))
                draft.chmod(_OWNER_ONLY)
                with draft.open("wb") as file:
                    file.writelines(pieces)
                written.append(folder / name)
    return written
