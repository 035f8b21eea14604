"""A real monitor on loopback, for as long as a benchmark needs it."""

import os
import re
import secrets
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from .processes import FOREWARN, Failed, finished


class Address(NamedTuple):
    url: str
    token: str
    pid: int


class Server:
    """Once the block has ended, `cost` is what the whole process cost."""

    def __init__(self, model: Path, *more: str) -> None:
        self._folder, token = tempfile.TemporaryDirectory(), secrets.token_hex(16)
        self.database, self._started = Path(self._folder.name, "live.db"), time.perf_counter()
        # Entities take turns, so each is behind the feed without having fallen silent.
        options = ["--port", "0", "--clock", "feed", "--silent-after", "3d", *more]
        self._process = subprocess.Popen(
            [*FOREWARN, "serve", "--model", str(model), "--db", str(self.database), *options],
            env=os.environ | {"FOREWARN_TOKEN": token, "NUMBA_DEBUG_CACHE": "0"},
            stdout=subprocess.PIPE, text=True,
        )  # fmt: skip
        assert self._process.stdout
        if not (url := re.search(r"http://[\d.]+:\d+", self._process.stdout.readline())):
            self.__exit__()
            raise Failed("The monitor did not start.")
        self.address = Address(url[0], token, self._process.pid)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        os.kill(self._process.pid, signal.SIGTERM)  # `terminate` might reap it, and lose its cost
        self.cost = finished(self._process, self._started)
        self._process.communicate()
        self._folder.cleanup()
