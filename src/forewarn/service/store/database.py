"""One SQLite file in WAL mode: one writer at a time, and readers that never wait for it."""

import json
import os
import sqlite3
import time
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from sqlite3 import Connection
from threading import RLock, get_ident
from typing import Any, Literal

from forewarn.base.errors import DataError, ForewarnError, LimitError, OptionError
from forewarn.base.files import replacing
from forewarn.service.store.schema import APPLICATION_ID, MIGRATIONS

_OWNER_ONLY = 0o600  # SQLite gives its -wal and -shm files the database's own mode
_CHECKPOINT_PAGES = 16_000
_BUSY_FOR = 10  # seconds to wait for another process
_STROKED = str.maketrans("łøđħı", "lodhi")  # letters that Unicode does not take apart


class NotFound(ForewarnError):
    pass


class Conflict(ForewarnError):
    pass


class Database:
    def __init__(self, path: Path) -> None:
        from filelock import FileLock, Timeout

        if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
            raise LimitError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the monitor needs 3.35 or "
                "later. Use a Python that has it, such as one from uv or conda-forge."
            )
        self.path = path = path.resolve()
        self.lock = RLock()  # held during a write, and around state that changes with one
        self.failing = False  # True from a failed write until one succeeds in changing a row
        self._writing_thread: int | None = None
        self._idle_readers: SimpleQueue[Connection] = SimpleQueue()
        self._file_lock = FileLock(f"{path}.lock", mode=_OWNER_ONLY, thread_local=False)
        try:
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, _OWNER_ONLY))
            self._file_lock.acquire(blocking=False)
            self._writer = self._open_and_migrate()
        except Timeout:
            raise Conflict(f"Another monitor is using {path}. Stop it first.") from None
        except (OSError, sqlite3.Error, ForewarnError) as error:
            self._file_lock.release()
            reason = getattr(error, "strerror", None) or error
            raise DataError(
                f"Cannot open {path}: {reason}. Name another `db=`.", source=str(path)
            ) from None

    def _open_and_migrate(self) -> Connection:
        db = connect(self.path)
        version = schema_version(db)
        self.path.chmod(_OWNER_ONLY)
        # FULL syncs the log at each commit, so that an answered request outlives a power cut.
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32000;"
            f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES};"
        )
        for number, step in enumerate(MIGRATIONS[version:], version + 1):
            db.executescript(
                f"BEGIN; {step}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {number}; COMMIT;"
            )
        return db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction, which is on disk or rolled back when the block ends.

        Within another it is a part that can fail alone, and is on disk only with the whole.
        """
        with self.lock, self._part() if self._writing_thread else self._transaction():
            yield self._writer

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        changes, self._writing_thread = self._writer.total_changes, get_ident()
        try:
            with self._writer as db:
                db.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.OperationalError:
            self.failing = True
            raise
        finally:
            self._writing_thread = None
        self.failing &= self._writer.total_changes == changes

    @contextmanager
    def _part(self) -> Iterator[None]:
        self._writer.execute("SAVEPOINT part")
        try:
            yield
        except BaseException:
            if self._writer.in_transaction:  # a full disk may have rolled back the whole
                self._writer.execute("ROLLBACK TO part")
            raise
        finally:
            if self._writer.in_transaction:
                self._writer.execute("RELEASE part")

    def give_way(self) -> None:
        """Between the writes of a long job. Python's locks would let it take the next turn too."""
        time.sleep(0.001)

    @property
    def within_write(self) -> bool:
        return self._writing_thread == get_ident()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent snapshot or, within a write, what that has made so far."""
        if self.within_write:
            yield self._writer
            return
        try:
            db = self._idle_readers.get_nowait()
        except Empty:
            db = connect(self.path)
        try:
            db.execute("BEGIN")
            yield db
        finally:
            db.rollback()
            self._idle_readers.put(db)

    def truncate_wal(self, patience: float = 2) -> bool:
        """Erase old versions of pages from the write-ahead log. False if a reader prevented it.

        Every write waits while it waits for readers, which is for `patience` seconds.
        """
        with self.lock:
            self._writer.execute(f"PRAGMA busy_timeout = {round(1000 * patience)}")
            try:
                return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._writer.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_FOR}")

    def close(self) -> None:
        with self.lock:
            while not self._idle_readers.empty():
                self._idle_readers.get().close()
            self._writer.close()
            self._file_lock.release()


def connect(path: Path) -> Connection:
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=_BUSY_FOR)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves data in the drive's cache
    db.create_function("folded", 1, folded, deterministic=True)
    return db


def folded(text: str | None) -> str:
    """Without case or accents, for searching.

    >>> folded("Zoë Łukasz")
    'zoe lukasz'
    """
    letters = unicodedata.normalize("NFKD", (text or "").casefold()).translate(_STROKED)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def schema_version(db: Connection) -> int:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        raise DataError("it is another program's database")
    if version > len(MIGRATIONS):
        raise DataError(f"a newer forewarn wrote it, with schema version {version}")
    return version


def tuples(db: Connection, query: str, *values: Any) -> list[tuple[Any, ...]]:
    """A query's rows as plain tuples, which are quicker to fetch than `Row`s."""
    cursor = db.cursor()
    cursor.row_factory = None
    return cursor.execute(query, values).fetchall()


def ids_of(db: Connection, table: Literal["entities", "variables"], names: list[str]) -> list[int]:
    """The id of each name. New names are inserted. A merged entity's name gives the survivor."""
    query = f"SELECT name, id FROM {table} WHERE name IN (SELECT value FROM json_each(?))"
    ids = dict(tuples(db, query, json.dumps(names)))
    for name in names:
        if name not in ids:
            meant = survivor_of(db, name) if table == "entities" else name
            found = tuples(db, f"SELECT id FROM {table} WHERE name = ?", meant)
            found = found or tuples(
                db, f"INSERT INTO {table} (name) VALUES (?) RETURNING id", meant
            )
            ids[name] = found[0][0]
    return [ids[name] for name in names]


def survivor_of(db: Connection, name: str) -> str:
    """The name into which this one was merged, or else itself."""
    found = tuples(db, "SELECT survivor FROM merged_ids WHERE name = ?", name)
    return found[0][0] if found else name


def setting(db: Connection, name: str) -> Any:
    row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return row and json.loads(row[0])


def set_setting(db: Connection, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])


def back_up(path: Path, copy: Path) -> None:
    """A consistent copy, safe to take while a monitor writes."""
    if not path.is_file():
        raise DataError(f"There is no file {path}. Check the path.")
    if copy.exists():
        raise OptionError(f"{copy} exists already. Name a new file.")
    try:
        with replacing(copy) as draft, closing(connect(path)) as source:
            draft.chmod(_OWNER_ONLY)
            schema_version(source)
            with closing(connect(draft)) as target:
                source.backup(target)
    except sqlite3.Error as error:
        raise DataError(f"Cannot copy {path} to {copy}: {error}.") from None
