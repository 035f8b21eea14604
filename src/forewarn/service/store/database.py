"""One SQLite file in WAL mode: one writer at a time, and readers that never wait for it."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from sqlite3 import Connection
from threading import RLock
from typing import Any

from forewarn.base.errors import ForewarnError
from forewarn.base.files import replacing
from forewarn.service.store.schema import APPLICATION_ID, STEPS

_OWNER_ONLY = 0o600  # SQLite gives its -wal and -shm files the database's own mode
_CHECKPOINT_PAGES = 16_000


class NotFound(ForewarnError):
    pass


class Conflict(ForewarnError):
    pass


class Database:
    def __init__(self, path: Path) -> None:
        from filelock import FileLock, Timeout

        self.path = path = path.resolve()
        self.lock = RLock()  # held through each write, and by whatever must keep in step with it
        self.failing = False  # the last attempt to change anything was refused by the disk
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        self._claim = FileLock(f"{path}.lock", mode=_OWNER_ONLY, thread_local=False)
        try:
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, _OWNER_ONLY))
            self._claim.acquire(blocking=False)
            self._writer = self._upgraded()
        except Timeout:
            raise ForewarnError(f"Another monitor is using {path}. Stop it first.") from None
        except (OSError, sqlite3.Error, ForewarnError) as error:
            self._claim.release()
            reason = getattr(error, "strerror", None) or error
            raise ForewarnError(f"Cannot open {path}: {reason}. Name another --db.") from None

    def _connect(self) -> Connection:
        db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False, timeout=10)
        db.row_factory = sqlite3.Row
        return db

    def _upgraded(self) -> Connection:
        db = self._connect()
        version = _version(db)
        self.path.chmod(_OWNER_ONLY)
        # FULL syncs the log at each commit, so that an answered request outlives a power cut.
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32000;"
            f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES};"
        )
        for number, step in enumerate(STEPS[version:], version + 1):
            db.executescript(
                f"BEGIN; {step}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {number}; COMMIT;"
            )
        return db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction: on disk when the block ends, or undone."""
        with self.lock:
            changes = self._writer.total_changes
            try:
                with self._writer as db:
                    db.execute("BEGIN IMMEDIATE")
                    yield db
            except sqlite3.OperationalError:
                self.failing = True
                raise
            self.failing &= self._writer.total_changes == changes

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        try:
            db = self._idle.get_nowait()
        except Empty:
            db = self._connect()
        try:
            db.execute("BEGIN")
            yield db
        finally:
            db.rollback()
            self._idle.put(db)

    def empty_log(self) -> bool:
        """The log keeps old versions of pages. False if a reader kept it from being emptied."""
        with self.lock:
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def close(self) -> None:
        with self.lock:
            while not self._idle.empty():
                self._idle.get().close()
            self._writer.close()
            self._claim.release()


def _version(db: Connection) -> int:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        raise ForewarnError("it is another program's database")
    if version > len(STEPS):
        raise ForewarnError(f"a newer forewarn wrote it, with schema version {version}")
    return version


def tuples(db: Connection, query: str, *values: Any) -> list[tuple[Any, ...]]:
    """Rows without names, which are quicker to fetch."""
    cursor = db.cursor()
    cursor.row_factory = None
    return cursor.execute(query, values).fetchall()


def setting(db: Connection, name: str) -> Any:
    row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return row and json.loads(row[0])


def set_setting(db: Connection, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])


def back_up(path: Path, copy: Path) -> None:
    """A consistent copy, safe to take while a monitor writes."""
    if not path.is_file():
        raise ForewarnError(f"There is no file {path}. Check the path.")
    if copy.exists():
        raise ForewarnError(f"{copy} exists already. Name a new file.")
    try:
        with replacing(copy) as draft, closing(sqlite3.connect(path)) as source:
            draft.chmod(_OWNER_ONLY)
            _version(source)
            with closing(sqlite3.connect(draft)) as target:
                source.backup(target)
    except sqlite3.Error as error:
        raise ForewarnError(f"Cannot copy {path} to {copy}: {error}.") from None
