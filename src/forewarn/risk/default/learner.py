"""The default model's stages, in order."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forewarn.base.errors import ForewarnError
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import log
from forewarn.risk.cohort import Cohort
from forewarn.risk.default.blends import Stock, blend
from forewarn.risk.default.chance import beats_chance
from forewarn.risk.default.pruning import MOST_PRUNED, pruned
from forewarn.risk.default.scouting import scout
from forewarn.risk.default.sizing import Evidence, Trial, choose, finished, sizes_up_to
from forewarn.risk.default.student import Student
from forewarn.risk.default.teacher import Schooling, Teacher, teach
from forewarn.risk.scorecard import Learned, Scorecard, expit
from forewarn.states.bands import Ranges
from forewarn.states.scales import windows_for
from forewarn.states.vocabulary import Scope, common_channels, levels_of

MAX_PATTERNS, MOST_PATTERNS = 100, 500
MOST_INSTANCES = 60_000
_FOLDS = 5
_BLENDS, _BLENDS_A_ROW, _ROUNDS = 24_000, 12, 16
_TRIAL_SHARE, _TRIAL_ROUNDS = 3, 6  # a fold's student has a third of the blends
_MOST_HELD_OUT = 200_000  # instances that the alarm is set on


@dataclass(frozen=True)
class Settings:
    max_patterns: int
    lookback: int | None
    ranges: Ranges
    seed: int

    def __post_init__(self) -> None:
        if self.max_patterns not in range(1, MOST_PATTERNS + 1):
            raise ForewarnError(
                f"--max-patterns must be from 1 to {MOST_PATTERNS}, not {self.max_patterns}."
            )


def fit_default(cohort: Cohort, settings: Settings) -> Learned:
    rng = np.random.default_rng(settings.seed)
    cohort = replace(cohort, records=common_channels(cohort.records, cohort.instances))
    windows = windows_for(cohort.records, cohort.instances, cohort.clock, settings.lookback)
    hint = "" if cohort.clock.seconds else "; --time-unit names the unit"
    words = ", ".join(map(cohort.clock.words, windows))
    log.info(f"Windows and gaps: {words} (--lookback sets the last{hint}).")
    scope = Scope(windows, settings.ranges, cohort.clock)
    sample, stands_for = cohort.sample(MOST_INSTANCES, rng)
    empty = Learned(
        Scorecard([], np.empty(0), cohort.log_odds, windows[-1]), np.empty(0, int), np.empty(0)
    )

    columns, levels = levels_of(sample.records, sample.instances, scope)
    if not columns:
        return empty
    # An entity's positive instances are one piece of evidence between them.
    penalty = 5.0 * sample.labels.sum() / sample.cases.sum()
    vocabulary, table, odds = scout(sample, columns, levels, scope, penalty, rng)

    fold_of = np.zeros(cohort.instances.entity.max() + 1, np.int64)
    fold_of[cohort.instances.entity] = cohort.folds(_FOLDS, rng)
    folds, labels = fold_of[sample.instances.entity], sample.labels
    rate = 0.025 if len(sample) < 20_000 else 0.05
    teacher = teach(table, labels, folds, Schooling(rate, 1000, penalty, odds), rng, "Teaching")
    if not beats_chance(sample, teacher.held_out, rng):
        return empty

    # Accuracy matters most where a risk is least certain, at the outcome's true prevalence.
    risks = expit(teacher.held_out + cohort.log_odds - sample.log_odds)
    pull = stands_for * np.sqrt(risks * (1 - risks))
    stock = Stock(table, vocabulary.variables(), sample.groups, teacher.importance(len(odds)), pull)
    lesson = Lesson(stock, teacher, folds, len(columns))
    tasks = list(enumerate(rng.integers(2**32, size=_FOLDS + 1).tolist()))
    # The final student is the longest task, so it starts first, at full size.
    learn = partial(_learn, lesson, sizes_up_to(settings.max_patterns))
    final, *trials = parallel_map(learn, tasks[::-1], "Choosing patterns")
    evidence = Evidence(table, labels, stands_for, sample.firsts)
    size, finish = choose(trials, evidence, penalty / 5)

    if size <= MOST_PRUNED:
        finish = finish._replace(penalty=finish.penalty or penalty)
        final.fits[size] = pruned(final.fits[size], finish, evidence)

    def scorecard(trial: Trial) -> Scorecard:
        fit = trial.fits[size]
        weights, intercept = finished(fit, finish, evidence, ~trial.held)
        return Scorecard(list(map(vocabulary.pattern, fit.rules)), weights, intercept, windows[-1])

    held_out = np.full(len(cohort), np.nan)
    for fold, trial in enumerate(trials[::-1]):
        if np.count_nonzero(~np.isnan(held_out)) < _MOST_HELD_OUT:
            rows = fold_of[cohort.instances.entity] == fold
            held_out[rows] = scorecard(trial).risks(cohort.records, cohort.instances.take(rows))
    rows = np.flatnonzero(~np.isnan(held_out))
    return Learned(scorecard(final), rows, held_out[rows])


@dataclass(frozen=True)
class Lesson:
    stock: Stock
    teacher: Teacher
    folds: np.ndarray
    summaries: int  # how many columns are not whole patterns


def _learn(lesson: Lesson, sizes: list[int], task: tuple[int, int]) -> Trial:
    """One fold's student, or past the last fold, the student of every teacher and all the rows."""
    fold, seed = task
    rng, held, final = np.random.default_rng(seed), lesson.folds == fold, fold == _FOLDS
    count = min(_BLENDS, _BLENDS_A_ROW * len(held)) // (1 if final else _TRIAL_SHARE)
    blends = blend(lesson.stock, np.flatnonzero(~held), count, rng)
    teachers = range(_FOLDS) if final else [fold]
    target = np.mean([lesson.teacher.log_odds(blends.levels, own) for own in teachers], axis=0)
    student = Student(blends, lesson.stock.table, target, lesson.summaries, rng)
    fit = student.learn(sizes[0], _ROUNDS if final else _TRIAL_ROUNDS)
    return Trial(held, dict(zip(sizes, student.shortened(fit, sizes), strict=True)))
