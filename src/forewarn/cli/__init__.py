"""The command line: a thin shell over the public calls, and the only layer that prints."""

import atexit
import gc
from importlib import import_module

from forewarn.cli.shell import app, run

_GROUPS: list[str] = [
    "learning",
    "predicting",
    "judging",
    "convert",
    "changes",
    "serving",
    "demo",
]  # in the order of --help


def main() -> None:
    # Imports make a great many objects that last. Searching those for garbage, as they come and
    # again at exit, would take a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for group in _GROUPS:
        import_module(f"forewarn.cli.{group}")
    run(app)
