"""Progress reports and log messages. The library emits them, and the command line shows them."""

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
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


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
    """Within this block, log warnings only. It is for work that repeats, such as folds."""
    level = log.level
    log.setLevel(max(log.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def holding_notes() -> Iterator[list[Note]]:
    """Within this block, collect this thread's messages in a list and do not log them."""
    notes: list[Note] = []
    token = _held.set(notes)
    try:
        yield notes
    finally:
        _held.reset(token)


def tell(notes: Iterable[Note]) -> None:
    """Log messages that `holding_notes` collected."""
    for level, message in notes:
        log.log(level, message)


@contextmanager
def warnings_given() -> Iterator[list[str]]:
    """Within this block, also list the warnings that are logged, for a page to repeat."""
    warnings: list[str] = []
    token = _warnings.set(warnings)
    try:
        yield warnings
    finally:
        _warnings.reset(token)


def _pass_unless_held(record: logging.LogRecord) -> bool:
    if (notes := _held.get()) is not None:
        notes.append((record.levelno, record.getMessage()))
    elif (warnings := _warnings.get()) is not None and record.levelno >= logging.WARNING:
        warnings += [record.getMessage()] * getattr(record, "about_data", True)
    return notes is None


log.addFilter(_pass_unless_held)
