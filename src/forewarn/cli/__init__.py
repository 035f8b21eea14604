"""The command line: a thin shell over the public calls, and the only layer that prints."""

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
    for group in _GROUPS:
        import_module(f"forewarn.cli.{group}")
    run(app)
