"""The stages that lead from a cohort to a chart, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from forewarn.base.errors import OptionError
from forewarn.base.parallel import side_by_side
from forewarn.patterns.pattern import Pattern
from forewarn.risk.chart.banding import Banded
from forewarn.risk.chart.candidates import (
    Candidate,
    Table,
    extra_of,
    is_measurement,
    obeys,
    scope_of,
    screened,
    table_at,
    variables_of,
)
from forewarn.risk.chart.evidence import beats_chance
from forewarn.risk.chart.imitation import Imitation
from forewarn.risk.chart.interactions import interactions
from forewarn.risk.chart.rows import Assembly
from forewarn.risk.chart.settings import EXTRAS, ChartSettings
from forewarn.risk.chart.sizing import SHOWN_SIZES, WeightedSample, fewest_rows
from forewarn.risk.chart.teaching import FOLDS, Teaching
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.learner import Learned
from forewarn.risk.scorecard import Scorecard
from forewarn.risk.stored_chart import Constraints, SizeTried, Validation
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Track
from forewarn.states.vocabulary import LEVEL_SUMMARIES, Column, Scope, summarise

MOST_INSTANCES = 36_000  # that the trees learn from
_MOST_CANDIDATES = 360  # that the trees found most useful
_MOST_HELD_OUT = 200_000  # instances that the alarm is set on


@dataclass(frozen=True)
class ChartLearner:
    settings: ChartSettings
    seed: int
    # For a revision: the rows to fit again. No other is added, unless a variable is required.
    kept: tuple[Candidate, ...] | None = None

    def learn(self, cohort: Cohort) -> Learned:
        rng, settings = np.random.default_rng(self.seed), self.settings
        cohort = replace(cohort, records=screened(cohort, settings))
        scope, thresholds = (
            scope_of(cohort, settings),
            Thresholds(cohort.clock, self._kept_tracks()),
        )
        lookback, (weighted, fold_of) = scope.windows[-1], _split(cohort)
        fields: dict[str, Any] = {"constraints": self._constraints()}
        empty = Learned(Scorecard([], np.empty(0), cohort.log_odds, lookback, 0.1), fields=fields)

        sample, folds = weighted.sample, fold_of[weighted.sample.instances.entity]
        table, left_out = self._allowed(sample, scope)
        teaching = Teaching.of(sample, folds, left_out["clock"], rng)
        if not len(table := self._candidates(table, teaching, scope, thresholds)):
            return empty
        trees = teaching.teach(table)
        table, forced = self._shortlist(table, trees.importance)
        may_add = self.kept is None and beats_chance(sample, trees.out_of_fold, rng)
        if not (may_add or forced):
            return empty

        imitation = Imitation(table, forced, trees, weighted, settings)
        trials = imitation.trials(settings.room if may_add else len(forced), may_add, folds)
        size = fewest_rows(trials, weighted, teaching.offset)
        chart = imitation.chart(size, weighted.slope(trials.scores[size]))
        if not chart.rows:
            return empty

        assembly = Assembly(table, weighted, thresholds, lookback)
        if self.kept is None:
            shares, rows, would_add = side_by_side(
                partial(imitation.frequencies, chart.rows, size),
                partial(assembly.rows, chart),
                partial(teaching.would_add, trees, left_out),
            )
            fields["rows"] = [
                row.model_copy(update=share) for row, share in zip(rows, shares, strict=True)
            ]
            shown = {n: trials.scores[n] for n in SHOWN_SIZES if n in trials.charts}
            fields["validation"] = Validation(
                auroc=weighted.auroc(trials.scores[size]),
                sizes=[SizeTried(rows=n, auroc=weighted.auroc(each)) for n, each in shown.items()],
                trees=weighted.auroc(trees.out_of_fold),
                would_add=would_add,
            )
        else:
            fields["rows"] = assembly.rows(chart)
        risks = _held_out_risks(assembly, trials.charts[size], cohort, fold_of)
        return Learned(assembly.scorecard(chart), *risks, fields)

    def _candidates(
        self, summaries: Table, teaching: Teaching, scope: Scope, thresholds: Thresholds
    ) -> Table:
        """A revision's rows, then the summaries, then any orders and pairs that are found."""
        sample, lookback = teaching.sample, scope.windows[-1]
        table = table_at(self.kept or (), sample, lookback) + summaries
        if self.settings.unmeasured_as_normal:
            table = table.unmeasured_as_normal()
        if self.kept is not None or not len(table):
            return table
        found = interactions(table, teaching, scope, thresholds)
        return table + table_at(
            [one for one in found if obeys(one, self.settings)], sample, lookback
        )

    def _allowed(self, sample: Cohort, scope: Scope) -> tuple[Table, dict[str, Table]]:
        """The summaries that the settings allow, and those that `include` would."""
        settings = self.settings
        columns: dict[str | None, list[tuple[Column, np.ndarray]]] = {
            extra: [] for extra in (None, *EXTRAS)
        }
        unmet = set(settings.require) - {
            name for one in self.kept or () for name in variables_of(one)
        }
        for candidate, levels in summarise(sample.records, sample.instances, scope):
            extra = extra_of(candidate)
            if extra and extra not in settings.include:
                columns[extra].append((candidate, levels))
            elif obeys(candidate, settings) and (
                self.kept is None or variables_of(candidate)[0] in unmet
            ):
                columns[None].append((candidate, levels))
        left_out = {extra: Table.of(columns[extra], len(sample)) for extra in EXTRAS}
        return Table.of(columns[None], len(sample)), left_out

    def _shortlist(self, table: Table, importance: np.ndarray) -> tuple[Table, list[np.ndarray]]:
        """The most useful candidates, and groups of them from each of which the chart needs one."""
        forced = [[place] for place in range(len(self.kept or ()))]
        covered = {name for one in self.kept or () for name in variables_of(one)}
        for variable in sorted(set(self.settings.require) - covered):
            group = [
                place
                for place, candidate in enumerate(table.candidates)
                if isinstance(candidate, Column)
                and variables_of(candidate) == [variable]
                and (candidate.signal.transform in LEVEL_SUMMARIES or not is_measurement(candidate))
            ]
            if not group:
                raise OptionError(f"`require=` names {variable!r}, which never varies.")
            forced.append(group)
        useful = np.argsort(-importance, kind="stable")[:_MOST_CANDIDATES]
        places = np.unique(np.concatenate([useful, *forced]))
        return table.take(places), [np.searchsorted(places, group) for group in forced]

    def _kept_tracks(self) -> list[Track]:
        patterns = [one for one in self.kept or () if isinstance(one, Pattern)]
        return [state.track for pattern in patterns for state in pattern.states]

    def _constraints(self) -> Constraints:
        settings = self.settings
        lists = {
            name: sorted(getattr(settings, name))
            for name in ("rising", "falling", "require", "include")
        }
        return Constraints(**lists, unmeasured_as_normal=settings.unmeasured_as_normal)


def _split(cohort: Cohort) -> tuple[WeightedSample, np.ndarray]:
    """The instances to learn from, and the fold of each entity's code."""
    # Every fit to a cohort holds out the same entities, so that their figures can be compared.
    rng, fold_of = np.random.default_rng(0), np.zeros(cohort.instances.entity.max() + 1, np.int64)
    weighted = WeightedSample(*cohort.sample(MOST_INSTANCES, rng))
    fold_of[cohort.instances.entity] = cohort.folds(FOLDS, rng)
    return weighted, fold_of


def _held_out_risks(
    assembly: Assembly, charts: Sequence[Banded], cohort: Cohort, fold_of: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Instances and their risks, for whole entities: an alarm's silence needs every instance."""
    risks, folds = np.empty(len(cohort)), fold_of[cohort.instances.entity]
    needed = min(1 + int(np.bincount(folds).cumsum().searchsorted(_MOST_HELD_OUT)), len(charts))

    def score(fold: int) -> None:
        held, scorecard = folds == fold, assembly.scorecard(charts[fold])
        risks[held] = scorecard.risks(cohort.records, cohort.instances.take(held))

    side_by_side(*(partial(score, fold) for fold in range(needed)))
    known = np.flatnonzero(folds < needed)
    return known, risks[known]
