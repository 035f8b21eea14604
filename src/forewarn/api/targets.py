"""What is to be predicted: from the caller's words and files to tables and ticks."""

import os
import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forewarn.api.inputs import positive_duration, read_beside, step_of
from forewarn.base.clock import Duration, in_ticks, in_units
from forewarn.base.errors import DataError, OptionError, some_of
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions, Source
from forewarn.events.sources import has_section
from forewarn.risk.labels.grammar import for_events, parse_rule
from forewarn.risk.labels.schedule import VISIT
from forewarn.risk.stored import ModelFile, Rule, Task
from forewarn.states.scales import rounded

# An address, or a file's name. Either may well be misspelt, and is still no rule.
_PLACE = re.compile(r"\w[\w+]*://.*|[^<>=]*\.[a-z]\w*|[^<>=\s]*[/\\][^<>=\s\]]*", re.IGNORECASE)


class Target(NamedTuple):
    """What the caller said is to be predicted."""

    labels: Source | None = None
    outcomes: Source | None = None
    horizon: Duration | None = None
    every: Duration | None = None
    positive: str | None = None  # the class of the labels whose risk is wanted
    where: str | None = None
    censored: Source | None = None


class Labelling(NamedTuple):
    """Where labels come from: a target that has been read and checked."""

    table: pl.DataFrame | None  # the labels, or with a task the outcomes, unless it has a rule
    classes: list[str]  # the negative, then the positive
    task: Task | None = None
    where: Rule | None = None
    censored: pl.DataFrame | None = None

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule in (self.task and self.task.rule, self.where) if rule]


def tables_for(
    file: ModelFile, events: Source, reading: ReadOptions, **given: Source | None
) -> dict[str, Any]:
    """The `labels`, `outcomes`, `stays` and `censored` to judge or refit a model with.

    Each kind that the model was fitted with comes from the events' recipe, unless it is given.
    """
    task, labelled = file.task, given["labels"] is not None
    needed = {
        "labels": not task and given["outcomes"] is None,
        "outcomes": task and not task.rule and not labelled,
        "stays": file.stays,
        "censored": task and task.censored and not labelled,
    }
    for kind in (kind for kind in needed if needed[kind] and given[kind] is None):
        if has_section(events, kind, reading):
            given[kind] = events
        elif kind in ("stays", "censored") and task and not labelled:
            log.warning(f"The model was fitted with `{kind}=`. Without it, this is another task.")
    return given


def read_labelling(
    target: Target,
    events: Events,
    reading: ReadOptions,
    *,
    like: ModelFile | None = None,
    columns: tuple[str, ...] = (),
) -> Labelling:
    """`like` fills in what the target leaves out, so that a model is judged on its own task."""
    if target.labels is not None and target.outcomes is not None:
        raise OptionError("Give `labels=` or `outcomes=`, not both.")
    where = None
    if target.where:
        where = parse_rule(str(target.where), events, "`where=`")
    elif target.where is None and like and like.where:
        where = for_events(like.where, events, "The model's `where=`")
    if target.labels is None:
        return _from_outcomes(target, events, reading, like.task if like else None)._replace(
            where=where
        )
    if any(each is not None for each in (target.horizon, target.every, target.censored)):
        raise OptionError(
            "`horizon=`, `every=` and `censored=` go with `outcomes=`. Labels bring their times."
        )
    table = read_beside(target.labels, events, "labels", reading, columns)
    sizes = table["label"].value_counts().sort("label")
    classes = sizes["label"].to_list()
    if len(classes) == 1:
        raise DataError(
            f"The labels have one class only, {classes[0]!r}. Add instances of the other class.",
            source="labels",
            column="label",
        )
    if len(classes) > 2:
        raise DataError(
            f"The labels have {len(classes):,} classes ({some_of(classes)}), and a model takes "
            "two. Recode them as 0 and 1; mine takes any number.",
            source="labels",
            column="label",
        )
    positive = _positive_class(target.positive, classes, sizes["count"].to_numpy())
    return Labelling(table, [classes[1 - positive], classes[positive]], where=where)


def _positive_class(wanted: str | None, classes: list[str], sizes: np.ndarray) -> int:
    if wanted is not None and wanted not in classes:
        raise OptionError(
            f"The risk is of the class {wanted!r}, and the labels have {some_of(classes)}. "
            "Recode them, or give fit another `positive=`."
        )
    if wanted is not None or classes == ["0", "1"]:
        return classes.index(wanted or "1")
    rarer = int(sizes[1] <= sizes[0])
    log.warning(f"Giving the risk of {classes[rarer]!r}, the rarer class. `positive=` chooses.")
    return rarer


def _from_outcomes(
    target: Target, events: Events, reading: ReadOptions, like: Task | None
) -> Labelling:
    rule = _rule(target.outcomes, events, like)
    if target.horizon is not None:
        horizon = positive_duration(target.horizon, events, "`horizon=`")
    elif like:
        horizon = in_ticks(like.horizon)
    else:
        raise OptionError("`outcomes=` needs `horizon=`: how far ahead to warn, such as 6h.")
    every = like.every if like else in_units(rounded(horizon / 6, events.clock))
    if target.every is not None:
        step = step_of(target.every, events)
        every = VISIT if step == VISIT else in_units(step)
    table = censored = None
    if rule is None:
        assert target.outcomes is not None
        table = read_beside(target.outcomes, events, "outcomes", reading)
    if target.censored is not None:
        censored = read_beside(target.censored, events, "censored", reading)
    task = Task(horizon=in_units(horizon), every=every, rule=rule, censored=censored is not None)
    return Labelling(table, ["0", "1"], task, censored=censored)


def _rule(outcomes: Source | None, events: Events, like: Task | None) -> Rule | None:
    if outcomes is None:
        if like and like.rule:
            return for_events(like.rule, events, "The model's `outcomes=`")
        needed = "`outcomes=`" if like else "`outcomes=` with `horizon=`"
        raise OptionError(f"Say what to predict: give `labels=`, or {needed}.")
    if not isinstance(outcomes, str) or os.path.exists(outcomes) or _PLACE.fullmatch(outcomes):
        return None
    return parse_rule(outcomes, events, "`outcomes=`" + " names no file" * (" " not in outcomes))
