"""`predict` and `explain`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import forewarn
from forewarn.base.files import write_json
from forewarn.base.progress import log
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables
from forewarn.cli.output import Output, emit
from forewarn.cli.shell import app

if TYPE_CHECKING:
    import polars as pl


@app.command()
@reads_tables
def predict(
    model: o.ModelPath,
    events: o.EventsFile,
    at: Annotated[
        str | None,
        o.option("FILE", "A table of entity and time. [default: each entity's last time]"),
    ] = None,
    every: o.Every = None,
    stays: o.Stays = None,
    meds: Annotated[bool, typer.Option("--meds", help="Use the MEDS prediction schema.")] = False,
    output: Output = None,
    scheduler: o.Scheduler = None,
    *,
    reading: Any,
) -> None:
    """Give each entity's risk, and whether it raises an alarm."""
    from forewarn.risk.summary import flag_warnings

    loaded = forewarn.load(model)
    call = loaded.predict_meds if meds else loaded.predict
    risks = call(events, at, every=every, stays=stays, scheduler=scheduler, **reading)
    if not meds:
        flags = risks["stale"].to_numpy(), risks["doubtful"].to_numpy()
        for warning in flag_warnings(loaded.file, *flags):
            log.warning(f"{warning} A column marks them.")
        if every and (early := _stale_at_the_start(risks)):
            log.info(
                f"Of the stale ones, {early:,} came before the entity's first fresh reading, as is "
                "usual at the start of a stay."
            )
    emit(risks, output)


def _stale_at_the_start(risks: "pl.DataFrame") -> int:
    """An entity that never has a fresh reading is not counted, since that is not usual."""
    import polars as pl

    first_fresh = pl.col("time").filter(~pl.col("stale")).min().over("entity")
    return risks.filter(pl.col("time") < first_fresh).height


@app.command()
@reads_tables
def explain(
    model: o.ModelPath,
    events: o.EventsFile,
    entity: Annotated[str, o.option("NAME", "The entity to explain.")],
    at: Annotated[
        str | None, o.option("TIME", "The moment to explain. [default: its last]")
    ] = None,
    stays: o.Stays = None,
    output: o.JsonOutput = None,
    report: o.Report = None,
    *,
    reading: Any,
) -> None:
    """Show the points and the readings behind one entity's risk."""
    why = forewarn.load(model).explain(events, entity, at, stays=stays, report=report, **reading)
    if output:
        write_json(why, output)
    else:
        print(why)
