"""`forewarn convert`."""

from typing import TYPE_CHECKING, Annotated

import typer

import forewarn
from forewarn.cli.intake import reads_tables
from forewarn.cli.output import Output, show
from forewarn.cli.shell import app

if TYPE_CHECKING:
    from forewarn.events import ReadOptions

_MOST_VARIABLES = 60


@app.command()
@reads_tables
def convert(
    source: Annotated[str, typer.Argument(help="A file, folder, glob, recipe or database URL.")],
    output: Output = None,
    every: Annotated[bool, typer.Option("--all", help="List every variable.")] = False,
    *,
    reading: "ReadOptions",
) -> None:
    """Say what a source holds, and write it as the tidy table."""
    import polars as pl

    converted = forewarn.convert(source, **reading)
    if output:
        converted.save(output)
    print(f"{converted}\n")
    variables = converted.variables
    hidden = 0 if every else max(variables.height - _MOST_VARIABLES, 0)
    if hidden:
        variables = variables.top_k(_MOST_VARIABLES, by=["rows", "variable"]).sort("variable")
    variables = variables.with_columns(
        pl.col("variable").str.strip_suffix(pl.format(" [{}]", "unit").fill_null("")),
        coverage=pl.format("{}%", (pl.col("coverage") * 100).round(1)),
    )
    show(variables.select(column for column in variables if set(column) - {None, ""}))
    if hidden:
        print(f"And {hidden:,} variables with fewer rows. List them with --all.")
