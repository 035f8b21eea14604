"""The default model's stages, in order."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from forewarn.base.errors import ForewarnError
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import log
from forewarn.patterns.matcher import Matcher
from forewarn.patterns.pattern import Pattern
from forewarn.risk.cohort import Cohort
from forewarn.risk.default.blends import Stock, blend
from forewarn.risk.default.chance import beats_chance
from forewarn.risk.default.orders import ordered_patterns
from forewarn.risk.default.sizing import Trial, choose, finished, sizes_up_to
from forewarn.risk.default.student import Rule, Student
from forewarn.risk.default.table import Table
from forewarn.risk.default.teacher import Schooling, Teacher, teach
from forewarn.risk.scorecard import Learned, Scorecard, expit
from forewarn.states.bands import Ranges
from forewarn.states.scales import windows_for
from forewarn.states.thresholds import Thresholds
from forewarn.states.vocabulary import Column, Scope, common_channels, levels_of

MAX_PATTERNS, MOST_PATTERNS = 100, 500
MOST_INSTANCES = 60_000
_FOLDS = 5
_BLENDS, _ROUNDS = 24_000, 16
_TRIAL_BLENDS, _TRIAL_ROUNDS = 8_000, 6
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


@dataclass(frozen=True)
class Vocabulary:
    """The meaning of the table's columns: summaries, and then whole patterns of order."""

    columns: list[Column]
    ordered: list[Pattern]
    thresholds: Thresholds

    def pattern(self, rule: Rule) -> Pattern:
        if rule[0].column >= len(self.columns):
            return self.ordered[rule[0].column - len(self.columns)]
        states = [
            self.columns[own.column].state(
                own.low if own.above else own.high + 1, own.above, self.thresholds
            )
            for own in rule
        ]
        # Points at one moment all co-occur, in the order of their tracks' names.
        states.sort(key=lambda state: state.track.name)
        return Pattern(tuple(states), tuple(range(len(states) - 1, 0, -1)), 0)

    def variables(self) -> np.ndarray:
        """A number for each column. Columns that share one come from the same source in a blend."""
        tied = {state.track.signal.channel.variable for own in self.ordered for state in own.states}
        names = [column.signal.channel.variable for column in self.columns]
        names = [min(tied) if name in tied else name for name in names] + [
            min(tied, default="")
        ] * len(self.ordered)
        return np.unique(names, return_inverse=True)[1]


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
    top = np.array([max(len(column.cuts), 1) + 1 for column in columns])
    table = Table(levels, top, np.array([column.both_sides for column in columns]))
    # An entity's positive instances are one piece of evidence between them.
    penalty = 5.0 * sample.labels.sum() / sample.cases.sum()
    vocabulary, table, odds = _scout(sample, columns, table, scope, penalty, rng)

    fold_of = np.zeros(cohort.instances.entity.max() + 1, np.int64)
    fold_of[cohort.instances.entity] = cohort.folds(_FOLDS, rng)
    folds, labels = fold_of[sample.instances.entity], sample.labels
    rate = 0.025 if len(sample) < 20_000 else 0.05
    teacher = teach(table, labels, folds, Schooling(rate, 1000, penalty, odds), rng, "Teaching")
    if not beats_chance(sample, teacher.held_out, rng):
        return empty

    risks = expit(teacher.held_out)
    stock = Stock(
        table,
        vocabulary.variables(),
        sample.groups,
        teacher.importance(len(table.top)),
        (risks * (1 - risks)) ** 0.75,
    )
    lesson = Lesson(stock, teacher, folds, len(columns))
    tasks = list(enumerate(rng.integers(2**32, size=_FOLDS + 1).tolist()))
    # The final student is the longest task, so it starts first, at full size.
    learn = partial(_learn, lesson, sizes_up_to(settings.max_patterns))
    final, *trials = parallel_map(learn, tasks[::-1], "Choosing patterns")
    size, finish = choose(trials, table, labels, penalty / 5)

    def scorecard(trial: Trial) -> Scorecard:
        fit, rows = trial.fits[size], ~trial.held
        weights, intercept = finished(fit, finish, table, labels, rows, stands_for[rows])
        return Scorecard(list(map(vocabulary.pattern, fit.rules)), weights, intercept, windows[-1])

    held_out = np.full(len(cohort), np.nan)
    for fold, trial in enumerate(trials[::-1]):
        if np.count_nonzero(~np.isnan(held_out)) < _MOST_HELD_OUT:
            rows = fold_of[cohort.instances.entity] == fold
            held_out[rows] = scorecard(trial).risks(cohort.records, cohort.instances.take(rows))
    rows = np.flatnonzero(~np.isnan(held_out))
    return Learned(scorecard(final), rows, held_out[rows])


def _scout(
    sample: Cohort,
    columns: list[Column],
    table: Table,
    scope: Scope,
    penalty: float,
    rng: np.random.Generator,
) -> tuple[Vocabulary, Table, np.ndarray]:
    """A quick first model shows where to look for patterns of order, which then join the table.

    Also returns how often the teacher should try each column.
    """
    halves, thresholds = sample.folds(2, rng), Thresholds(scope.clock)
    variables = np.unique(
        [column.signal.channel.variable for column in columns], return_inverse=True
    )[1]
    # A variable with one column, such as age, would otherwise drown among those with dozens.
    odds = np.bincount(variables)[variables] ** -0.67
    odds *= [
        3 if own.signal.transform == "latest" and not own.signal.channel.fixed else 1
        for own in columns
    ]
    scout = teach(table, sample.labels, halves, Schooling(0.1, 200, penalty, odds), rng, "Scouting")
    promise: dict[str, float] = {}
    for column, gain in zip(columns, scout.importance(len(columns)), strict=True):
        variable = column.signal.channel.variable
        promise[variable] = promise.get(variable, 0) + gain
    channels = sorted(sample.records.channels, key=lambda own: -promise.get(own.variable, 0))
    ordered = ordered_patterns(sample, halves, scout.held_out, channels, scope, thresholds, rng)
    if ordered:
        holds = Matcher(sample.records, ordered, scope.windows[-1]).holds(sample.instances)
        table = Table(
            np.vstack([table.levels, 2 * holds.view(np.uint8)]),
            np.append(table.top, [2] * len(ordered)),
            np.append(table.both_sides, [False] * len(ordered)),
        )
        odds = np.append(odds, [odds.max() / np.sqrt(len(ordered))] * len(ordered))
    return Vocabulary(columns, ordered, thresholds), table, odds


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
    blends = blend(lesson.stock, np.flatnonzero(~held), _BLENDS if final else _TRIAL_BLENDS, rng)
    teachers = range(_FOLDS) if final else [fold]
    target = np.mean([lesson.teacher.log_odds(blends.levels, own) for own in teachers], axis=0)
    student = Student(blends, target, lesson.summaries, rng)
    fit = student.learn(sizes[0], _ROUNDS if final else _TRIAL_ROUNDS)
    return Trial(held, dict(zip(sizes, student.shortened(fit, sizes), strict=True)))
