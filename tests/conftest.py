import logging
import shutil
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

import forewarn
from forewarn.base.progress import log
from forewarn.cli import main
from forewarn.simulate import simulate_ward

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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = ["chromium", "chromium-browser", "google-chrome"]
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture(scope="session")
def ward():
    return simulate_ward(500, seed=1)


@pytest.fixture(scope="session")
def new_ward():
    return simulate_ward(300, seed=2)


@pytest.fixture(scope="session")
def ward_model(ward):
    """Fitted on one review of each patient."""
    return forewarn.fit(ward.events, ward.labels, ranges=ward.ranges)


@pytest.fixture(scope="session")
def warning_model(ward):
    """Fitted to warn throughout a stay."""
    return forewarn.fit(
        ward.events, outcomes=ward.outcomes, horizon="2d", every="12h", stays=ward.stays
    )


@pytest.fixture(scope="session")
def paper_model(ward):
    return forewarn.fit(ward.events, ward.labels, preset="paper", ranges=ward.ranges, max_gap="4d")
