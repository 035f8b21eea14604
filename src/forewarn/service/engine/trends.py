"""The recent course of each risk on the ward board."""

from typing import NamedTuple

import numpy as np

from forewarn.base.clock import Clock
from forewarn.service import store
from forewarn.service.engine.scoring import Deployment, instances_at

TREND_STEPS, _TREND_SPAN = 24, 4  # the span is in multiples of `fresh_for`
_MAX_TRENDS = 10_000  # held in memory


class Trend(NamedTuple):
    """How an entity came to its present risk."""

    levels: np.ndarray  # (steps,) risks or else totals, evenly spaced, from the entity's first row
    reason: str  # the pattern that adds most


def span(model: Deployment) -> int:
    return _TREND_SPAN * model.fresh_for


def of_entities(
    model: Deployment, db: store.Connection, entities: list[store.Row], clock: Clock
) -> dict[int, Trend]:
    """For rows of the board that have a risk. They are kept until an entity changes."""
    keys = [(row["id"], row["events"], row["risk_at"], row["admitted"]) for row in entities]
    known = model.trends = {} if len(model.trends) > _MAX_TRENDS else model.trends
    missing = {key: row for key, row in zip(keys, entities, strict=True) if key not in known}
    if missing:
        made = _make_trends(model, db, list(missing.values()), clock)
        known.update(zip(missing, made, strict=True))
    return {key[0]: known[key] for key in keys}


def _make_trends(
    model: Deployment, db: store.Connection, entities: list[store.Row], clock: Clock
) -> list[Trend]:
    ago = np.linspace(span(model), 0, TREND_STEPS).astype(np.int64)
    windows, times, texts = [], [], dict[str, int]()
    for entity in entities:
        steps = entity["risk_at"] - ago
        first = steps[-1] if entity["first"] is None else min(entity["first"], steps[-1])
        times.append(steps[steps >= first].tolist())
        since = model.reader.since(times[-1][0])
        windows.append(model.reader.load(db, entity["id"], since, entity["risk_at"], texts))
    entries = [model.entries(db, entity) for entity in entities]
    records = model.records(model.reader.events(windows, texts, clock), entries)
    holds = model.scorecard.matcher(records).holds_in_chunk(instances_at(times))
    stops, trends = np.cumsum(list(map(len, times))), []
    for stop, totals in zip(
        stops, np.split(model.scorecard.totals_given(holds), stops), strict=False
    ):
        adding = model.scorecard.weights * holds[:, stop - 1]
        reason = model.file.patterns[adding.argmax()].text if (adding > 0).any() else ""
        levels = model.scorecard.risks_of(totals) if model.file.gives_risks else totals
        trends.append(Trend(levels, reason))
    return trends
