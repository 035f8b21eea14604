"""Small random histories with every kind of row, on a clock so short that ties are common."""

import random

import numpy as np
import polars as pl
from naive import Row

from forewarn.base.clock import TICKS, Clock
from forewarn.events import read_events, read_times
from forewarn.risk.labels.cohort import Cohort
from forewarn.states.grouping import read_records
from forewarn.states.instances import Instances, instances_at


def random_rows(seed, entities=12):
    rng, rows = random.Random(seed), []

    def late(time):
        return rng.choice([None, None, None, time + rng.randint(1, 6)])

    for entity in map("e{}".format, range(entities)):
        rows.append(Row(entity, None, "age", rng.randint(20, 90)))
        rows.append(Row(entity, None, "sex", rng.choice("fm"), None, late(0)))
        for time in rng.choices(range(20), k=rng.randint(0, 6)):
            rows.append(Row(entity, time, "lab", round(rng.uniform(-1, 9), 3), None, late(time)))
        for time in rng.sample(range(20), rng.randint(0, 3)):
            rows.append(Row(entity, time, "mood", rng.choice(["calm", "wild"]), None, late(time)))
        for time in rng.choices(range(20), k=rng.randint(0, 2)):
            rows.append(Row(entity, time, "fall", None, None, late(time)))
        for time in rng.choices(range(20), k=rng.randint(0, 3)):
            state, end = rng.choice(["slow", "fast"][: 1 + seed % 2]), time + rng.randint(0, 6)
            if rng.random() < 0.3:
                rows.append(Row(entity, time, "drip", state))
                rows += [Row(entity, time, "drip", state, end, end)] * rng.randint(0, 1)
            else:
                rows.append(Row(entity, time, "drip", state, end, late(time)))
    for row in rng.sample(rows, len(rows) // 6):  # corrections
        value = rng.choice([each.value for each in rows if each.variable == row.variable])
        end = None if row.end is None else row.time + rng.randint(0, 6)
        rows.append(
            row._replace(value=value, end=end, available=(row.time or 0) + rng.randint(1, 9))
        )
    rows += [Row("e0", 0, "drip", "slow", 1), Row("e0", 0, "lab", 1.0), Row("e1", 0, "lab", 2.0)]
    rng.shuffle(rows)
    return rows


def random_labels(seed, entities=12, classes="01"):
    rng = random.Random(seed)
    points = [(f"e{e}", time) for e in range(entities) for time in rng.sample(range(26), 3)]
    rng.shuffle(points)
    rows = [(*point, classes[i % len(classes)]) for i, point in enumerate(points)]
    return pl.DataFrame(rows, ["entity", "time", "label"], orient="row")


def frame_of(rows):
    kinds = [pl.String, pl.Int64, pl.String, pl.String, pl.Int64, pl.Int64]
    texts = [row._replace(value=None if row.value is None else str(row.value)) for row in rows]
    return pl.DataFrame(
        list(map(tuple, texts)), dict(zip(Row._fields, kinds, strict=True)), orient="row"
    )


def table(*rows):
    return frame_of([Row(*row) for row in rows])


def readings(values, names="abcdef"):
    """Events from values[entity, variable, time]."""
    entity, variable, time = np.indices(values.shape).reshape(3, -1)
    columns = {"entity": entity, "time": time, "variable": np.array(list(names))[variable]}
    return pl.DataFrame({**columns, "value": values.ravel().round(2)})


def labels_at(time, labels):
    return pl.DataFrame(
        {"entity": np.arange(len(labels)), "time": time, "label": labels.astype(int)}
    )


def diffuse(seed, entities=1500, base=-2.0):
    """Every variable adds a little to the risk."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(size=(entities, 6))
    risks = 1 / (1 + np.exp(-base - 0.6 * levels.sum(axis=1)))
    events = readings(levels[..., None] + rng.normal(0, 0.5, (entities, 6, 6)))
    return events, labels_at(5, rng.random(entities) < risks), risks


def hourly(labels):
    """A cohort from labels[entity, hour]."""
    entity, hour = np.indices(labels.shape).reshape(2, -1)
    return Cohort(
        None,
        Instances(entity.astype(np.int32), hour * TICKS),
        labels.ravel(),
        Clock("number", "hours"),
    )


def prepared(rows, labels):
    events = read_events(frame_of(rows))
    instances, order = instances_at(events, read_times(labels, events, "labels"))
    return events, read_records(events), instances, labels[order]
