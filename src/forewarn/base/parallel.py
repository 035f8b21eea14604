"""The one way to run in parallel: an ordered map over an executor."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import TypeVar

from forewarn.base.errors import ForewarnError
from forewarn.base.progress import advance

Task = TypeVar("Task")
Result = TypeVar("Result")

_AHEAD = 8  # tasks in flight for each worker, which bounds the results waiting in memory
_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)
_worker = threading.local()


@contextmanager
def running_on(executor: Executor) -> Iterator[None]:
    """Within this block, run tasks on `executor` and not on forewarn's own threads."""
    token = _executor.set(executor)
    try:
        yield
    finally:
        _executor.reset(token)


def thread_count() -> int:
    """FOREWARN_THREADS, or else every core that this process may use."""
    if wanted := os.environ.get("FOREWARN_THREADS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise ForewarnError(f"FOREWARN_THREADS is {wanted!r}. Set it to a whole number from 1.")
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stop_if_abandoned() -> None:
    """For a long task to call between steps: raises once nobody is waiting for its result."""
    if (abandoned := getattr(_worker, "abandoned", None)) and abandoned.is_set():
        raise CancelledError


def _result_of(future: Future[Result]) -> Result:
    """Polars' signal handler restarts a wait that has no timeout, which would hide Ctrl-C."""
    while True:
        with suppress(TimeoutError):
            future.exception(timeout=0.1)
            break
    return future.result()


def parallel_map(
    work: Callable[[Task], Result], tasks: Sequence[Task], stage: str | None = None
) -> Iterator[Result]:
    """Yield `work(task)` for each task, in the order of the tasks whatever the worker count.

    An error or Ctrl-C cancels the tasks that have not started. Keep each one short, or have it
    call `stop_if_abandoned`.
    """
    given, threads = _executor.get(), thread_count()
    if given is None and len(tasks) == 1:
        yield work(tasks[0])
        return
    waiting: deque[Future[Result]] = deque()
    abandoned = threading.Event()
    own = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "abandoned", abandoned))
    with nullcontext(given) if given else own as executor:
        try:
            for done in range(len(tasks)):
                for task in tasks[done + len(waiting) : done + _AHEAD * threads]:
                    waiting.append(executor.submit(work, task))
                if stage:
                    advance(stage, done, len(tasks))
                yield _result_of(waiting.popleft())
        finally:
            abandoned.set()
            for future in waiting:
                future.cancel()
    if stage and tasks:
        advance(stage, len(tasks), len(tasks))
