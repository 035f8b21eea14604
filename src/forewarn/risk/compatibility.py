"""Whether new data is fit for a model: the same clock, variables, units and forms."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from forewarn.base.errors import ModelError, some_of
from forewarn.base.progress import log
from forewarn.events import Events
from forewarn.events.parsing.units import UNIT
from forewarn.risk.plausibility import check_not_moved, entity_counts
from forewarn.risk.stored import ModelFile
from forewarn.states.records import Records
from forewarn.states.tracks import ENTRY, Channel, Track

Forms = set[tuple[Channel, str | None]]  # a channel that has rows, alone and with each of its words

_BEYOND_CHANCE = 14  # entities expected, of which chance gives none once in a million times
_FORMS = {
    "number": "numbers",
    "text": "text",
    "point": "rows with no value",
    "interval": "intervals",
}


def check_clock(file: ModelFile, events: Events) -> None:
    ours, theirs = file.time, events.clock
    if ours.kind != theirs.kind or (ours.unit and theirs.unit and ours.unit != theirs.unit):
        told = [
            "timestamps" if clock.kind == "timestamp" else clock.unit or "plain numbers"
            for clock in (ours, theirs)
        ]
        if not file.gives_risks:
            raise ModelError(
                f"The chart expects time as {told[0]}, and {events.source} has {told[1]}. "
                "Name the unit of plain numbers with `time_unit=`."
            )
        raise ModelError(
            f"The model was fitted on time as {told[0]}, and {events.source} has {told[1]}. "
            "Convert the times, or fit a model on data like this."
        )


def check_variables(file: ModelFile, events: Events) -> None:
    """A few may be absent by chance. Another unit, or none of many, would be a wrong answer."""
    needed = {track.variable for track in file.tracks if track.kind != "entry"}
    present = set(events.variables.to_list())
    missing = sorted(needed - present)
    others = {stem(name): name for name in sorted(present - needed - set(file.unit_variants))}
    for name in missing:
        if other := others.get(stem(name)):
            raise ModelError(
                f"The model needs {name!r}, and {events.source} has {other!r} in its place. "
                "Convert or rename it, or remove its rows to predict without it.",
                variables=[name],
            )
    remedy = " Give their names under [names] in the chart." * (not file.gives_risks)
    if len(missing) == len(needed) >= 3:
        raise ModelError(
            f"{events.source} has none of the model's variables: {some_of(missing)}. "
            f"It has {some_of(events.variables)}.{remedy}",
            variables=missing,
        )
    if missing:
        log.warning(
            f"{events.source} lacks variables that the model uses, so they count as not measured: "
            f"{some_of(missing, 40)}.{remedy}"
        )
    if unread := in_other_units(file, events.variables.to_list()):
        log.warning(
            "The model knows these in another unit and skips them, which makes risks doubtful: "
            f"{some_of(unread)}."
        )


def in_other_units(file: ModelFile, variables: Iterable[str]) -> list[str]:
    """Variables that the model would read, but for a unit that it never met."""
    used = {channel.variable for channel in file.channels}
    return unit_variants(used, sorted(set(variables) - used - set(file.unit_variants)))


def channels_to_read(file: ModelFile, events: Events) -> set[Channel]:
    """All that a risk and its flags take."""
    unread = {
        Channel(name, "number", fixed)
        for name in in_other_units(file, events.variables.to_list())
        for fixed in (False, True)
    }
    return {ENTRY, *file.channels, *unread}


def forms_in(file: ModelFile, records: Records) -> Forms:
    """What these records have of the model's channels. Those of several shards can be united."""
    forms: Forms = set()
    tracks = file.read_tracks
    wanted = {word.lower() for track in tracks for word in _words_of(track)}
    wanted |= {word.lower() for words in file.usual_states.values() for word in words}
    for channel in {track.signal.channel.whole for track in tracks}:
        if len((rows := records.rows(channel)).time):
            forms.add((channel, None))
            if channel.kind != "number" and channel != ENTRY:
                words = (records.words[int(code)] for code in np.unique(rows.value))
                forms |= {(channel, word) for word in words if word.lower() in wanted}
    return forms


def _words_of(track: Track) -> Sequence[str]:
    channel = track.signal.channel
    if channel.kind == "number":
        return []
    return [channel.only] if channel.only else [] if track.cuts else track.states


def check_forms(file: ModelFile, events: Events, forms: Forms) -> None:
    """A variable may be there by name, and yet be nothing that the model can read."""
    present, lost = set(events.variables.to_list()), dict[str, Channel | None]()
    spellings = {(channel, word.lower()): word for channel, word in forms if word}
    for track in file.read_tracks:
        channel = track.signal.channel.whole
        if (name := channel.variable) not in present:
            continue
        if (channel, None) not in forms:
            timed = events.rows.filter(pl.col("variable") == name)["time"].is_not_null()
            if len(timed) and (timed == channel.fixed).all():
                was, fix = ("a fixed fact", "Empty") if channel.fixed else ("timed", "Give")
                raise ModelError(
                    f"The model knows {name!r} as {was}, and in {events.source} it is not. "
                    f"{fix} its times.",
                    variables=[name],
                )
            lost[f"{name} as {_FORMS[channel.kind]}"] = channel
        elif channel.kind == "interval" and "end" not in events.rows.columns:
            lost[f"any end of {name}"] = channel
        elif wanted := _words_of(track):
            lacking = [word for word in wanted if (channel, word) not in forms]
            for word in lacking:
                if other := spellings.get((channel, word.lower())):
                    raise ModelError(
                        f"The model knows {name} {word!r}, and {events.source} has {other!r}. "
                        "Spell it as in training.",
                        variables=[name],
                    )
            if len(lacking) == len(wanted):
                # A ward of women lacks "male", but only another coding lacks "female" as well.
                usual = file.usual_states.get(name, [])
                recoded = usual and not any((channel, word) in forms for word in usual)
                lost[f"{name} {wanted[0]!r}"] = channel if recoded else None
    for what, unread in lost.items():
        if unread and _support(file, unread) * len(events.entities) >= _BEYOND_CHANCE:
            raise ModelError(
                f"{events.source} has {unread.variable!r} only in another form: the model expects "
                f"{what}. Write it as in training, or remove its rows to predict without it.",
                variables=[unread.variable],
            )
    if lost:
        log.warning(f"{events.source} lacks what the model expects: {some_of(sorted(lost), 20)}.")


def _support(file: ModelFile, channel: Channel) -> float:
    """At least this share of the training instances saw a row of the channel."""
    total, counts = sum(file.classes.values()), [0]
    for stored, pattern in zip(file.patterns, file.definitions, strict=True):
        held = sum(stored.counts.values())
        for state in pattern.states:
            if state.track.signal.channel.whole == channel:
                others = (total - held) * (len(pattern.states) == 1)
                counts.append(others if state.needs_no_row else held)
    return max(counts) / total if total else 1


def check_readings(file: ModelFile, events: Events, records: Records) -> None:
    """`check_forms` and `check_not_moved`, for data that is all in memory."""
    check_forms(file, events, forms_in(file, records))
    check_not_moved(file, events.source, entity_counts(file, records))


def unit_variants(used: set[str], variables: Iterable[str]) -> list[str]:
    """Unused variables that differ from a used one only in unit or letter case."""
    stems = set(map(stem, used))
    return [name for name in variables if name not in used and stem(name) in stems]


@lru_cache(2**14)  # each prediction asks for the same names
def stem(variable: str) -> str:
    """A name without its unit or letter case."""
    return re.sub(UNIT, "", variable).lower()
