"""`forewarn label`."""

from typing import Any

import forewarn
from forewarn.api.options import LabelOptions
from forewarn.base.progress import log
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables, takes
from forewarn.cli.output import Output
from forewarn.cli.shell import app


@app.command()
@reads_tables
@takes(LabelOptions)
def label(events: o.EventsFile, output: Output = None, *, options: Any, reading: Any) -> None:
    """Make labels from outcomes, and print the flow of the cohort."""
    labels = forewarn.label(events, **options, **reading)
    if output:
        labels.save(output)
    print(labels)
    if not output:
        log.info("The labels were not saved. Add -o labels.csv to keep them.")
