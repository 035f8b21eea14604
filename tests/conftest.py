import logging
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from forewarn.base.progress import log
from forewarn.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process, which spares each test the imports."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["forewarn", *map(str, arguments)])
        try:
            with pytest.raises(SystemExit) as stop:
                main()
        finally:
            log.handlers, log.propagate = [], True
            log.setLevel(logging.NOTSET)
        return Ran(stop.value.code, *capsys.readouterr())

    return run
