"""Runs tasks on this machine's threads. `cluster` does the same on Dask."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union

from forewarn.base.parallel import Result, Task, on_one_thread, parallel_map

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = Union[str, "Client", None]
Combined = TypeVar("Combined")


class Workers:
    """Functions and tasks must be picklable, so that a cluster can take the place of threads."""

    remote = False

    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], stage: str
    ) -> Iterator[Result]:
        """Yield `work(task)` for each task, in order. A task may be run more than once."""
        return parallel_map(limit_threads(tasks, work), tasks, stage)

    def fold(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        finish: Callable[[list[Result]], Combined],
        stage: str,
    ) -> Combined:
        """Return `finish(results)`. On a cluster, the results never come to this machine."""
        return finish(list(self.map(work, tasks, stage)))


def limit_threads(
    tasks: Sequence[Task], work: Callable[[Task], Result]
) -> Callable[[Task], Result]:
    """Keep each task to one thread, unless it is the only task."""
    return work if len(tasks) == 1 else partial(on_one_thread, work)
