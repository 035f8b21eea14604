"""A model and its figures in plain words."""

from collections.abc import Iterator
from math import log

import numpy as np
import polars as pl

from forewarn.base.clock import in_ticks
from forewarn.base.errors import counted, some_of
from forewarn.risk.labels.grammar import rule_words
from forewarn.risk.stored import Alarm, ModelFile
from forewarn.risk.stored_chart import Constraints, Validation
from forewarn.states.tracks import State

_STRONG = log(3)  # a weight that triples the odds
_EXTRAS = {"clock": "the clock (time since entry)", "habits": "ordering habits"}
_INCOMPLETE = (
    "A row with no reading scores 0. That, or an old reading, marks the total as doubtful."
)
_SHARES = ("prevalence", "mean risk", "outcomes caught", "alarms that were right")


def share(value: float) -> str:
    """A percentage that is never rounded to certainty.

    >>> share(0.256), share(0.0123), share(0.00042), share(0.998), share(1e-9), share(1)
    ('26%', '1.2%', '0.042%', '>99%', '<0.001%', '100%')
    """
    if 0.995 <= value < 1:
        return ">99%"
    if 0 < value < 1e-5:
        return "<0.001%"
    return f"{100 * value:.0f}%" if value >= 0.0995 else f"{100 * value:.2g}%"


def headline(file: ModelFile) -> str:
    """What is predicted, and how far ahead. A class such as 1 or yes names nothing."""
    task, outcome = file.task, "the outcome"
    if not file.gives_risks:
        return short_name(file)
    if file.name:
        outcome = file.name
    elif task and task.rule:
        outcome = f"'{rule_words(task.rule, file.time)}'"
    elif not task and file.positive.lower() not in ("1", "true", "yes"):
        outcome = f"the outcome '{file.positive}'"
    ahead = f" in the next {file.time.words(in_ticks(task.horizon))}" if task else ""
    return f"Risk of {outcome}{ahead}" + f", by {short_name(file)}" * bool(file.written)


def short_name(file: ModelFile) -> str:
    """A written chart that lacks rows must not pass for the whole."""
    if file.written is None:
        return "the model"
    left_out = file.written.left_out
    return file.written.name + f" without {', '.join(left_out)}" * bool(left_out)


def facts(file: ModelFile) -> list[tuple[str, str]]:
    """What a reader must know beside the rows, each with its heading."""
    if not file.gives_risks:
        points = "These points were written, not learned, so they give no risk until recalibrated."
        return [
            *([("Alarm", f"{_level_words(file.alarm, file)}.")] if file.alarm else []),
            ("Risk", points),
            ("Missing", _INCOMPLETE),
        ]
    latest = _cohort_words(sum(file.classes.values()), file.entities, file.prevalence)
    training = _first_fit_words(file) if file.revisions else f"{latest}."
    if file.patterns and file.lookback is not None:
        training += f" Readings older than {file.time.words(in_ticks(file.lookback))} are not seen."
    found = [
        ("Alarm", file.alarm and _alarm_words(file.alarm, file)),
        ("Cohort", file.where and f"Only for use where '{rule_words(file.where, file.time)}'."),
        ("Training", training),
        ("AUROC", file.validation and _price_words(file.validation, len(file.rows))),
        ("Left out", file.validation and _left_out_words(file.validation)),
        ("Held out", file.hold_out and _held_out_words(file.hold_out)),
        ("Missing", file.written and _INCOMPLETE),
        ("Constraints", _constraint_words(file.constraints)),
    ]
    for revision in file.revisions:
        heading, refitted = ("Revised", "Points")
        if revision.command == "recalibrate":
            heading, refitted = ("Recalibrated", "Risks")
        cohort = counted(revision.entities, "entity", "entities")
        if revision is file.revisions[-1]:
            cohort = latest
        words = f"{refitted} and alarm fitted again on {cohort}"
        found.append((heading, "; ".join([words, *revision.changes]) + "."))
    return [(heading, words) for heading, words in found if words]


def _cohort_words(instances: int, entities: int, prevalence: float) -> str:
    return (
        f"{counted(instances, 'instance')} of {counted(entities, 'entity', 'entities')}; "
        f"{share(prevalence)} were positive"
    )


def _first_fit_words(file: ModelFile) -> str:
    """Of a model that was fitted again, perhaps for another outcome or horizon."""
    if file.written:
        return "The points were written, not learned."
    if not (flow := file.flows.get("training")):
        return "The rows come from an earlier fit."
    instances, positives = flow[-2].instances or 1, flow[-1].instances or 0
    cohort = _cohort_words(instances, flow[-2].entities, positives / instances)
    return f"The rows come from an earlier fit, on {cohort} by that fit's labels."


def latest_fit(file: ModelFile) -> str:
    """What the data that last set the risks and the alarm was used for."""
    if not file.revisions:
        return "training"
    return "revision" if file.revisions[-1].command == "revise" else "recalibration"


def _held_out_words(text: str) -> str:
    if text.endswith("%"):
        return f"A random {text} of entities."
    return f"Entities with {text}." if "=" in text else f"Everything from {text} on."


def _level_words(alarm: Alarm, file: ModelFile) -> str:
    words = f"At a risk of {share(alarm.threshold)} or more"
    if (total := file.alarm_points) is not None:
        words = f"At a total of {total} or more"
    if alarm.silence:
        words += f", then silent for {file.time.words(in_ticks(alarm.silence))}"
    return words


def _alarm_words(alarm: Alarm, file: ModelFile) -> str:
    words = _level_words(alarm, file)
    if rate := alarm.budget.get("rate"):
        words += f". Budget: at most {rate:g} per {alarm.per}"
    if sensitivity := alarm.budget.get("sensitivity"):
        words += f". Budget: catch {share(sensitivity)} of outcomes"
    where = "training entities held out in turn"
    if not alarm.held_out:
        where = f"the entities used for {latest_fit(file)}, not held out, so new ones may differ"
    return (
        f"{words}. On {where}: {alarm.rate:.2g} alarms per {alarm.per}, "
        f"{share(alarm.sensitivity)} of outcomes caught."
    )


def _price_words(validation: Validation, rows: int) -> str:
    """The price of readability."""
    sizes = {size.rows: size.auroc for size in validation.sizes} | {rows: validation.auroc}
    charts = ", ".join(
        f"{counted(size, 'row')}{' (this chart)' * (size == rows)} {auroc:.3f}"
        for size, auroc in sorted(sizes.items())
    )
    return f"{charts}, boosted trees {validation.trees:.3f}; on training entities held out in turn."


def _left_out_words(validation: Validation) -> str:
    gains = [f"{_EXTRAS[extra]} {gain:+.3f}" for extra, gain in validation.would_add.items()]
    return f"What including them would add to the trees' AUROC: {', '.join(gains)}." * bool(gains)


def _constraint_words(constraints: Constraints) -> str:
    named = {
        "Points never fall with": constraints.rising,
        "Points never rise with": constraints.falling,
        "Required:": constraints.require,
        "Allowed:": [_EXTRAS[extra] for extra in constraints.include],
    }
    sentences = [f"{lead} {', '.join(names)}." for lead, names in named.items() if names]
    return " ".join(sentences + ["Not measured scores 0."] * constraints.unmeasured_as_normal)


def cautions(file: ModelFile) -> Iterator[str]:
    """A code with no time is seen from entry, though it is often written at discharge."""
    untimed = {
        state.track.signal.channel.variable: None
        for stored, pattern in zip(file.patterns, file.definitions, strict=True)
        for state in pattern.states
        if not file.written
        and abs(stored.weight) >= _STRONG
        and state.track.signal.channel.fixed
        and _is_code(state)
    }
    for variable in untimed:
        yield (
            f"A strong row rests on {variable}, which has no time and so counts as known from "
            "entry. If it is recorded later, as discharge codes are, the model has seen the "
            "future: give it a time, or leave it out."
        )


def _is_code(state: State) -> bool:
    """Text, a number that is taken as a category, or a flag of 0 and 1."""
    track = state.track
    is_category = len(set(track.states)) < len(track.states)  # off, on, off
    return track.signal.channel.kind != "number" or is_category or track.cuts == (1,)


def flag_warnings(file: ModelFile, stale: np.ndarray, doubtful: np.ndarray) -> list[str]:
    if not file.patterns:
        return [
            "The model is empty: it reads no data, and gives everyone the same risk. That is no "
            "reassurance, so every risk counts as stale."
        ]
    scores = f"totals of {short_name(file)}" if file.written else "risks"
    timed = [channel for channel in file.channels if not channel.fixed]
    variables = some_of(sorted({channel.variable for channel in timed or file.channels}), 4)
    unseen = f"no fresh reading ({variables or 'none is used'}), so a low one is no reassurance"
    doubt = "missing or old readings" if file.written else "an odd value, unit or date"
    return [
        f"{marked.sum():,} of {len(marked):,} {scores} are {flag}: they rest on {basis}."
        for marked, flag, basis in [
            (stale, "stale", unseen),
            (doubtful, "doubtful", doubt),
        ]
        if marked.any()
    ]


def metric_words(metrics: pl.DataFrame) -> dict[str, dict[str, tuple[str, str]]]:
    """By group and metric: the value and its interval, as they should be read."""
    words: dict[str, dict[str, tuple[str, str]]] = {}
    for group, metric, *numbers in metrics.iter_rows():
        value, low, high = (_figure(metric, number) for number in numbers)
        # Resamples that all agree come from too few entities, and do not show certainty.
        interval = f"{low} to {high}" if numbers[1] != numbers[2] else ""
        words.setdefault(group, {})[metric] = value or "none", interval
    return words


def _figure(metric: str, number: float | None) -> str:
    if number is None:
        return ""
    if metric in _SHARES:
        return "-" * (number < 0) + share(abs(number))
    if metric.startswith("AU"):
        return f"{number:.3f}"
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
