"""The checks of `predict`, for a batch that may be too small to show a fault as a file would."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

import polars as pl

from forewarn.base.errors import ForewarnError, ModelError, some_of
from forewarn.base.progress import holding_notes, log
from forewarn.events import Events
from forewarn.events.standards.revisions import WITHDRAWN
from forewarn.risk.compatibility import check_readings, stem, unit_variants
from forewarn.risk.stored import ModelFile
from forewarn.states.grouping import read_records

Fault = tuple[pl.Series, ForewarnError]  # which rows have it, and what to tell their sender

LEAST_ENTITIES = 5  # with fewer, no check of a whole variable can fail
_ALIKE = 0.8  # the share of letters in common that suggests a misspelling


class ModelChecks:
    def __init__(self, file: ModelFile, variables: list[str]) -> None:
        """`variables` are those that it reads, with the parts of any that it derives."""
        self.file = file
        remembered = file.reading.get("remembered", {})
        self.used = set(variables)
        self.other_units = {*file.unit_variants, *remembered.get("units", ())}
        self.trained = self.used | set(remembered.get("variables", []))
        mostly_timed = set(remembered.get("timed", []))
        timed = {channel.variable for channel in file.channels if not channel.fixed}
        self.fixed = {channel.variable for channel in file.channels} - timed - mostly_timed
        self.timed = timed - (set(remembered.get("variables", [])) - mostly_timed)
        self.words = {name: set(words) for name, words in file.usual_states.items()}
        for track in (stored.track() for stored in file.tracks):
            channel = track.signal.channel
            if channel.kind in ("text", "interval"):
                words = [channel.only] if channel.only else [] if track.cuts else track.states
                self.words.setdefault(channel.variable, set()).update(words)

    def faults(self, events: Events, needed: set[str]) -> Iterator[Fault]:
        """Rows that the model would pass over, and give a risk without.

        `needed` are variables that some model reads, and so are no mistake for this one's.
        """
        variable, time = events.rows["variable"], events.rows["time"]

        def fault(name: str, rows: pl.Series | bool, message: str) -> Fault:
            return (variable == name) & rows, ModelError(message, variables=[name])

        names = events.variables.to_list()
        for name in unit_variants(self.used, sorted(set(names) - self.other_units - needed)):
            wanted = unit_variants({name}, self.used)[0]
            remedy = "Convert or rename it."
            yield fault(name, True, f"The model needs {wanted!r}, and not {name!r}. {remedy}")
        for name in sorted(self.fixed.intersection(names)):
            message = f"The model knows {name!r} as a fixed fact. Send it without a time."
            yield fault(name, time.is_not_null(), message)
        for name in sorted(self.timed.intersection(names)) if time.has_nulls() else ():
            yield fault(name, time.is_null(), f"The model knows {name!r} as timed. Give its time.")
        if "text" in events.rows and self.words.keys() & names:
            for name, text in events.rows.select("variable", "text").unique().sort("*").iter_rows():
                known = self.words.get(name, ())
                if text in (None, WITHDRAWN) or text in known:
                    continue
                if meant := [word for word in known if word.lower() == text.lower()]:
                    message = f"The model knows {name} {meant[0]!r}, and not {text!r}. Spell it so."
                    yield fault(name, events.rows["text"].eq_missing(text), message)
                elif usual := self.file.usual_states.get(name):
                    log.warning(f"In training, {name} was {some_of(usual)}, and not {text[:40]!r}.")
        if len(events.entities) >= LEAST_ENTITIES and (error := self._as_a_whole(events)):
            yield variable.cast(pl.String).is_in(error.variables), error

    def _as_a_whole(self, events: Events) -> ModelError | None:
        """Whether a variable is in another form or unit, going by all the batch's entities."""
        if "end" not in events.rows:  # unlike a file, a batch may have only open intervals
            events = replace(events, rows=events.rows.with_columns(end=pl.lit(None, pl.Int64)))
        try:
            with holding_notes():  # a batch is expected to lack much
                check_readings(self.file, events, read_records(events, self.file.channels))
        except ModelError as error:
            return error
        return None

    def misspellings(self, variables: list[str]) -> dict[str, str]:
        """Variables that training never had, each with the model's that it resembles."""
        used = {stem(name): name for name in self.used}
        return {
            name: used[close[0]]
            for name in variables
            if name not in self.trained
            and (close := get_close_matches(stem(name), used, 1, _ALIKE))
        }
