"""What every command shares: the app, messages, progress bars and exit codes."""

import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import typer

from forewarn.base.errors import ForewarnError, reworded
from forewarn.base.files import sparing
from forewarn.base.progress import log, progress_to
from forewarn.cli.flags import as_flag
from forewarn.cli.help import PlainHelp

_Command = TypeVar("_Command", bound=Callable[..., Any])
_OUTPUTS = ("output", "report")


class _SparingInputs(PlainHelp):
    """Any file that a command is given, other than as one of `_OUTPUTS`, is an input."""

    def invoke(self, ctx: Any) -> Any:
        inputs, outputs = [], []
        for name, given in ctx.params.items():
            for value in given if isinstance(given, list | tuple) else [given]:
                if name in _OUTPUTS and value:
                    outputs.append(Path(value))
                elif isinstance(value, str | Path) and os.path.isfile(value):
                    inputs.append(Path(value))
        with sparing(inputs, outputs):
            return super().invoke(ctx)


class _App(typer.Typer):
    def command(self, *names: Any, **settings: Any) -> Callable[[_Command], _Command]:
        return super().command(*names, cls=_SparingInputs, **settings)


app = _App(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False,
    rich_markup_mode=None, context_settings={"max_content_width": 100},
)  # fmt: skip


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"forewarn {version('forewarn')}")
        raise typer.Exit


@app.callback()
def forewarn(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Readable early warnings and behaviour changes from timestamped events."""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up late: a progress bar swaps sys.stderr to keep notes above itself.
        print(reworded(record.getMessage(), as_flag), file=sys.stderr)


@contextmanager
def _progress_bars() -> Iterator[None]:
    """One bar for each running stage, on a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    running: dict[str, TaskID] = {}

    def show(stage: str, done: int, total: int) -> None:
        if stage not in running:
            running[stage] = bars.add_task(stage)
            bars.start()
        bars.update(running[stage], completed=done, total=total)
        if done >= total:
            bars.remove_task(running.pop(stage))
        if not running:
            bars.stop()

    try:
        with progress_to(show):
            yield
    finally:
        if running:
            bars.stop()


def run(commands: typer.Typer) -> None:
    """Run the command in `sys.argv`. Bad input exits with 2 and one message."""
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    # When a scheduler goes away, Dask would print a traceback above the message that says so.
    logging.getLogger("distributed.client").addFilter(lambda record: not record.exc_info)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot take every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _progress_bars():
            # On Windows, Click would turn one quoted glob into many arguments.
            commands(prog_name="forewarn", windows_expand_args=False)
    except ForewarnError as error:
        print(f"Error: {reworded(str(error), as_flag)}", file=sys.stderr)
        sys.exit(2)
