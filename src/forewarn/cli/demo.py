"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

import forewarn
from forewarn.cli.output import show
from forewarn.cli.shell import app


@app.command()
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Where to leave data and reports.")
    ] = Path("forewarn-demo"),
) -> None:
    """Simulate a ward and some mail users, and run both jobs on them."""
    planted, model, evaluation, changes = forewarn.demo(folder)
    print(f"\nWhat is about to happen? Planted in the ward, among decoys: {planted}\n\n{model}\n")
    print(f"On a second ward: AUROC {evaluation['AUROC']:.3f}. See {folder / 'risk.html'}")
    print("\nWhat has changed, exactly?\n")
    show(changes.select("entity", "facet", "summary"))
    print(f"\nSee {folder / 'changes.html'}. The data and the model are beside it.")
