"""Compiling in other processes, since Numba compiles one function at a time in each.

They hand their work over through the cache, and end with this process. If one fails or cannot
start, each kernel is still compiled here when it is first called.
"""

import atexit
import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from threading import Lock, Thread

from numba.core.registry import cpu_target

from forewarn.base.compiling.cache import Processor, processors
from forewarn.base.compiling.signatures import resolved

_MOST_PROCESSES = 4  # each takes some 250 MB


class Compilers:
    """Processes that take signatures from one queue, and compile them for a processor."""

    def __init__(self, signatures: Iterable[str], processor: Processor, count: int) -> None:
        self._waiting = deque(signatures)
        self._in_hand = {signature: Lock() for signature in self._waiting}
        self._environment = os.environ | {
            "NUMBA_CPU_NAME": processor[0],
            "NUMBA_CPU_FEATURES": processor[1],
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "FOREWARN_THREADS": "1",  # so that they start no more of their kind
        }
        count = min(count, len(self._waiting), _MOST_PROCESSES)
        self._feeders = [Thread(target=self._feed, daemon=True) for _ in range(count)]
        for feeder in self._feeders:
            feeder.start()

    def take_back(self, signature: str) -> None:
        """Wait if a process has begun on it, and otherwise see that none does."""
        if lock := self._in_hand.get(signature):
            with lock:
                self._in_hand.pop(signature, None)

    def join(self) -> None:
        for feeder in self._feeders:
            feeder.join()

    def _feed(self) -> None:
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        with (
            suppress(OSError, IndexError),  # the process has gone, or the queue is empty
            subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=self._environment
            ) as process,
        ):
            assert process.stdin and process.stdout
            atexit.register(process.kill)
            ready = process.stdout.readline()
            while ready:
                signature = self._waiting.popleft()
                with self._in_hand.get(signature, Lock()):
                    if signature in self._in_hand:
                        process.stdin.write(f"{signature}\n".encode())
                        process.stdin.flush()
                        ready = process.stdout.readline()


def _compile_each_line() -> None:
    """Answers with an empty line whenever it is ready for the next."""
    answers, sys.stdout = sys.stdout, sys.stderr
    cpu_target.target_context.refresh()  # slow imports, which nobody should wait for
    print(file=answers, flush=True)
    for line in sys.stdin:
        with suppress(Exception):  # the list may be out of date
            signature = line.strip()
            kernel, arguments = resolved(signature)
            if not kernel._cache.store.find(signature, processors()[0]):
                compiled = kernel._compiler.compile(arguments, None)
                kernel._cache.save_overload(arguments, compiled)
        print(file=answers, flush=True)


if __name__ == "__main__":
    _compile_each_line()
