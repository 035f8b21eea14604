"""`compile`."""

import forewarn
from forewarn.cli.shell import app


@app.command()
def compile() -> None:
    """Compile every feature now, as for a container image, so that no later run waits."""
    print(f"Everything is compiled, and kept in {forewarn.compile()}")
