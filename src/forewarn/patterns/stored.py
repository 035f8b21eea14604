"""The JSON file of patterns, which a model's file extends. It validates itself."""

import json
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from forewarn.base.clock import LARGEST_TIME, SECONDS, Clock, in_ticks, in_units
from forewarn.base.errors import ModelError
from forewarn.base.files import write_text
from forewarn.patterns.pattern import MAX_SIZE, Pattern
from forewarn.states.tracks import NOT_MEASURED, Channel, Kind, Signal, State, Track, Transform

FORMAT = 1

# In the data's unit, or in seconds where times are timestamps.
Span = Annotated[int | float, Field(ge=0, le=LARGEST_TIME)]


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class StoredTrack(Stored):
    name: str
    variable: str
    kind: Kind
    fixed: bool = False
    only: str | None = None
    transform: Transform
    window: Span
    tolerance: float = 0.0
    cuts: list[float]
    states: list[str]

    @model_validator(mode="after")
    def _cuts_fit_states(self) -> Self:
        if self.cuts != sorted(self.cuts):
            raise ValueError("its cuts do not rise")
        numeric = self.kind == "number" or self.transform != "value"
        numeric &= not (self.kind == "text" and self.transform == "latest")
        if self.states == [NOT_MEASURED] and not self.cuts:
            return self
        if numeric != bool(self.cuts) or (numeric and len(self.states) != len(self.cuts) + 1):
            raise ValueError("its cuts do not fit its states")
        return self

    @classmethod
    def of(cls, track: Track) -> "StoredTrack":
        signal = track.signal
        return cls(
            name=track.name, **signal.channel._asdict(), transform=signal.transform,
            window=in_units(signal.window), tolerance=signal.tolerance, cuts=list(track.cuts),
            states=list(track.states),
        )  # fmt: skip

    def track(self) -> Track:
        channel = Channel(self.variable, self.kind, self.fixed, self.only)
        signal = Signal(channel, self.transform, in_ticks(self.window), self.tolerance)
        return Track(self.name, signal, tuple(self.states), tuple(self.cuts))


class StoredState(Stored):
    track: str
    state: str


class StoredPattern(Stored):
    text: str
    states: Annotated[list[StoredState], Field(min_length=1, max_length=MAX_SIZE)]
    relations: list[Annotated[str, Field(pattern="^c*b*$")]]
    gap: Span
    counts: dict[str, Annotated[int, Field(ge=0)]]  # instances where it holds, by class
    predicts: dict[str, float]  # its Bayesian score for each class that it predicts

    @model_validator(mode="after")
    def _relations_fit_states(self) -> Self:
        if [len(row) for row in self.relations] != list(range(len(self.states) - 1, 0, -1)):
            raise ValueError("its relations do not fit its states")
        return self


def pattern_fields(pattern: Pattern) -> dict[str, Any]:
    states = [{"track": state.track.name, "state": state.name} for state in pattern.states]
    return {"states": states, "relations": pattern.relations, "gap": in_units(pattern.gap)}


def tracks_used(patterns: Iterable[Pattern]) -> list[StoredTrack]:
    tracks = {state.track.name: state.track for pattern in patterns for state in pattern.states}
    return [StoredTrack.of(tracks[name]) for name in sorted(tracks)]


class PatternFile(Stored):
    NOUN: ClassVar[str] = "pattern file"
    FORMAT: ClassVar[int] = FORMAT

    format: Literal[1]
    time: Clock
    classes: dict[str, Annotated[int, Field(ge=0)]]  # instances in each
    patterns: list[StoredPattern]
    tracks: list[StoredTrack]

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        if self.time.unit not in (None, *SECONDS):
            raise ValueError(f"{self.time.unit!r} is not a unit of time")
        if len({pattern.text for pattern in self.patterns}) < len(self.patterns):
            raise ValueError("two patterns share a text")
        self.definitions  # noqa: B018 - fails on a state that no track has
        return self

    @cached_property
    def definitions(self) -> list[Pattern]:
        tracks = [stored.track() for stored in self.tracks]
        states = {(t.name, name): State(t, i) for t in tracks for i, name in enumerate(t.states)}
        try:
            return [
                Pattern(
                    tuple(states[state.track, state.state] for state in stored.states),
                    tuple(row.count("c") for row in stored.relations),
                    in_ticks(stored.gap),
                )
                for stored in self.patterns
            ]
        except KeyError as missing:
            raise ValueError(f"no track has the state {missing}") from None

    def model_copy(self, **changes: Any) -> Self:
        """Without what was cached, which the changes may have outdated."""
        copy = super().model_copy(**changes)
        for cached in vars(copy).keys() - type(self).model_fields.keys():
            del copy.__dict__[cached]
        return copy

    def save(self, path: str | os.PathLike[str]) -> None:
        """One line for each pattern and track, so that the file reads and diffs well."""

        def line(value: object) -> str:
            return json.dumps(value, ensure_ascii=False)

        def field(value: object) -> str:
            if isinstance(value, list) and value and isinstance(value[0], dict):
                return "[\n  " + ",\n  ".join(map(line, value)) + "\n ]"
            return line(value)

        fields = [f" {line(name)}: {field(value)}" for name, value in self.model_dump().items()]
        write_text("{\n" + ",\n".join(fields) + "\n}\n", path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        remedy = f"Give a {cls.NOUN} that forewarn wrote, or make it again."
        try:
            content = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise ModelError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
        except (ValueError, RecursionError):
            raise ModelError(f"{path} is damaged, or is not JSON. {remedy}") from None
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > cls.FORMAT:
            raise ModelError(
                f"{path} has format {version}, from a newer forewarn; this one reads format "
                f"{cls.FORMAT}. Upgrade forewarn."
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "content"
            why = fault["msg"].removeprefix("Value error, ")
            raise ModelError(
                f"{path} is damaged, or is not a {cls.NOUN} ({where}: {why}). {remedy}"
            ) from None
