"""What was understood of each variable."""

from collections.abc import Iterable

import polars as pl

from forewarn.events.parsing.units import UNIT
from forewarn.events.table import Events

_SHOWN = 24  # characters of a text


Counts = tuple[pl.DataFrame, pl.DataFrame]  # figures by variable, and the rows of each text


def summarize(shards: Iterable[Counts], entities: int) -> pl.DataFrame:
    """A row for each variable: its type, unit, range, and the share of entities that have it."""
    counts, texts = zip(*shards, strict=True)
    figures = pl.exclude("least", "most").sum(), pl.min("least"), pl.max("most")
    totals = pl.concat(counts).group_by("variable").agg(figures)
    spellings = pl.concat(texts).group_by("variable", "text", "hash").agg(pl.sum("len"))
    common = (
        spellings.sort("len", "text", descending=[True, False])
        .group_by("variable")
        .agg(texts=pl.col("text").head(3).str.join(", "), kinds=pl.len())
    )
    return _in_words(totals.join(common, on="variable", how="left"), entities)


def counts_of(events: Events) -> Counts:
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
    counts = counts.join(holders, on="variable").cast({pl.UInt32: pl.Int64})
    texts = rows.filter(value.is_null() & text.is_not_null()).group_by("variable", "text").len()
    # A hash stands for the rest of a text, since notes could be most of the table.
    texts = texts.with_columns(text.str.slice(0, _SHOWN) + "", hash=text.hash())
    return counts.collect(), texts.collect()


def _in_words(counts: pl.DataFrame, entities: int) -> pl.DataFrame:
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
    return counts.sort("variable").select(
        name,
        type=pl.concat_str(shape, content, separator=", ", ignore_nulls=True),
        unit=name.str.extract(UNIT),
        rows="rows",
        coverage=pl.col("entities") / entities,
        least="least",
        most="most",
        texts=pl.concat_str("texts", more, separator=" ", ignore_nulls=True),
    )
