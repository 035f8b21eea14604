"""Where a command's table goes: a file, or the terminal."""

import re
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import polars as pl

_MOST_ROWS = 40
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _writable(path: Path | None) -> Path | None:
    """Refuse a name that cannot be written before the work, not after it."""
    if path is not None:
        from forewarn.events.write import writer_for

        writer_for(path)
    return path


Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", callback=_writable,
        help="Write the table to a .parquet, .csv, .tsv, .json, .jsonl or .xlsx file.",
    ),
]  # fmt: skip


def emit(frame: "pl.DataFrame", output: Path | None) -> None:
    """Write `frame` to `output`, or print it if there is none."""
    if output is None:
        show(frame.head(_MOST_ROWS))
        if frame.height > _MOST_ROWS:
            print(f"The first {_MOST_ROWS} of {frame.height:,} rows. Write them all with -o FILE.")
    else:
        from forewarn.events import write_table

        write_table(frame, output)


def show(frame: "pl.DataFrame") -> None:
    """Print every row. Users' text stays text: it is neither markup nor a terminal's codes."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, dtype in frame.schema.items():
        side = "right" if dtype.is_numeric() else "left"
        table.add_column(Text(_cell(name)), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # one line a row, for grep
    with console.capture() as drawn:
        console.print(table)
    print("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 10 else f"{value:.2f}".rstrip("0").rstrip(".")
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return "" if value is None else _CONTROL.sub(" ", str(value))
