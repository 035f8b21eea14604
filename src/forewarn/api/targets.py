"""What is to be predicted: from the caller's words and files to tables and ticks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from forewarn.api.inputs import positive_duration, read_beside
from forewarn.base.clock import Duration, in_ticks, in_units
from forewarn.base.errors import DataError, OptionError, some_of
from forewarn.base.progress import log
from forewarn.events import Events, ReadOptions, Source
from forewarn.risk.labels.outcomes import RULE_EXAMPLES, parse_rule, with_full_name
from forewarn.risk.stored import OutcomeRule, Task
from forewarn.states.scales import rounded


class Target(NamedTuple):
    """What the caller said is to be predicted."""

    labels: Source | None = None
    outcomes: Source | None = None
    horizon: Duration | None = None
    every: Duration | None = None
    positive: str | None = None  # the class of the labels whose risk is wanted


class Labelling(NamedTuple):
    """Where labels come from: a target that has been read and checked."""

    table: pl.DataFrame | None  # the labels, or with a task the outcomes, unless it has a rule
    classes: list[str]  # the negative, then the positive
    task: Task | None = None


def read_labelling(
    target: Target,
    events: Events,
    reading: ReadOptions,
    *,
    like: Task | None = None,
    columns: tuple[str, ...] = (),
) -> Labelling:
    """`like` fills in what the target leaves out, so that a model is judged on its own task."""
    if target.labels is not None and target.outcomes is not None:
        raise OptionError("Give `labels=` or `outcomes=`, not both.")
    if target.labels is None:
        return _from_outcomes(target, events, reading, like)
    if target.horizon is not None or target.every is not None:
        raise OptionError(
            "`horizon=` and `every=` go with `outcomes=`. Labels bring their own times."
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
    return Labelling(table, [classes[1 - positive], classes[positive]])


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
    durations = {}
    for name in ("horizon", "every"):
        if (written := getattr(target, name)) is not None:
            durations[name] = positive_duration(written, events, f"`{name}=`")
        elif like:
            durations[name] = in_ticks(getattr(like, name))
    if "horizon" not in durations:
        raise OptionError("`outcomes=` needs `horizon=`: how far ahead to warn, such as 6h.")
    horizon = durations["horizon"]
    every = durations.get("every") or rounded(horizon / 6, events.clock)
    table = None
    if rule is None:
        assert target.outcomes is not None
        table = read_beside(target.outcomes, events, "outcomes", reading)
    else:
        rule = with_full_name(rule, events)
    return Labelling(
        table, ["0", "1"], Task(horizon=in_units(horizon), every=in_units(every), rule=rule)
    )


def _rule(outcomes: Source | None, events: Events, like: Task | None) -> OutcomeRule | None:
    if outcomes is None:
        if like and like.rule:
            return like.rule
        needed = "`outcomes=`" if like else "`outcomes=` with `horizon=`"
        raise OptionError(f"Say what to predict: give `labels=`, or {needed}.")
    if not isinstance(outcomes, str) or Path(outcomes).exists():
        return None
    rule = parse_rule(outcomes, events.clock)
    if rule is None and " " in outcomes and "." not in outcomes.rsplit(" ", 1)[1]:
        raise OptionError(
            f"`outcomes=`: {outcomes!r} is neither a file nor a rule such as {RULE_EXAMPLES}."
        )
    return rule
