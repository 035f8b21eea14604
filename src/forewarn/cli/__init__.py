"""The command line: a thin shell over the public calls, and the only layer that prints.

Start at `shell.py`, which runs a command and turns errors into exit codes. `intake` gives commands
their flags, `flags` rewords the library's messages, and `output` prints or writes a table.
"""

import atexit
import gc
import signal
import sys
from importlib import import_module

import typer

from forewarn.cli.shell import app, run

# In the order of --help.
_GROUPS = (
    "labelling",
    "learning",
    "predicting",
    "judging",
    "convert",
    "changes",
    "serving",
    "exporting",
    "compiling",
    "demo",
)


def commands() -> typer.Typer:
    """The app, with every group of commands in it."""
    for group in _GROUPS:
        import_module(f"forewarn.cli.{group}")
    return app


def main() -> None:
    # Imports make a great many objects that last. Searching those for garbage, as they come and
    # again at exit, would take a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    _tidy_up_when_stopped()
    run(commands())


def _tidy_up_when_stopped() -> None:
    """Exit as on Ctrl-C, so that no copy of the user's rows stays in a temporary folder."""
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
