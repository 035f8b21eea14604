"""Validation in time, by site or at random: no entity both trains and tests."""

import re
from datetime import date
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.api.subgroups import fixed_facts
from forewarn.base.errors import OptionError, some_of
from forewarn.events import Events, parse_time

OPTION = "`hold_out=`"


class HoldOut(NamedTuple):
    """The entities that arrive from a time on, those with some values of a fact, or a share."""

    text: str  # as the user wrote it
    since: int | None = None
    fact: str = ""
    values: tuple[str, ...] = ()
    share: float | None = None

    @classmethod
    def read(cls, given: str | float | date | None, events: Events) -> "HoldOut | None":
        if given is None:
            return None
        fact, equals, values = str(given).partition("=")
        if percent := re.fullmatch(r"(\d+\.?\d*) ?%", str(given)):
            return cls(str(given), share=float(percent[1]) / 100)
        if not equals:
            return cls(str(given), parse_time(given, events, OPTION, end_of_day=False))
        return cls(str(given), None, fact.strip(), tuple(map(str.strip, values.split(","))))

    def columns(self, events: Events) -> tuple[str, ...]:
        """To be read from the labels: the fact, unless the events have it."""
        return (self.fact,) if self.fact and self.fact not in events.variables else ()

    def training(self, events: Events, instances: pl.DataFrame, horizon: int) -> np.ndarray:
        """A boolean for each `entity, time`. Its outcome must be settled before the time."""
        if self.since is not None:
            kept = instances["time"] + horizon < self.since
        else:
            held = instances["entity"].filter(self._chosen(events, instances))
            kept = ~instances["entity"].is_in(held.implode())
        return self._some(kept, "learn from")

    def testing(self, events: Events, instances: pl.DataFrame) -> np.ndarray:
        if self.since is None:
            return self._some(self._chosen(events, instances), "test on")
        arrival = instances.select(pl.col("time").min().over("entity")).to_series()
        return self._some(arrival >= self.since, "test on")

    def _chosen(self, events: Events, instances: pl.DataFrame) -> pl.Series:
        if self.share is not None:
            drawn = [name for name in instances["entity"].unique() if _draw(name) < self.share]
            return instances["entity"].is_in(drawn)
        if self.fact in instances:
            facts = instances[self.fact]
            there = facts.is_in(self.values).fill_null(False)
        else:
            table = fixed_facts(events, self.fact)
            facts = table["fact"]
            entities = table["entity"].filter(facts.is_in(self.values))
            there = instances["entity"].is_in(entities.implode())
        # A mistyped site would be trained on.
        if unknown := set(self.values) - set(facts.unique()):
            found = some_of(facts.drop_nulls().unique().sort()) or "none, as it is no fixed fact"
            raise OptionError(
                f"{OPTION}: {self.fact} is never {min(unknown)!r}. Its values are {found}."
            )
        return there

    def _some(self, chosen: pl.Series, purpose: str) -> np.ndarray:
        if not chosen.any():
            raise OptionError(f"{OPTION}: {self.text} leaves nothing to {purpose}. Choose another.")
        return chosen.to_numpy()


def _draw(entity: str) -> float:
    """From 0 to 1 by its name alone, so that an entity is on the same side in every extract."""
    return int.from_bytes(blake2b(entity.encode(), digest_size=6).digest()) / 2**48
