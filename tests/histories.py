"""Small random histories with every kind of row, on a clock so short that ties are common."""

import random

import polars as pl
from naive import Row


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
