"""Progress reports and log messages. The library emits them, and the command line shows them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Value = TypeVar("_Value")
Listener = Callable[[str, int, int], None]  # stage, steps done, steps in all
Note = tuple[int, str]  # level, message

# Warnings are what a user must see, such as skipped rows; info says what was chosen.
log = logging.getLogger("forewarn")

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_held: ContextVar[list[Note] | None] = ContextVar("held", default=None)
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def _set_within(variable: ContextVar[_Value | None], value: _Value) -> Iterator[_Value]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def progress_to(listener: Listener) -> AbstractContextManager[Listener]:
    """Within this block, call `listener(stage, done, total)` as work advances."""
    return _set_within(_listener, listener)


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


def holding_notes() -> AbstractContextManager[list[Note]]:
    """Within this block, collect this thread's messages in a list and do not log them."""
    return _set_within(_held, [])


def tell(notes: Iterable[Note]) -> None:
    """Log messages that `holding_notes` collected."""
    for level, message in notes:
        log.log(level, message)


def warnings_given() -> AbstractContextManager[list[str]]:
    """Within this block, also list the warnings that are logged, for a page to repeat."""
    return _set_within(_warnings, [])


def _pass_unless_held(record: logging.LogRecord) -> bool:
    if (notes := _held.get()) is not None:
        notes.append((record.levelno, record.getMessage()))
    elif (warnings := _warnings.get()) is not None and record.levelno >= logging.WARNING:
        warnings += [record.getMessage()] * getattr(record, "about_data", True)
    return notes is None


log.addFilter(_pass_unless_held)
