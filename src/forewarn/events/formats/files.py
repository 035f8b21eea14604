"""Finding the files that a path, a folder or a glob names, and reading each by its format."""

import glob
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate, takewhile
from pathlib import Path

import polars as pl

from forewarn.base.errors import DataError, counted, some_of
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import log
from forewarn.events.formats.delimited import read_delimited
from forewarn.events.formats.parquet import read_parquet
from forewarn.events.formats.records import read_records, records_table
from forewarn.events.formats.text import read_text
from forewarn.events.options import ReadOptions
from forewarn.events.raw import Origin, RawTable, data_error

JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_DELIMITED = (".csv", ".tsv", ".psv", ".txt", ".tab", ".dat")
_TABLES = (*_DELIMITED, ".parquet", ".pq", *JSON, *_WORKBOOKS, ".hl7")
_SQLITE, _ARCHIVES = b"SQLite format 3\0", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOTES = ("readme", "license", "licence", "sha256sums", "changelog")
_TABLE_LOGS = ("_delta_log", ".hoodie")  # of Delta Lake and Hudi
_LEAST_BYTES = 100  # an empty file has fewer, even with a gzip header that names it


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """A file's name in two parts, looking past `.gz`."""
    inner = Path(path.stem) if path.suffix.lower() == ".gz" else path
    return inner.stem, inner.suffix.lower()


def files_at(place: Path) -> list[Path]:
    """The file, or the tables in a folder and below, or a glob's matches, in order of name."""
    place = place.expanduser()
    if place.is_dir():
        found = [
            path
            for path in _committed(place, sorted(place.rglob("*")))
            if not any(
                part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(place).parts
            )
            and stem_and_suffix(path)[0].lower() not in _NOTES
            and path.is_file()
        ]
        tables = [path for path in found if stem_and_suffix(path)[1] in _TABLES]
        if not tables:
            raise data_error(place, f"holds no table. Tables end in {', '.join(_TABLES)}.")
        if others := [path.name for path in found if stem_and_suffix(path)[1] not in _TABLES]:
            log.info(f"{place}: passed over {counted(len(others), 'file')}: {some_of(others, 3)}.")
        return _filled(place, tables)
    if place.exists():
        return [place]
    root = Path(*takewhile(lambda part: not glob.has_magic(part), place.parts))
    matches = [Path(path) for path in sorted(glob.glob(str(place), recursive=True))]
    if not (matches := [path for path in _committed(root, matches) if path.is_file()]):
        raise DataError(f"There is no file {place}. Check the path.", source=str(place))
    return _filled(place, matches)


def _committed(root: Path, paths: list[Path]) -> list[Path]:
    """Spark and Hive keep unfinished work in folders whose names start with an underscore."""
    folders = {path.parent for path in paths}
    for folder in sorted(folders | {root}):
        if logs := [name for name in _TABLE_LOGS if (folder / name).is_dir()]:
            raise data_error(
                folder,
                f"has a {logs[0]} folder, so its files may hold rows that were since "
                "replaced or deleted. Export the table as plain Parquet.",
            )
    aside = {
        folder
        for folder in folders
        for part in folder.parts[len(root.parts) :]
        if part.startswith("_") and "=" not in part
    }
    if named := sorted(folder for folder in aside if folder.parent not in aside):
        log.warning(f"Passed over {some_of(named, 3)}, since the name starts with an underscore.")
    return [path for path in paths if path.parent not in aside]


def _filled(place: Path, paths: list[Path]) -> list[Path]:
    """Exports leave an empty file for a table or a part that has no rows."""
    small = [path for path in paths if path.stat().st_size < _LEAST_BYTES]
    empty = {path: None for path in small if _is_empty(path)}
    if not empty or len(empty) == len(paths):
        return paths
    names = some_of([path.name for path in empty], 5)
    log.warning(f"{place}: passed over {counted(len(empty), 'empty file')}: {names}.")
    return [path for path in paths if path not in empty]


def _is_empty(path: Path) -> bool:
    content = read_text(path, None) if path.suffix.lower() == ".gz" else path.read_bytes()
    return not content.removeprefix(BOM_UTF8).strip()


def read_files(
    paths: Sequence[Path], name: str, wanted: Collection[str], kind: str, options: ReadOptions
) -> list[RawTable]:
    """One table for each set of columns that the files have."""
    stage = "Reading files" if len(paths) > 20 else None
    tables = parallel_map(lambda path: _read(path, wanted, kind, options), paths, stage)
    alike = defaultdict(list)
    for table in tables:
        alike[tuple(table.frame.schema.items())].append(table)
    return [joined(group, name if len(alike) == 1 else group[0].name) for group in alike.values()]


def joined(tables: Sequence[RawTable], name: str) -> RawTable:
    """Tables with the same columns, one under another."""
    if len(tables) == 1:
        return tables[0]
    places = [
        pl.int_range(table.frame.height, eager=True)
        if table.kept is None
        else table.kept.cast(pl.Int64)
        for table in tables
    ]
    spans = [
        max(kept[-1] if len(kept) else 0, table.origins[-1].start) + 1
        for table, kept in zip(tables, places, strict=True)
    ]
    starts = list(accumulate(spans[:-1], initial=0))
    origins = [
        origin._replace(start=origin.start + start)
        for table, start in zip(tables, starts, strict=True)
        for origin in table.origins
    ]
    frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed", rechunk=True)
    kept = pl.concat(
        [kept + start for kept, start in zip(places, starts, strict=True)], rechunk=True
    )
    may_group = any(table.points_may_group for table in tables)
    return RawTable(frame, name, origins, kept, tables[0].of_many, points_may_group=may_group)


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    return _magic(path).startswith(b"PAR1") or stem_and_suffix(path)[1] in (".parquet", ".pq")


def is_delimited(path: Path) -> bool:
    """Whether a file is none of the other formats."""
    if not path.is_file() or is_parquet(path) or stem_and_suffix(path)[1] in JSON:
        return False
    return not _magic(path).startswith((_SQLITE, *_ARCHIVES))


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(_SQLITE))


def _read(path: Path, wanted: Collection[str], kind: str, options: ReadOptions) -> RawTable:
    suffix = stem_and_suffix(path)[1]
    if not path.is_file():
        raise data_error(path, "is not an ordinary file. Save the table to one first.")
    magic = _magic(path)
    if is_parquet(path):
        return read_parquet(path, str(path))
    if magic == _SQLITE:
        raise data_error(path, f"is a database. Give it as sqlite:///{path}, or in a recipe.")
    if magic.startswith(_ARCHIVES):
        if suffix not in _WORKBOOKS:
            raise data_error(
                path,
                "is an archive, or a workbook under another name. "
                "Unpack it, or end its name in .xlsx.",
            )
        from forewarn.events.formats.workbook import read_workbook

        return read_workbook(path, wanted, kind, options)
    if suffix in JSON:
        return records_table(read_records(path, options), Origin(str(path), noun="record"))
    return read_delimited(path, wanted, options)
