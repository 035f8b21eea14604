"""`predict` and `explain`."""

from typing import Annotated, Any

import typer

import forewarn
from forewarn.base.files import write_json
from forewarn.base.progress import log
from forewarn.cli import options as o
from forewarn.cli.intake import reads_tables
from forewarn.cli.output import Output, emit, show
from forewarn.cli.shell import app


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
    loaded = forewarn.load(model)
    call = loaded.predict_meds if meds else loaded.predict
    risks = call(events, at, every=every, stays=stays, scheduler=scheduler, **reading)
    for flag, basis in [("stale", "no fresh data"), ("doubtful", "an odd value, unit or date")]:
        if count := not meds and risks[flag].sum():
            log.warning(
                f"{count:,} of {len(risks):,} risks rest on {basis}: see the {flag} column."
            )
    emit(risks, output)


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
    """Show the patterns and readings behind one risk."""
    why = forewarn.load(model).explain(events, entity, at, stays=stays, report=report, **reading)
    if output:
        write_json(why, output)
    else:
        _print(why)


def _print(why: dict[str, Any]) -> None:
    import polars as pl

    from forewarn.risk.summary import share

    print(f"Risk {share(why['risk'])} for {why['entity']} at {why['time']}\n")
    for warning in why["warnings"]:
        print(f"{warning}\n")
    rows = [(f"{why['intercept']:+.2f}", "(intercept)", "")]
    rows += [(f"{own['weight']:+.2f}", own["text"], own["because"]) for own in why["patterns"]]
    show(pl.DataFrame(rows, ["weight", "pattern", "readings"], orient="row"))
