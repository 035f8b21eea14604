"""What was understood of each variable."""

import polars as pl

from forewarn.events.parsing.units import UNIT
from forewarn.events.table import Events


def summarize(events: Events) -> pl.DataFrame:
    """A row for each variable: its type, unit, range, and the share of entities that have it."""
    absent = {"text": pl.String, "end": pl.Int64}
    rows = events.rows.lazy().with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in absent.items() if name not in events.rows
    )
    value, text = pl.col("value"), pl.col("text")
    counts = rows.group_by("variable").agg(
        rows=pl.len(),
        numbers=value.count(),
        words=(value.is_null() & text.is_not_null()).sum(),
        ends=pl.col("end").count(),
        times=pl.col("time").count(),
        least=value.min(),
        most=value.max(),
    )
    holders = rows.select("variable", "entity").unique().group_by("variable").len("entities")
    common = (
        rows.filter(value.is_null() & text.is_not_null())
        .group_by("variable", "text")
        .len()
        .sort("len", "text", descending=[True, False])
        .group_by("variable")
        .agg(texts=text.head(3).str.slice(0, 24).str.join(", "), kinds=pl.len())
    )
    numbers, words = pl.col("numbers") > 0, pl.col("words") > 0
    content = (
        pl.when(numbers & words).then(pl.lit("numbers and text"))
        .when(numbers).then(pl.lit("numbers"))
        .when(words).then(pl.lit("text"))
    )  # fmt: skip
    shape = (
        pl.when(pl.col("ends") > 0).then(pl.lit("intervals"))
        .when(pl.col("times") == 0).then(pl.lit("fixed"))
        .when(content.is_null()).then(pl.lit("points"))
    )  # fmt: skip
    name = pl.col("variable").cast(pl.String)
    more = pl.when(pl.col("kinds") > 3).then(pl.format("and {} more", pl.col("kinds") - 3))
    return (
        counts.join(holders, on="variable")
        .join(common, on="variable", how="left")
        .sort("variable")
        .select(
            name,
            type=pl.concat_str(shape, content, separator=", ", ignore_nulls=True),
            unit=name.str.extract(UNIT),
            rows="rows",
            coverage=pl.col("entities") / len(events.entities),
            least="least",
            most="most",
            texts=pl.concat_str("texts", more, separator=" ", ignore_nulls=True),
        )
        .collect()
    )
