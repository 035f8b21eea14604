"""The one way to run in parallel: an ordered map over an executor."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from forewarn.base.errors import OptionError
from forewarn.base.progress import advance

Task = TypeVar("Task")
Result = TypeVar("Result")

_QUEUED = 8  # tasks in flight for each worker, which bounds the results waiting in memory
_worker = threading.local()
_share: ContextVar[int | None] = ContextVar("share", default=None)  # of the threads, for a task


def on_one_thread(work: Callable[[Task], Result], task: Task) -> Result:
    """Run a task with `parallel_map` made serial, for when other tasks already fill the cores."""
    return _on_threads(1, partial(work, task))


def _on_threads(count: int, job: Callable[[], Result]) -> Result:
    token = _share.set(count)
    try:
        return job()
    finally:
        _share.reset(token)


def thread_count() -> int:
    """FOREWARN_THREADS, or else every core that this process may use."""
    if wanted := os.environ.get("FOREWARN_THREADS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise OptionError(f"FOREWARN_THREADS is {wanted!r}. Set it to a whole number from 1.")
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
    """Yield `work(task)` for each task, in the order of the tasks whatever the thread count.

    An error or Ctrl-C cancels the tasks that have not started. Keep each one short, or have it
    call `stop_if_abandoned`.
    """
    if len(tasks) <= 1 or _share.get() == 1:
        for task in tasks:
            stop_if_abandoned()
            yield work(task)
        return
    threads, abandoned = _share.get() or thread_count(), threading.Event()
    with ThreadPoolExecutor(threads, "", setattr, (_worker, "abandoned", abandoned)) as pool:
        try:
            yield from in_order(lambda task: pool.submit(work, task), tasks, threads, stage)
        finally:
            abandoned.set()


def side_by_side(*jobs: Callable[[], Any], stage: str | None = None) -> list[Any]:
    """The results of unrelated jobs, which share the threads. List the longest first."""
    each = max((_share.get() or thread_count()) // len(jobs), 1)
    return list(parallel_map(partial(_on_threads, each), jobs, stage))


def in_order(
    submit: Callable[[Task], Future[Result]], tasks: Sequence[Task], width: int, stage: str | None
) -> Iterator[Result]:
    """Submit tasks to an executor with `width` threads, and yield their results in order."""
    waiting: deque[Future[Result]] = deque()
    try:
        for done in range(len(tasks)):
            waiting.extend(map(submit, tasks[done + len(waiting) : done + _QUEUED * width]))
            if stage:
                advance(stage, done, len(tasks))
            yield _result_of(waiting[0])
            waiting.popleft()
    finally:
        for future in waiting:
            future.cancel()
    if stage and tasks:
        advance(stage, len(tasks), len(tasks))
