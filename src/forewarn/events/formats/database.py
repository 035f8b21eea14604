"""SQL databases, through SQLAlchemy: read-only, in chunks, and with the password kept out of sight.

A message may quote the driver, with secrets blanked. It never quotes the URL.
"""

import math
import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar
from urllib.parse import quote

import polars as pl

from forewarn.base.errors import ForewarnError, OptionError
from forewarn.base.files import note_input
from forewarn.events.formats import limits
from forewarn.events.formats.chunks import CELL_BYTES, as_dtype, shared_dtype
from forewarn.events.formats.records import text_column
from forewarn.events.raw import Origin, RawTable, data_error

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

Result = TypeVar("Result")

NAME = "The database"
CHUNK_ROWS = 50_000
_URL = re.compile(r"\s*[\w+:]{2,}://")
_VARIABLE = re.compile(r"\$\{(\w+)\}|^\$(\w+)$")
_SECRET = re.compile(r"(?i)pass|pwd|secret|token|key|odbc|conninfo|dsn")
_NOT_SQL = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?(?:\*/|$)""", re.DOTALL)
_SELECT = re.compile(r"(?i)[\s(]*(?:select|with)\b")
_WRITES = re.compile(
    r"(?i);(?=\s*[^\s;])|(?<![.\[])\b(?:into|insert|update|delete|merge|drop|alter|create|grant"
    r"|commit|exec|execute|truncate(?!\s*\())\b"
)
_TAKE_READ_ONLY = ("postgresql", "mysql", "mariadb", "oracle")
_DTYPES = {int: pl.Int64, float: pl.Float64, bool: pl.Boolean, date: pl.Date}
_DTYPES |= {datetime: pl.Datetime, timedelta: pl.Duration, type(None): pl.Null}


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and bool(_URL.match(source))


class SqlSource:
    """An open connection, whose one transaction is never committed."""

    def __init__(self, url: "URL") -> None:
        self.schema = url.normalized_query.get("schema", [None])[0]
        hidden = [given for key, given in url.normalized_query.items() if _SECRET.search(key)]
        self._secrets = [str(url.password or ""), *(one for given in hidden for one in given)]
        bare = url.difference_update_query(["schema"])
        self.connection = self._guarded(NAME, "cannot be opened", lambda: _connect(bare))
        self.cursors = ExitStack()

    def query(self, sql: str, name: str) -> RawTable:
        [table] = self.chunks(sql, name, math.inf)
        return table

    def chunks(self, sql: str, name: str, cells: float) -> Iterator[RawTable]:
        """A query's rows, in one or more tables of about so many cells."""
        code = _NOT_SQL.sub(" ", sql)
        if (writes := _WRITES.search(code)) or not _SELECT.match(code):
            found = f", without {writes[0]!r}" if writes else ""
            raise data_error(name, f"must be one SELECT{found}. A database is only ever read.")
        tables = self._fetch(sql.strip().rstrip(";"), name, cells)
        self.cursors.enter_context(closing(tables))
        return iter(lambda: self._guarded(name, "failed", lambda: next(tables, None)), None)

    def tables(self, schema: str | None) -> dict[str, str]:
        """The tables and views by their names in lower case, each as a query would write it."""
        from sqlalchemy import inspect

        def names() -> list[str]:
            inspector = inspect(self.connection)
            return inspector.get_table_names(schema) + inspector.get_view_names(schema)

        quoted = self.connection.dialect.identifier_preparer.quote
        prefix = f"{quoted(schema)}." if schema else ""
        found = self._guarded(NAME, "cannot list its tables", names)
        return {name.lower(): prefix + quoted(name) for name in found}

    def _fetch(self, sql: str, name: str, most: float) -> Generator[RawTable]:
        streamed = {"stream_results": True, "no_parameters": True}
        with self.connection.exec_driver_sql(sql, execution_options=streamed) as result:
            headers = list(result.keys())
            limits.check("columns", len(headers), name)
            if twice := [header for header in headers if headers.count(header) > 1]:
                raise data_error(name, f"has two columns named {twice[0]!r}. Rename one with AS.")
            columns: list[list[pl.Series]] = [[] for _ in headers]
            above = size = 0  # rows that have been given, and cells that have not

            def taken() -> RawTable:
                frame = pl.DataFrame(dict(zip(headers, map(_joined, columns), strict=True)))
                return RawTable(frame, name, [Origin(name, first=above + 1)])

            for rows in result.partitions(CHUNK_ROWS):
                if size >= most:
                    yield taken()
                    above, size = above + sum(map(len, columns[0])), 0
                    columns = [[] for _ in headers]
                for chunks, cells in zip(columns, zip(*rows, strict=True), strict=True):
                    chunks.append(_typed(cells))
                    size += max(len(cells), int(chunks[-1].estimated_size()) // CELL_BYTES)
        yield taken()

    def _guarded(self, name: str, problem: str, work: Callable[[], Result]) -> Result:
        try:
            return work()
        except Exception as error:  # drivers share no base class
            if isinstance(error, ForewarnError):
                raise
            said = str(getattr(error, "orig", None) or error)
            if isinstance(error, ImportError):
                said += ". Install that driver, or for PostgreSQL forewarn[sql]"
        for secret in filter(None, self._secrets):
            said = said.replace(secret, "***")
        # Raised out here, so that the driver's error is not kept as its context.
        raise data_error(name, f"{problem}: {said.strip().partition(chr(10))[0].rstrip('.')}.")


@contextmanager
def connected(address: str, folder: Path) -> Iterator[SqlSource]:
    """`address` is a URL, which may name environment variables. SQLite's path is from `folder`."""
    database = SqlSource(_url(address, folder))
    try:
        yield database
    finally:
        database.cursors.close()
        database.connection.invalidate()  # closes it, and the server rolls back


def _url(address: str, folder: Path) -> "URL":
    try:
        from sqlalchemy import make_url
        from sqlalchemy.exc import ArgumentError
    except ImportError:
        raise OptionError("Reading a database needs: pip install 'forewarn[sql]'") from None

    def value(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) not in os.environ:
            raise data_error(NAME, f"needs the environment variable {name}. Set it.")
        in_login = 0 < found.start() < found.string.rfind("@")
        return quote(os.environ[name], safe="") if in_login else os.environ[name]

    text = re.sub("^postgres:", "postgresql:", _VARIABLE.sub(value, address.strip()))
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # After a stray @, the rest of a password would be taken for the host, and shown as one.
    if url is None or (url.password is not None and re.search("://[^:]*:[^@]*@.*@", text)):
        raise data_error(
            NAME, "has a URL that cannot be read. Write it as postgresql://user:${PASSWORD}@host/"
            "name or sqlite:///file.db, with %40 for any further @.",
        )  # fmt: skip
    if url.get_backend_name() != "sqlite":
        return url
    path = (folder / Path(url.database or "").expanduser()).absolute()
    if url.host or not path.is_file():
        raise data_error(NAME, "is no file. Write sqlite:///relative.db or sqlite:////absolute.db.")
    note_input(path)
    return url.set(database=path.as_uri()).update_query_dict({"mode": "ro", "uri": "true"})


def _connect(url: "URL") -> "Connection":
    from sqlalchemy import NullPool, create_engine

    backend = url.get_backend_name()
    # Every query then sees the same moment, though the hospital goes on writing.
    isolation = {"isolation_level": "REPEATABLE READ"} if backend == "postgresql" else {}
    connection = create_engine(url, poolclass=NullPool, **isolation).connect()
    if backend in _TAKE_READ_ONLY:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
    return connection


def _typed(cells: Sequence[Any]) -> pl.Series:
    """A chunk of a column. What has no one type is text, as is a time with its offset."""
    kinds = set(map(type, cells)) - {type(None)} or {type(None)}
    if kinds & {Decimal, bytes}:
        return _typed(list(map(_plain, cells)))
    dtype = _DTYPES.get(float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else str)
    if dtype is None or (dtype is pl.Datetime and next(filter(None, cells)).tzinfo):
        return text_column("", cells)
    if int in set(map(type, cells)) and max(map(abs, filter(None, cells)), default=0) > 2**53:
        return text_column("", cells)  # an identifier that a float would round
    return pl.Series(values=cells, dtype=dtype)


def _plain(cell: Any) -> Any:
    if isinstance(cell, Decimal):
        return int(cell) if float(cell).is_integer() else float(cell)
    return cell.hex() if isinstance(cell, bytes) else cell


def _joined(chunks: list[pl.Series]) -> pl.Series:
    dtype = shared_dtype(chunk.dtype for chunk in chunks)
    return pl.concat(
        [pl.Series(dtype=dtype), *(as_dtype(each, dtype) for each in chunks)], rechunk=True
    )
