"""A Dask cluster as the workers. Tasks depend on their arguments alone, so Dask may rerun them."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, cast
from uuid import uuid4

from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.parallel import Result, Task, in_order
from forewarn.base.progress import Note, holding_notes, log, tell
from forewarn.base.workers import Whole, Workers, as_one_of

_PATIENCE = 10  # seconds, for a scheduler to answer
_LEAST_WIDTH = 8  # so that workers which join late find tasks waiting

Noted = tuple[Result, list[Note]]


class _Raised(NamedTuple):
    """In place of a result, so that the messages before an error are told too."""

    error: ForewarnError


class Cluster(Workers):
    remote = True

    def __init__(self, client: Client) -> None:
        self.client = client

    def map(
        self, work: Callable[[Task], Result], tasks: Sequence[Task], stage: str
    ) -> Iterator[Result]:
        submit = partial(self._submit, stage, as_one_of(tasks, work))
        width = max(sum(self.client.nthreads().values()), _LEAST_WIDTH)
        return map(_told, in_order(submit, tasks, width, stage))

    def fold(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        finish: Callable[[list[Result]], Whole],
        stage: str,
    ) -> Whole:
        parts = [self._submit(stage, as_one_of(tasks, work), task) for task in tasks]
        whole: Any = self.client.submit(partial(_finished, finish), parts, key=_key(stage))
        # Waited for as a task is, which keeps Ctrl-C working.
        [noted] = in_order(lambda future: future, [whole], 1, stage)
        return _told(noted)

    def _submit(self, stage: str, work: Callable[[Task], Result], task: Task) -> Any:
        # Bound here, since Dask would search a plain argument for tasks of its own.
        return self.client.submit(partial(_noted, work, task), key=_key(stage))


def _key(stage: str) -> str:
    return f"forewarn {stage.lower()}-{uuid4().hex}"


def _noted(work: Callable[[Task], Result], task: Task) -> Noted[Result]:
    """On a worker: a result, with the messages that the user should see."""
    log.setLevel(logging.INFO)
    with holding_notes() as notes:
        try:
            return work(task), notes
        except ForewarnError as error:
            return cast(Result, _Raised(error)), notes


def _finished(finish: Callable[[list[Result]], Whole], parts: list[Noted[Result]]) -> Noted[Whole]:
    return _noted(lambda noted: finish(list(map(_told, noted))), parts)


def _told(noted: Noted[Result]) -> Result:
    result, notes = noted
    tell(notes)
    if isinstance(result, _Raised):
        raise result.error
    return result


@contextmanager
def cluster_at(scheduler: str | Client) -> Iterator[Cluster]:
    """A client that was given stays open."""
    with nullcontext(scheduler) if isinstance(scheduler, Client) else _connect(scheduler) as client:
        _check_workers(client)
        try:
            yield Cluster(client)
        except KilledWorker:
            raise ForewarnError(
                "Several workers died in turn on the same task, most likely for want of memory. "
                "Raise their --memory-limit, or give each fewer threads."
            ) from None
        except (CancelledError, CommClosedError) as error:
            raise ForewarnError(f"The cluster stopped before the work was done: {error}") from None


def _connect(address: str) -> Client:
    if not isinstance(address, str) or not address.strip():
        raise ForewarnError(
            f"--scheduler is {address!r}. Give an address such as tcp://host:8786, "
            "or in Python a distributed.Client."
        )
    try:
        return Client(address, timeout=_PATIENCE, set_as_default=False, name="forewarn")
    except (OSError, ValueError) as error:
        raise ForewarnError(
            f"--scheduler: no Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://host:8786."
        ) from None


def _check_workers(client: Client) -> None:
    if client.status != "running":
        raise ForewarnError(f"The Dask client is {client.status}. Give one that is connected.")
    ours, theirs = version("forewarn"), client.run(version, "forewarn", on_error="return")
    # A worker that is leaving answers with another error, and is no obstacle.
    unfit = [at for at, own in theirs.items() if isinstance(own, str | ImportError) and own != ours]
    if unfit:
        raise ForewarnError(
            f"These workers do not have forewarn {ours}: {some_of(unfit, 3)}. "
            "Install the same version on every machine of the cluster."
        )
    if not theirs:
        log.warning("The cluster has no worker yet, so the work waits. `dask worker` starts one.")
