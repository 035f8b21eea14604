"""Facts that divide instances: fixed facts of the events, or further columns of the labels."""

import numpy as np
import polars as pl

from forewarn.base.errors import LimitError, OptionError, some_of
from forewarn.events import Events
from forewarn.states.words import number

_MOST_GROUPS = 20
_MOST_NUMBERS = 8  # with more values, numbers are grouped by quartile


def fixed_facts(events: Events, name: str) -> pl.DataFrame:
    """`entity` and `fact`, as text."""
    rows = events.rows.filter(pl.col("time").is_null(), pl.col("variable").cast(pl.String) == name)
    value = pl.col("value").cast(pl.String).str.strip_suffix(".0")
    fact = pl.coalesce(value, "text") if "text" in rows.columns else value
    return rows.select(pl.col("entity").cast(pl.String), fact=fact)


def is_column(events: Events, name: str, has_labels: bool, option: str) -> bool:
    """Whether the name is to be looked for in the labels, as it is no fixed fact."""
    if name in ("entity", "time", "label"):
        raise OptionError(
            f"{option} takes a fixed fact or a further column of the labels, not {name}."
        )
    if len(fixed_facts(events, name)):
        return False
    if has_labels:
        return True
    names = some_of(events.rows.filter(pl.col("time").is_null())["variable"].unique().sort())
    raise OptionError(
        f"{option}: {name!r} is not a fixed fact of the events. Those are: {names or 'none'}."
    )


def subgroups(events: Events, instances: pl.DataFrame, by: str) -> pl.Series:
    """The name of each instance's subgroup."""
    if by not in instances:
        facts = fixed_facts(events, by).group_by("entity").agg(pl.col("fact").min().alias(by))
        instances = instances.join(facts, on="entity", how="left", maintain_order="left")
    values = instances[by].cast(pl.String)
    numbers = values.cast(pl.Float64, strict=False)
    if numbers.null_count() == values.null_count() < len(values):
        if numbers.n_unique() > _MOST_NUMBERS:
            return _quartiles(numbers, by)
        values = values.str.strip_suffix(".0")
    if values.n_unique() > _MOST_GROUPS:
        raise LimitError(
            f"`by=`: {by!r} has {values.n_unique():,} values, and the limit is {_MOST_GROUPS}. "
            "Group them in a column of the labels.",
            limit=_MOST_GROUPS,
        )
    return f"{by} " + values.fill_null("unknown")


def _quartiles(numbers: pl.Series, by: str) -> pl.Series:
    known = numbers.drop_nulls().to_numpy()
    cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower"))
    words = list(map(number, cuts))
    names = [f"< {words[0]}", *map("{} to < {}".format, words, words[1:]), f">= {words[-1]}"]
    values = pl.Series(names).gather(np.searchsorted(cuts, numbers.fill_null(0), "right"))
    groups = f"{by} " + values.set(numbers.is_null(), None).fill_null("unknown")
    return groups.cast(pl.Enum([f"{by} {name}" for name in [*names, "unknown"]]))
