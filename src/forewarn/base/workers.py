"""Where work on shards is done: this machine's threads, or a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union

from forewarn.base.errors import ForewarnError
from forewarn.base.parallel import Result, Task, on_one_thread, parallel_map

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = Union[str, "Client", None]
Whole = TypeVar("Whole")


class Workers:
    """This machine's threads. What is mapped must be picklable, so that a cluster can stand in."""

    remote = False

    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], stage: str
    ) -> Iterator[Result]:
        """Yield `work(task)` for each task, in order. A task may be run more than once."""
        return parallel_map(as_one_of(tasks, work), tasks, stage)

    def fold(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        finish: Callable[[list[Result]], Whole],
        stage: str,
    ) -> Whole:
        """`finish` of all the results, which stay among the workers."""
        return finish(list(self.map(work, tasks, stage)))


def as_one_of(tasks: Sequence[Task], work: Callable[[Task], Result]) -> Callable[[Task], Result]:
    """A lone task may spread over threads of its own."""
    return work if len(tasks) == 1 else partial(on_one_thread, work)


@contextmanager
def workers_at(scheduler: Scheduler) -> Iterator[Workers]:
    if scheduler is None:
        yield Workers()
        return
    try:
        from forewarn.base.cluster import cluster_at
    except ImportError:
        raise ForewarnError(
            '--scheduler needs Dask. In a clone of forewarn, run: pip install ".[cluster]"'
        ) from None
    with cluster_at(scheduler) as cluster:
        yield cluster
