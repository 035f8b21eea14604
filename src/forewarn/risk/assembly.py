"""From what was learned to the file that holds it."""

from functools import partial
from typing import Any

import numpy as np

from forewarn.base.bits import packed
from forewarn.base.clock import FOREVER, in_units
from forewarn.base.parallel import parallel_map, side_by_side
from forewarn.events import Events
from forewarn.patterns.score import bayesian_score
from forewarn.patterns.stored import pattern_fields, tracks_used
from forewarn.patterns.words import distinct_words
from forewarn.risk.cautions import gaps_before, reading_ages
from forewarn.risk.compatibility import unit_variants
from forewarn.risk.evaluation.overlap import merged_fingerprints, stored_fingerprints
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.plausibility import usual_ranges, usual_states
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored import ModelFile
from forewarn.states.instances import Instances
from forewarn.states.scales import rounded, usual_history
from forewarn.states.tracks import ENTRY, Channel


def model_file(
    scorecard: Scorecard,
    cohort: Cohort,
    classes: list[str],
    events: Events,
    original: ModelFile | None,
    **further: Any,
) -> ModelFile:
    """Patterns go in order of their effect: the weight times the spread of where they hold."""
    sizes = np.bincount(cohort.labels)
    counts, by_entity = _counts(scorecard, cohort)
    support = counts.sum(axis=1) / len(cohort)
    order = np.argsort(-np.abs(scorecard.weights) * np.sqrt(support * (1 - support)), kind="stable")
    patterns = [scorecard.patterns[number] for number in order]
    texts = distinct_words(patterns, cohort.clock, scorecard.lookback)
    stored = [
        {
            "text": text,
            **pattern_fields(scorecard.patterns[number]),
            "counts": dict(zip(classes, counts[number].tolist(), strict=True)),
            "predicts": _predicts(
                by_entity[number], np.bincount(cohort.cases, minlength=2), classes
            ),
            "weight": scorecard.weights[number],
        }
        for number, text in zip(order, texts, strict=True)
    ]
    profile = training_profile(scorecard, cohort, events)
    return ModelFile.model_validate(
        {
            "format": ModelFile.FORMAT,
            "point": scorecard.point,
            "time": cohort.clock,
            "classes": dict(zip(classes, sizes.tolist(), strict=True)),
            "patterns": stored,
            "tracks": tracks_used(patterns),
            "positive": classes[1],
            "intercept": scorecard.intercept,
            "lookback": None if scorecard.lookback is None else in_units(scorecard.lookback),
            **(profile if original is None else _with_history(profile, original)),
            "reading": events.reading,
            **further,
        }
    )


def training_profile(scorecard: Scorecard, cohort: Cohort, events: Events) -> dict[str, Any]:
    """The fields of a model's file by which new data is compared with the training data."""
    records, instances = cohort.records, cohort.instances
    channels = {channel.whole for channel in scorecard.channels} - {ENTRY}
    entities = instances.entity[cohort.firsts]
    spans, first, last = side_by_side(
        partial(_usual_spans, cohort, channels),
        partial(stored_fingerprints, events, entities, "first"),
        partial(stored_fingerprints, events, entities, "last"),
    )
    return {
        **spans,
        "usual_ranges": usual_ranges(records, channels, instances),
        "usual_states": usual_states(records, channels, instances),
        "entities": len(entities),
        "fingerprints": first,
        "last_fingerprints": last,
        "unit_variants": unit_variants(
            {channel.variable for channel in scorecard.channels}, events.variables
        ),
    }


def _usual_spans(cohort: Cohort, channels: set[Channel]) -> dict[str, float]:
    records, instances, clock = cohort.records, cohort.instances, cohort.clock
    ages = reading_ages(records, channels, instances)
    usual_age = np.quantile(np.append(ages[ages < FOREVER], 0), 0.99)
    fresh_for = rounded(
        max(2 * usual_age, usual_history(records, instances) / 8), clock, upward=True
    )
    usual_gap = np.quantile(gaps_before(records, channels, instances, ages, fresh_for), 0.95)
    return {
        "fresh_for": in_units(fresh_for),
        "longest_gap": in_units(rounded(2 * max(usual_gap, fresh_for), clock, upward=True)),
    }


def _with_history(profile: dict[str, Any], original: ModelFile) -> dict[str, Any]:
    """A revised model has learned from the original's entities and readings too."""
    ranges = {usual.channel: usual for usual in original.usual_ranges}
    for new in profile["usual_ranges"]:
        old = ranges.get(new.channel, new)
        wider = {"low": min(old.low, new.low), "high": max(old.high, new.high)}
        routine = tuple(sorted({*old.routine, *new.routine}))
        ranges[new.channel] = new.model_copy(update=wider | {"routine": routine})
    fingerprints = {
        name: merged_fingerprints(getattr(original, name), profile[name])
        for name in ("fingerprints", "last_fingerprints")
    }
    return profile | fingerprints | {"usual_ranges": list(ranges.values())}


def _counts(scorecard: Scorecard, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """Two (patterns, 2) counts by class: of instances where each holds, and of entities.

    A case counts by its last positive instance, and any other entity by its middle one.
    """
    chosen = (cohort.firsts + np.append(cohort.firsts[1:], len(cohort))) // 2
    chosen[cohort.groups[cohort.labels]] = np.flatnonzero(cohort.labels)
    by_class = np.array([~cohort.labels, cohort.labels])
    subsets = np.vstack([by_class, by_class & np.isin(np.arange(len(cohort)), chosen)])
    matcher = scorecard.matcher(cohort.records)
    chunks = matcher.chunks(cohort.instances)
    stops = np.cumsum([len(chunk.now) for chunk in chunks])

    def count(task: tuple[Instances, np.ndarray]) -> np.ndarray:
        both = packed(matcher.holds_in_chunk(task[0]))[:, None] & packed(task[1])
        return np.bitwise_count(both.view(np.uint64)).sum(axis=2, dtype=int)

    tasks = list(zip(chunks, np.hsplit(subsets, stops[:-1]), strict=True))
    counts = np.sum(list(parallel_map(count, tasks, "Counting")), axis=0)
    return counts[:, :2], counts[:, 2:]


def _predicts(inside: np.ndarray, sizes: np.ndarray, classes: list[str]) -> dict[str, float]:
    """The Bayesian score of the class that is likelier where the pattern holds."""
    outside = sizes - inside
    label = int(inside[1] * outside[0] >= inside[0] * outside[1])
    counts = inside[label], inside[1 - label], outside[label], outside[1 - label]
    return {classes[label]: bayesian_score(*counts)}
