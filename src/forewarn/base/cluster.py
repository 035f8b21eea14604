"""Runs tasks on a Dask cluster. They depend on their arguments alone, so Dask may rerun them.

Dask is optional, and is imported only when a scheduler is given.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from uuid import uuid4

from forewarn.base.errors import ForewarnError, LimitError, OptionError, some_of
from forewarn.base.parallel import Result, Task, in_order
from forewarn.base.progress import Note, holding_notes, log, tell
from forewarn.base.workers import Combined, Scheduler, Workers, limit_threads

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_TIMEOUT = 10  # seconds, for a scheduler to answer
_MIN_WIDTH = 8  # threads to queue tasks for, so that workers which join late find some

Logged = tuple[Result, list[Note]]  # a result, and the messages logged while computing it


class _Failure(NamedTuple):
    """An error returned as a result, so that the messages logged before it are not lost."""

    error: ForewarnError


class Cluster(Workers):
    remote = True

    def __init__(self, client: "Client") -> None:
        self.client = client

    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], stage: str
    ) -> Iterator[Result]:
        submit = partial(self._submit, stage, limit_threads(tasks, work))
        width = max(sum(self.client.nthreads().values()), _MIN_WIDTH)
        return map(_unwrap, in_order(submit, tasks, width, stage))

    def fold(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        finish: Callable[[list[Result]], Combined],
        stage: str,
    ) -> Combined:
        parts = [self._submit(stage, limit_threads(tasks, work), task) for task in tasks]
        combined: Any = self.client.submit(partial(_run_finish, finish), parts, key=_key(stage))
        # `in_order` waits in a way that Ctrl-C can interrupt.
        [logged] = in_order(lambda future: future, [combined], 1, stage)
        return _unwrap(logged)

    def _submit(self, stage: str, work: Callable[[Task], Result], task: Task) -> Any:
        # Bound with `partial`, since Dask would search a plain argument for nested tasks.
        return self.client.submit(partial(_run_task, work, task), key=_key(stage))


def _key(stage: str) -> str:
    return f"forewarn {stage.lower()}-{uuid4().hex}"


def _run_task(work: Callable[[Task], Result], task: Task) -> Logged[Result]:
    """Runs on a worker, and captures its messages for the client to log."""
    log.setLevel(logging.INFO)
    with holding_notes() as notes:
        try:
            return work(task), notes
        except ForewarnError as error:
            return cast(Result, _Failure(error)), notes


def _run_finish(
    finish: Callable[[list[Result]], Combined], parts: list[Logged[Result]]
) -> Logged[Combined]:
    return _run_task(lambda logged: finish(list(map(_unwrap, logged))), parts)


def _unwrap(logged: Logged[Result]) -> Result:
    result, notes = logged
    tell(notes)
    if isinstance(result, _Failure):
        raise result.error
    return result


@contextmanager
def workers_at(scheduler: Scheduler) -> Iterator[Workers]:
    """The scheduler's cluster, or for None this machine's threads. A given client stays open."""
    if scheduler is None:
        yield Workers()
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise OptionError(
            '`scheduler=` needs Dask. In a clone of forewarn, run: pip install ".[cluster]"'
        ) from None
    with nullcontext(scheduler) if isinstance(scheduler, Client) else _connect(scheduler) as client:
        _check_workers(client)
        try:
            yield Cluster(client)
        except KilledWorker:
            raise LimitError(
                "Several workers died in turn on the same task, most likely for want of memory. "
                "Raise their memory limit, or give each fewer threads."
            ) from None
        except (CancelledError, CommClosedError) as error:
            raise OptionError(f"The cluster stopped before the work was done: {error}") from None


def _connect(address: str) -> "Client":
    from distributed import Client

    if not isinstance(address, str) or not address.strip():
        raise OptionError(
            f"`scheduler=` is {address!r}. Give an address such as tcp://host:8786, "
            "or in Python a distributed.Client."
        )
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False, name="forewarn")
    except (OSError, ValueError) as error:
        raise OptionError(
            f"`scheduler=`: no Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://host:8786."
        ) from None


def _check_workers(client: "Client") -> None:
    if client.status != "running":
        raise OptionError(f"The Dask client is {client.status}. Give one that is connected.")
    ours, theirs = version("forewarn"), client.run(version, "forewarn", on_error="return")
    # Any other error comes from a worker that is shutting down, and does not matter.
    answers = {at: found for at, found in theirs.items() if isinstance(found, str | ImportError)}
    if mismatched := [at for at, found in answers.items() if found != ours]:
        raise OptionError(
            f"These workers do not have forewarn {ours}: {some_of(mismatched, 3)}. "
            "Install the same version on every machine of the cluster."
        )
    if not theirs:
        log.warning("The cluster has no worker yet, so the work waits. `dask worker` starts one.")
