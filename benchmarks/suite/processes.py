"""Running a process, and what it cost.

A child starts with its parent's peak memory, so whatever uses this must not import Polars or NumPy.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FOREWARN = [sys.executable, "-m", "forewarn"]
_ROOT = Path(__file__).parents[2]


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float
    peak: float  # MB


class Failed(Exception):
    pass


def run_warm(command: list[str]) -> Cost:
    """A run that had to compile does not count, and is made again."""
    cost, output = run(command, NUMBA_DEBUG_CACHE="1")
    return run(command)[0] if "[cache] data saved" in output else cost


def run(command: list[str], **environment: str) -> tuple[Cost, str]:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=log, stderr=log, cwd=_ROOT, env=os.environ | environment
        )
        cost = finished(process, started)
        log.seek(0)
        output = log.read()
    if process.returncode:
        lines = [line for line in output.splitlines() if not line.startswith("[cache]")]
        raise Failed("\n".join([f"Exit code {process.returncode}", *lines[-20:]]))
    return cost, output


def finished(process: subprocess.Popen, started: float) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)
