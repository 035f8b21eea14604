"""`forewarn export`."""

from pathlib import Path
from typing import Annotated

import typer

from forewarn.cli.shell import app


@app.command()
def export(
    db: Annotated[Path, typer.Argument(metavar="DB", help="A monitor's database.")],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
) -> None:
    """Write a monitor's events, stays and outcomes, whether or not it is running."""
    from forewarn.cli.serving import server_extra

    with server_extra():
        from forewarn.service.engine.export import to_folder

    written = to_folder(db, folder)
    print(f"Wrote {', '.join(map(str, written))}." if written else f"{db} holds no data yet.")
