"""How long work tells its caller what it is doing. Only the command line draws it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]  # stage, steps done, steps in all
Note = tuple[int, str]  # level, message

# Warnings are what a user must see, such as skipped rows; info says what was chosen.
log = logging.getLogger("forewarn")

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_held: ContextVar[list[Note] | None] = ContextVar("held", default=None)


@contextmanager
def progress_to(listener: Listener) -> Iterator[None]:
    """Within this block, call `listener(stage, done, total)` as work advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def advance(stage: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(stage, done, total)


@contextmanager
def quietly() -> Iterator[None]:
    """Within this block, pass on warnings but not what was chosen: for work that repeats."""
    level = log.level
    log.setLevel(max(log.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def holding_notes() -> Iterator[list[Note]]:
    """Within this block, this thread's messages go to a list: to be told elsewhere, or never."""
    notes: list[Note] = []
    token = _held.set(notes)
    try:
        yield notes
    finally:
        _held.reset(token)


def tell(notes: Iterable[Note]) -> None:
    for level, message in notes:
        log.log(level, message)


def _not_held(record: logging.LogRecord) -> bool:
    if (notes := _held.get()) is not None:
        notes.append((record.levelno, record.getMessage()))
    return notes is None


log.addFilter(_not_held)
