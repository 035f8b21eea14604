"""What a model is compared with: other models, written charts and tables of scores."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from forewarn.api.assessing import assess
from forewarn.api.digests import thinned
from forewarn.api.inputs import read_beside
from forewarn.api.model import Model, load
from forewarn.base.errors import DataError, counted
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions, Source
from forewarn.events.shards import Sharded
from forewarn.risk.evaluation.overlap import share_trained_on
from forewarn.risk.summary import flag_warnings, short_name
from forewarn.states.instances import entity_codes

Rival = Model | Source
Rivals = Rival | Sequence[Rival] | Mapping[str, Rival]


class Scores(NamedTuple):
    name: str
    values: np.ndarray  # (instances,) in the unit in which its users would set a threshold
    threshold: float | None


def scores_of(name: str, model: Model, totals: np.ndarray) -> Scores:
    file = model.file
    if file.point:
        return Scores(name, totals, file.alarm_points)
    threshold = file.alarm.threshold if file.alarm else None
    return Scores(name, model.scorecard.risks_of(totals), threshold)


class Judge(NamedTuple):
    """Scores rivals at the instances on which a model is being evaluated."""

    source: Source
    shards: Sharded  # as the model read them
    stays: Source | None
    reading: ReadOptions
    points: pl.DataFrame  # `entity` and `time`, in the order of the instances

    def scores(self, against: Rivals | None, taken: str) -> list[Scores]:
        """Each with a name that is not `taken`, nor another's."""
        found: dict[str, Scores] = {}
        for given, rival in _named(against):
            path = Path(rival) if isinstance(rival, str | os.PathLike) else None
            if path and path.suffix.lower() in (".json", ".toml"):
                rival = load(path)
            name = path.name.partition(".")[0] if path else "other"
            if isinstance(rival, Model) and rival.file.written:
                name = short_name(rival.file)
            name = given or name
            while name == taken or name in found:
                name += " again"
            if isinstance(rival, Model):
                found[name] = self._of_model(name, rival)
            else:
                found[name] = self._of_table(name, rival)
        return list(found.values())

    def _of_model(self, name: str, model: Model) -> Scores:
        # A fitted model remembers how to read its data, and a written chart does not.
        source = self.source if model.file.reading else cast(Source, self.shards)
        with model.opened(source, self.reading) as shards:
            model = model.on(shards.outline.clock)
            stays = model.scorer.read_stays(self.stays, shards.outline, self.reading)
            found = assess(model.scorer, shards, self.points, stays, in_full=False)
            for warning in flag_warnings(model.file, found.stale, found.doubtful):
                log.warning(warning if model.file.written else f"{name}: {warning}")
            if model.file.fingerprints:
                _caution_if_trained_on(name, model, thinned(shards), self.points)
        return scores_of(name, model, found.totals.astype(float))

    def _of_table(self, name: str, source: Source) -> Scores:
        """Each instance takes its entity's latest score, and ranks lowest until there is one."""
        table = read_beside(source, self.shards.outline, "points", self.reading, ("score",))
        known = table.drop_nulls("score").sort("time", "score")
        scores = self.points.select("entity", "time").join_asof(
            known, on="time", by="entity", check_sortedness=False
        )["score"]
        if scores.null_count() == len(scores):
            raise DataError(
                f"{name} has no score at or before any instance. Check its entities and times.",
                source=name,
            )
        if lacking := scores.null_count():
            log.warning(
                f"{name} has no score yet at {lacking:,} of {counted(len(scores), 'instance')}. "
                "They rank lowest, which counts against it."
            )
        values = scores.to_numpy()
        return Scores(name, np.nan_to_num(values, nan=np.nanmin(values) - 1), None)


def _named(against: Rivals | None) -> list[tuple[str | None, Rival]]:
    if isinstance(against, Mapping):
        return list(against.items())
    if isinstance(against, list | tuple):
        return [(None, rival) for rival in against]
    return [] if against is None else [(None, against)]


def _caution_if_trained_on(name: str, model: Model, events: Events, points: pl.DataFrame) -> None:
    entities = entity_codes(events, points["entity"].unique())
    if seen := share_trained_on(model.file, events, entities):
        log.warning(
            f"{name} was fitted on about {max(seen, 0.01):.0%} of these entities, "
            "so its figures flatter it."
        )
