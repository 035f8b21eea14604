"""The watch on a model's inputs, on real stays: false items with no fault, and then delays.

python benchmarks/monitor_inputs.py DATA [--days N] [--seed N] [--only NAME]

DATA holds physionet2012, physionet2019 and mimic4_demo. Stays are admitted at random to one
calendar, and given to the watch hour by hour. It watches every variable. Then a laboratory stops,
and the creatinine changes its unit, for five days.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import forewarn
from forewarn.service import store
from forewarn.service.engine.decoders import Payload, decode_table
from forewarn.service.engine.models import NamedModel
from forewarn.service.engine.monitor import Monitor, MonitorOptions

FAULTY_DAYS, RAMP_DAYS = 5, 10

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--days", type=int, default=90)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--only", default="")
args = parser.parse_args()


def physionet(name: str, an_hour: int) -> tuple[pl.DataFrame, forewarn.Model]:
    """Stays with hours since admission, and a model with the ranges of other stays."""
    train, folder = args.data / name / "train", args.data / name / "test"
    events, labels = (pl.read_parquet(train / f"{part}.parquet") for part in ("events", "labels"))
    among = pl.col("entity").is_in(labels["entity"].unique().sort().head(2000).to_list())
    unit = "minutes" if an_hour == 60 else "hours"
    model = forewarn.fit(events.filter(among), labels.filter(among), time_unit=unit)
    rows = pl.read_parquet(folder / "events.parquet").drop_nulls("time")
    return rows.with_columns(hour=pl.col("time") / an_hour), model


def mimic() -> tuple[pl.DataFrame, None]:
    """Results when they were stored, with hours since the Monday before the admission's first."""
    labs, items = (
        pl.read_csv(args.data / f"mimic4_demo/{name}.csv.gz", infer_schema=False)
        for name in ("labevents", "d_labitems")
    )
    stored = pl.col("storetime").str.to_datetime()
    rows = labs.drop_nulls(["hadm_id", "storetime"]).join(items, "itemid").filter(fluid="Blood")
    return rows.filter(pl.len().over("label") >= 300).select(
        entity="hadm_id", variable="label", value=pl.col("valuenum").cast(pl.Float64),
        hour=(stored - stored.min().over("hadm_id").dt.truncate("1w")).dt.total_minutes() / 60,
    ), None  # fmt: skip


def on_a_calendar(stays: pl.DataFrame, beds: int, step: int) -> pl.DataFrame:
    """Admissions at multiples of `step` hours. A stay is used twice only once all have been."""
    rng, hours = np.random.default_rng(args.seed), 24 * (args.days + FAULTY_DAYS)
    lengths = stays.group_by("entity").agg(pl.max("hour") - pl.min("hour")).sort("entity")
    count = round(beds * (hours + 24 * RAMP_DAYS) / lengths["hour"].mean())
    admitted = pl.DataFrame({
        "entity": lengths["entity"][np.resize(rng.permutation(lengths.height), count)],
        "start": rng.integers(-24 * RAMP_DAYS, hours, count) // step * step,
    }).with_row_index("stay")  # fmt: skip
    rows = admitted.join(stays, "entity").with_columns(hour=pl.col("hour") + pl.col("start"))
    return rows.filter(pl.col("hour").is_between(0, hours, "left")).sort("hour")


def replay(name: str, rows: pl.DataFrame, model: object, lab: list[str], folder: Path) -> None:
    faulty, variable = pl.col("hour") >= 24 * args.days, pl.col("variable")
    rows = rows.filter(~(faulty & variable.is_in(lab))).with_columns(
        value=pl.col("value") * pl.when(faulty & (variable == "Creatinine")).then(88.4).otherwise(1)
    )
    names = rows["variable"].unique().sort().to_list()
    lines = (f'[[rows]]\nvariable = "{each}"\ncuts = [1]\npoints = [0, 1]\n' for each in names)
    (folder / "all.toml").write_text('name = "All"\nalarm = 1\n' + "".join(lines))
    models = [NamedModel("all", forewarn.load(folder / "all.toml"))]
    models += [NamedModel("fitted", model)] if model else []
    unit = model.file.time.unit if model else "hours"
    options = MonitorOptions("feed", "1000d", reading={"time_unit": unit})
    monitor, ticks = Monitor(folder / "live.db", models, options), 10**6
    ticks *= 60 if unit == "minutes" else 1
    monitor.ingest(Payload(b"entity,time,variable\nfirst,0,start", "text/csv"), decode_table)
    with monitor.database.writing() as db:
        ids = store.ids_of(db, "variables", names)
    rows = rows.select(
        "value", entity="stay", variable=variable.replace_strict(names, ids),
        known=(pl.col("hour") * ticks).cast(pl.Int64), hour=pl.col("hour").floor(),
    )  # fmt: skip
    costs = []
    for (hour,), batch in rows.group_by("hour", maintain_order=True):
        monitor.inputs.note_batch(batch, None)
        started = time.process_time()
        monitor.inputs.tick(int(hour) * ticks)
        costs.append(time.process_time() - started)
    with monitor.database.reading() as db:
        faults = store.inputs.faults_since(db, 0)
    monitor.database.close()
    false = [each for each in faults if each.noticed < 24 * args.days]
    quarters = [f"{1000 * np.median(part):.0f}" for part in np.array_split(costs, 4)]
    print(f"{name}: {len(names)} variables, {len({each.item for each in false})} false items")
    print(f"  ms of CPU for a look, by quarter of the run: {', '.join(quarters)}")
    for each in faults:
        late = each.noticed - 24 * args.days
        verdict = f"after {late} h" if late >= 0 else f"FALSE on day {each.noticed // 24}"
        print(f"  item {each.item}, {verdict}: {each.words}", flush=True)


for source, read, step, lab, sizes in [
    ("physionet2012", lambda: physionet("physionet2012", 60), 1, ["BUN", "Na", "HR"], (10, 40)),
    ("physionet2019", lambda: physionet("physionet2019", 1), 1, ["BUN", "WBC", "HR"], (20, 60)),
    ("mimic4_demo", mimic, 168, ["Urea Nitrogen", "Sodium"], (18,)),
]:
    if args.only in source:
        stays, model = read()
        for beds in sizes:
            with TemporaryDirectory() as folder:
                rows = on_a_calendar(stays, beds, step)
                replay(f"{source}, {beds} beds", rows, model, lab, Path(folder))
