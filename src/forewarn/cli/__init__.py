"""The command line: a thin shell over the public calls, and the only layer that prints."""

import atexit
import gc
from importlib import import_module

import typer

from forewarn.cli.shell import app, run

# In the order of --help.
_GROUPS = ("learning", "predicting", "judging", "convert", "changes", "serving", "demo")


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
    run(commands())
