"""Whether new data is fit for a model: the same clock, variables and units."""

import re
from collections.abc import Iterable

from forewarn.base.errors import ForewarnError, some_of
from forewarn.base.progress import log
from forewarn.events import Events
from forewarn.events.variables import UNIT
from forewarn.risk.stored import ModelFile


def check_clock(file: ModelFile, events: Events) -> None:
    ours, theirs = file.time, events.clock
    if ours.kind != theirs.kind or (ours.unit and theirs.unit and ours.unit != theirs.unit):
        told = [
            "timestamps" if own.kind == "timestamp" else own.unit or "plain numbers"
            for own in (ours, theirs)
        ]
        raise ForewarnError(
            f"The model was fitted on time as {told[0]}, and {events.source} has {told[1]}. "
            "Convert the times, or fit a model on data like this."
        )


def check_variables(file: ModelFile, events: Events) -> None:
    """A few may be absent by chance. Another unit, or none of many, would be a wrong answer."""
    needed = {track.variable for track in file.tracks if track.kind != "entry"}
    present = set(events.variables)
    missing = sorted(needed - present)
    others = {stem(name): name for name in sorted(present - needed - set(file.twins))}
    for name in missing:
        if other := others.get(stem(name)):
            raise ForewarnError(
                f"The model needs {name!r}, and {events.source} has {other!r} in its place. "
                "Convert or rename it, or remove its rows to predict without it."
            )
    if len(missing) == len(needed) >= 3:
        raise ForewarnError(
            f"{events.source} has none of the model's variables: {some_of(missing)}. "
            f"It has {some_of(events.variables)}."
        )
    if missing:
        log.warning(
            f"The model uses variables that {events.source} lacks, so their patterns never hold: "
            f"{some_of(missing, 40)}."
        )


def twins_of(used: set[str], variables: Iterable[str]) -> list[str]:
    """Unused variables that differ from a used one only in unit or letter case."""
    stems = set(map(stem, used))
    return [name for name in variables if name not in used and stem(name) in stems]


def stem(variable: str) -> str:
    """A name without its unit or letter case."""
    return re.sub(UNIT, "", variable).lower()
