"""`demo`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

import forewarn
from forewarn.cli.output import show
from forewarn.cli.serving import Port, serve_demo, server_extra
from forewarn.cli.shell import app


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Where to leave data and reports.")
    ] = Path("forewarn-demo"),
    serve: Annotated[
        bool, typer.Option("--serve", help="Then run the live monitor on a simulated ward.")
    ] = False,
    port: Port = 8000,
) -> None:
    """Try forewarn on a simulated ward and simulated mail users."""
    if serve:
        with server_extra():  # refuse before the work, not after it
            import_module("forewarn.service.server")
            import_module("forewarn.service.demo")
    planted, model, evaluation, changes = forewarn.demo(folder)
    print(f"\nWhat is about to happen? Planted in the ward, among decoys: {planted}\n\n{model}\n")
    print(f"On a second ward: AUROC {evaluation['AUROC']:.3f}. See {folder / 'risk.html'}")
    print("\nWhat has changed, exactly?\n")
    show(changes.select("entity", "facet", "summary"))
    print(f"\nSee {folder / 'changes.html'} and values.html. The data and the model are there too.")
    if serve:
        serve_demo(folder, port)
