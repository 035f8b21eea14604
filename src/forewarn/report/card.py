"""The words of a model card, keyed to the items of TRIPOD+AI (BMJ 2024; 385: e078378)."""

from typing import NamedTuple

import polars as pl

from forewarn.base.clock import in_ticks
from forewarn.report.evaluation import Evaluation
from forewarn.risk import summary
from forewarn.risk.evaluation.metrics import RESAMPLES
from forewarn.risk.labels.flow import flow_table
from forewarn.risk.labels.grammar import rule_words
from forewarn.risk.labels.schedule import VISIT
from forewarn.risk.provenance import versions
from forewarn.risk.stored import ModelFile, Task


class Topic(NamedTuple):
    numbers: str  # in the checklist
    topic: str
    words: str


_CENSORING = (
    " Censored instances are left out, and the rest are weighted by the inverse of their chance "
    "of being followed up."
)
_FOR_AUTHORS = [
    Topic("1, 2", "Title, abstract", "The population and outcome, and a structured summary."),
    Topic("3, 4", "Background", "Why it is needed, who uses it for what, and known inequalities."),
    Topic("5a, 6", "Data, setting", "Sources, centres, who was eligible, and treatments given."),
    Topic("5b", "Dates", "When accrual began and ended, and when follow-up did."),
    Topic("7", "Preparation", "What was done to the data before forewarn read it."),
    Topic("8", "Outcome", "Why this one, who assessed it and how, and whether blind."),
    Topic("9", "Predictors", "Why these were offered, and how and by whom they were measured."),
    Topic("10", "Sample size", "Why there were enough entities and outcomes."),
    Topic("11", "Missing data", "Why values are missing, and why any data was left out."),
    Topic("14", "Fairness", "What was done about differences between groups, and why."),
    Topic("15", "Alarm", "Why its load suits the ward, and what staff do when it sounds."),
    Topic("16", "Differences", "How the setting, eligibility and outcome differ from training."),
    Topic("17, 19", "Ethics", "Approval, consent, and any involvement of patients and the public."),
    Topic(
        "18, 22", "Open science", "Funding, conflicts, protocol, registration, data, code, reuse."
    ),
    Topic("20b", "Participants", "Demographics and treatments beyond the model's variables."),
    Topic("25, 26", "Discussion", "What the results mean, and the study's limitations."),
    Topic("27", "Use in care", "Handling poor inputs, the expertise needed, and next steps."),
]


def still_to_write(file: ModelFile, evaluation: Evaluation) -> list[Topic]:
    """What software cannot know, and what this evaluation was not asked for."""
    lacking = [
        (
            evaluation.metrics["group"].n_unique() == 1,
            Topic("23", "Subgroups", "None was asked for. Evaluate by sex, age, site and others."),
        ),
        (
            evaluation.comparison.is_empty(),
            Topic("12e", "Comparators", "None was given. Evaluate against current practice."),
        ),
        (
            bool(evaluation.trained_on),
            Topic("12a", "Test data", "These entities overlap with training. Test on others."),
        ),
        (
            not file.gives_risks,
            Topic("23a", "Calibration", "A written chart has none until it is recalibrated."),
        ),
    ]
    return [item for applies, item in lacking if applies] + _FOR_AUTHORS


def methods(file: ModelFile, evaluation: Evaluation) -> list[Topic]:
    test, fitted = evaluation.test_set, file.gives_risks
    outcome, latest = _outcome_words(file, test.task), summary.latest_fit(file)
    if fitted and (file.task, bool(file.task)) != (test.task, bool(test.task)):
        outcome += f" In {latest}: {_outcome_words(file, file.task)}"
    dates = [
        f"{side} instances run from {span[0]} to {span[1]}."
        for side, span in [(latest.capitalize(), file.dates), ("Test", test.dates)]
        if span
    ]
    software = f"Evaluated with {_software(versions(), test.seed)}"
    if file.versions:
        software = f"Fitted with {_software(file.versions, file.seed)} {software}"
    elif fitted:
        software += " The model's file does not say what it was fitted with."
    training = [
        words
        for heading, words in summary.facts(file)
        if heading in ("Training", "Revised", "Recalibrated")
    ]
    items = [
        Topic("8a", "Outcome", outcome),
        Topic("5b", "Dates", " ".join(dates)),
        Topic("21", "Training", " ".join(training)),
        Topic("12a", "Validation", _validation_words(file, evaluation)),
        Topic("12b, 12c", "Model", _model_words(file)),
        Topic("11", "Missing data", _missing_words(file)),
        Topic("12g, 22", "Calculation", _formula(file)),
        Topic(
            "12e", "Intervals",
            f"Each holds 95% of {RESAMPLES} resamples of whole entities, with the model fixed. "
            "All scores share the resamples, so differences are paired.",
        ),
        Topic("18f", "Software", software),
    ]  # fmt: skip
    return [item for item in items if item.words]


def flows(file: ModelFile, evaluation: Evaluation) -> dict[str, pl.DataFrame]:
    """By what the data was for. A revision on the training data is not listed again."""
    fitted = {
        str(purpose): flow_table(steps)
        for purpose, steps in file.flows.items()
        if purpose == "training" or steps != file.flows.get("training")
    }
    return fitted | {"test": evaluation.flow}


def _outcome_words(file: ModelFile, task: Task | None) -> str:
    if task is None:
        return "The labels were supplied, so the authors must define them."
    horizon = file.time.words(in_ticks(task.horizon))
    every = (
        "at every visit"
        if task.every == VISIT
        else f"every {file.time.words(in_ticks(task.every))}"
    )
    what = f"'{rule_words(task.rule, file.time)}'" if task.rule else "An outcome from a table"
    return f"{what} in the next {horizon}, predicted {every}.{_CENSORING * task.censored}"


def _validation_words(file: ModelFile, evaluation: Evaluation) -> str:
    held = evaluation.test_set.hold_out
    words = "On all the entities given."
    if held and "=" in held:
        words = f"By site, on the entities with {held}."
    elif held and held.endswith("%"):
        words = f"Internal, on a random {held} of entities."
    elif held:
        words = f"In time, on the entities whose first instance is at or after {held}."
    if not file.gives_risks:
        return words
    if evaluation.trained_on:
        return f"{words} Some were also in training, so performance is apparent, not validated."
    if held and held == file.hold_out:
        return f"{words} They were held out of training, and no entity is on both sides."
    return f"{words} None matches the fingerprint of a training entity."


def _model_words(file: ModelFile) -> str:
    if file.written:
        words = "A chart whose rows and points were written by people."
    elif file.point:
        words = (
            "A points chart: an additive logistic model over bands of summaries and temporal "
            "patterns, learned by boosting and rounded to whole points."
        )
    else:
        words = "Penalised logistic regression on mined temporal patterns."
    if file.revisions:
        words += " It was updated, as listed beneath the chart (items 12f and 24)."
    return words


def _missing_words(file: ModelFile) -> str:
    words = "Nothing is imputed, and no instance is dropped for a missing value."
    if file.written or file.constraints.unmeasured_as_normal:
        return f"{words} A row with no reading scores 0."
    if file.point:
        return f"{words} A row with no reading takes the points of its 'not measured' cell."
    return f"{words} A pattern on a variable with no reading does not hold."


def _formula(file: ModelFile) -> str:
    known = "from what was known at the time."
    if not file.gives_risks:
        return f"The total of the chart's points, {known}"
    total = f"{file.point:.5g} times the total" if file.point else "the weights that apply"
    return f"The log-odds is {file.intercept:.5g} plus {total}, {known}"


def _software(used: dict[str, str], seed: int | None) -> str:
    return ", ".join(f"{name} {version}" for name, version in used.items()) + f"; seed {seed}."
