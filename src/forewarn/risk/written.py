"""A chart that a person wrote in TOML, and the ordinary model that it becomes."""

import os
import tomllib
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictInt, ValidationError, model_validator

from forewarn.base.clock import LARGEST_TIME, Clock, in_ticks, in_units
from forewarn.base.errors import ModelError
from forewarn.base.files import note_input
from forewarn.events.formats.text import read_text
from forewarn.patterns.pattern import Pattern
from forewarn.patterns.stored import Stored, pattern_fields, tracks_used
from forewarn.patterns.words import pattern_words
from forewarn.risk.stored import ModelFile
from forewarn.states.bands import MOST_CUTS
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Channel, Signal, State

_FRESH_FOR = "12h"  # wards take observations at least this often
# The log-odds from the least total to the greatest. It orders the totals and is where
# recalibration starts, but it is no risk and is never shown as one.
_SPREAD = 3

Name = Annotated[str, Field(min_length=1)]
Points = Annotated[StrictInt, Field(ge=-10_000, le=10_000)]


class WrittenRow(Stored):
    variable: Name
    cuts: Annotated[list[float], Field(min_length=1, max_length=MOST_CUTS)]
    points: list[Points]
    fixed: bool = False
    criterion: Name | None = None  # two rows that share one score only the higher of their points

    @model_validator(mode="after")
    def _points_fit_cuts(self) -> Self:
        if any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("its cuts must rise")
        if len(self.points) != len(self.cuts) + 1:
            raise ValueError(f"its cuts make {len(self.cuts) + 1} bands, which each need points")
        if not any(self.points):
            raise ValueError("none of its bands scores")
        if self.criterion and min(self.points) < 0:
            raise ValueError("points in a criterion cannot be negative")
        return self


class WrittenChart(Stored):
    name: Name
    alarm: Points | None = None
    silence: str | float = 0
    fresh_for: str | float | None = None
    names: dict[str, Name | Literal[False]] = {}  # as the data has them, or false if it does not
    rows: Annotated[list[WrittenRow], Field(min_length=1, max_length=200)]

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if unknown := self.names.keys() - {row.variable for row in self.rows}:
            raise ValueError(f"names has {min(unknown)!r}, and no row does")
        variables = [row.variable for row in self.local_rows]
        criteria = [row.criterion for row in self.rows if row.criterion]
        if not variables:
            raise ValueError("names leaves out every row")
        if repeated := [name for name in variables if variables.count(name) > 1]:
            raise ValueError(f"two rows read {repeated[0]!r}")
        if crowded := [name for name in criteria if criteria.count(name) > 2]:
            raise ValueError(f"the criterion {crowded[0]!r} has more than two rows")
        low, high = self.totals
        if self.alarm is not None and not low < self.alarm <= high:
            raise ValueError(f"the alarm must lie above {low} and no higher than {high}")
        return self

    @property
    def local_rows(self) -> list[WrittenRow]:
        return [
            row.model_copy(update={"variable": name})
            for row in self.rows
            if (name := self.names.get(row.variable, row.variable))
        ]

    @property
    def totals(self) -> tuple[int, int]:
        """The least and the greatest, where a row may be unmeasured."""
        items: dict[object, list[int]] = {}
        for place, row in enumerate(self.local_rows):
            items.setdefault(row.criterion or place, [0]).extend(row.points)
        return sum(map(min, items.values())), sum(map(max, items.values()))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        note_input(path)
        try:
            content = tomllib.loads(read_text(Path(path), None).decode())
            return cls.model_validate({"name": Path(path).stem} | content)
        except OSError as error:
            raise ModelError(f"Cannot read {path}: {error.strerror}.") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ModelError(f"{path} is not valid TOML: {error}.") from None
        except ValidationError as error:
            fault = error.errors()[0]
            steps = [step + 1 if isinstance(step, int) else step for step in fault["loc"][:3]]
            where = " ".join(map(str, steps)).replace("rows ", "row ")
            why = "no such key" if fault["type"] == "extra_forbidden" else fault["msg"]
            words = ": ".join(filter(None, [str(path), where, why.removeprefix("Value error, ")]))
            advice = "docs/written-charts.md says how to write a chart"
            raise ModelError(f"{words}. {advice}.") from None

    def file(self, clock: Clock) -> ModelFile:
        """The model for data that tells time by this clock."""
        rows, weighted = self._rows_and_patterns(clock)
        low, high = self.totals
        point = _SPREAD / (high - low)
        # Where time has no unit, nothing says when a reading is old.
        fresh_for = self.fresh_for or (_FRESH_FOR if clock.seconds else LARGEST_TIME / 4)
        silence = in_units(clock.duration(self.silence, f"The silence of {self.name}"))
        alarm = {"threshold": 0.5, "silence": silence, "per": "instance"}
        alarm |= {"rate": 0, "sensitivity": 0, "held_out": False}  # never measured, nor shown
        left_out = [name for name, local in self.names.items() if not local]
        return ModelFile.model_validate(
            {
                "format": ModelFile.FORMAT,
                "written": {"name": self.name, "totals": self.totals, "left_out": left_out},
                "time": clock,
                "point": point,
                "intercept": -point * ((self.alarm or 0) - 0.5),  # even odds just below the alarm
                "alarm": None if self.alarm is None else alarm,
                "rows": rows,
                "tracks": tracks_used(weighted),
                "patterns": [
                    {
                        "text": pattern_words(pattern, clock, None), **pattern_fields(pattern),
                        "counts": {}, "predicts": {}, "weight": point * points,
                    }
                    for pattern, points in weighted.items()
                ],
                "fresh_for": in_units(clock.duration(fresh_for, f"The fresh_for of {self.name}")),
                "classes": {"0": 0, "1": 0}, "positive": "1", "entities": 0, "fingerprints": "",
                "preset": "default", "lookback": None, "task": None, "stays": False,
                "unit_variants": [], "reading": {},
            }
        )  # fmt: skip

    def _rows_and_patterns(self, clock: Clock) -> tuple[list[dict[str, Any]], dict[Pattern, int]]:
        thresholds, rows, weighted = Thresholds(clock), list[dict[str, Any]](), dict[Pattern, int]()
        criteria: dict[str, list[dict[State, int]]] = {}
        for row in self.local_rows:
            window = 0 if row.fixed else in_ticks(LARGEST_TIME)
            signal = Signal(Channel(row.variable, "number", row.fixed), "latest", window)
            states, bands = thresholds.bands(signal, row.cuts), []
            for state, points, (low, high) in zip(
                states, row.points, pairwise([None, *row.cuts, None]), strict=True
            ):
                pattern = Pattern((state,), (), 0)
                text = pattern_words(pattern, clock, None) if points else None
                bands.append({"low": low, "high": high, "points": points, "pattern": text})
                weighted |= {pattern: points} if points else {}
            name = states[0].track.name
            rows.append({"text": name, "variables": [row.variable], "track": name, "bands": bands})
            if row.criterion:
                scores = dict(zip(states, row.points, strict=True))
                criteria.setdefault(row.criterion, []).append(scores)
        for pair in (pair for pair in criteria.values() if len(pair) == 2):
            for pattern, points in _counted_twice(*pair):
                text = pattern_words(pattern, clock, None)
                variables = [state.track.signal.channel.variable for state in pattern.states]
                rows.append({"text": text, "variables": variables, "points": -points})
                weighted[pattern] = -points
        return rows, weighted


def _counted_twice(one: dict[State, int], other: dict[State, int]) -> Iterator[tuple[Pattern, int]]:
    """Each pair of bands that both score, with the lesser points, which a further row takes off."""
    for first, second in product(one, other):
        if points := min(one[first], other[second]):
            states = sorted((first, second), key=lambda state: state.track.name)
            yield Pattern(tuple(states), (1,), 0), points
