"""The stages that lead from a cohort to a chart, in order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from forewarn.base.errors import ForewarnError
from forewarn.base.parallel import parallel_map
from forewarn.patterns.pattern import Pattern
from forewarn.risk.chart.banding import Banded, band
from forewarn.risk.chart.boosting import Boosted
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
from forewarn.risk.chart.curves import Curves, Path
from forewarn.risk.chart.evidence import auroc, beats_chance
from forewarn.risk.chart.interactions import interactions
from forewarn.risk.chart.rows import cases_of, scorecard_of, stored_rows
from forewarn.risk.chart.settings import EXTRAS, ChartSettings
from forewarn.risk.chart.sizing import SHOWN_SIZES, HeldOut, fewest_rows, sizes_between
from forewarn.risk.chart.teaching import FOLDS, HALVES, Teaching
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.learner import Learned
from forewarn.risk.scorecard import Scorecard, expit
from forewarn.risk.stored_chart import Constraints, SizeTried, Validation
from forewarn.states.thresholds import Thresholds
from forewarn.states.tracks import Track
from forewarn.states.vocabulary import LEVEL_SUMMARIES, Column, summarise

MOST_INSTANCES = 36_000  # that the trees learn from
_MOST_IMITATED = 12_000  # of those, on which the chart imitates them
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
        lookback = scope.windows[-1]
        held_out = HeldOut(*cohort.sample(MOST_INSTANCES, rng))
        sample = held_out.sample
        fold_of = np.zeros(cohort.instances.entity.max() + 1, np.int64)
        fold_of[cohort.instances.entity] = cohort.folds(FOLDS, rng)
        folds = fold_of[sample.instances.entity]

        columns = summarise(sample.records, sample.instances, scope)
        table, left_out = self._allowed(Table.of(columns, len(sample)))
        teaching = Teaching.of(sample, folds, left_out["clock"], rng)
        if self.kept is not None:
            table = table_at(self.kept, sample, lookback) + table
        if settings.unmeasured_as_normal:
            table = table.unmeasured_as_normal()
        fields: dict[str, Any] = {"constraints": self._constraints()}
        empty = Learned(Scorecard([], np.empty(0), cohort.log_odds, lookback, 0.1), fields=fields)
        if not len(table):
            return empty
        if self.kept is None:
            scout = teaching.scout(table)
            found = interactions(sample, table, teaching.halves[:2], scout, scope, thresholds, rng)
            table += table_at([one for one in found if obeys(one, settings)], sample, lookback)
        trees = teaching.teach(table)
        table, forced = self._shortlist(table, trees.importance)
        tree_scores = trees.held_out - teaching.offset
        open_ended = self.kept is None and beats_chance(sample, tree_scores, rng)
        if not (open_ended or forced):
            return empty

        imitation = _Imitation(table, trees, teaching.offset, held_out, settings)
        sizes = sizes_between(len(forced), settings.room if open_ended else len(forced))
        shown = SHOWN_SIZES if open_ended else ()
        trials = imitation.trials(sorted({*sizes, *shown}), forced)
        scores = {size: _held_out_scores(charts, table, folds) for size, charts in trials.items()}
        size = fewest_rows({size: scores[size] for size in sizes}, held_out, teaching.offset)
        chart = imitation.chart(size, forced, held_out.slope(scores[size]))
        if not chart.rows:
            return empty

        def assemble(chart: Banded) -> tuple[list, Scorecard]:
            names = Thresholds(cohort.clock, thresholds.tracks)
            cases = [
                cases_of(table, *row, names) for row in zip(chart.rows, chart.points, strict=True)
            ]
            intercept = held_out.intercept(chart.point * chart.totals(table.levels))
            return cases, scorecard_of(cases, chart.point, intercept, lookback)

        cases, scorecard = assemble(chart)
        rows = list(stored_rows(chart, cases, table, held_out, thresholds))
        if self.kept is None:
            shares = imitation.frequencies(chart.rows, size, forced)
            rows = [row.model_copy(update=share) for row, share in zip(rows, shares, strict=True)]
            fields["validation"] = Validation(
                auroc=round(auroc(scores[size], sample.labels), 4),
                sizes=[
                    SizeTried(rows=n, auroc=round(auroc(scores[n], sample.labels), 4))
                    for n in shown
                ],
                trees=round(auroc(tree_scores, sample.labels), 4),
                would_add=teaching.would_add(trees, left_out),
            )
        risks = np.full(len(cohort), np.nan)
        for fold, trial in enumerate(trials[size]):
            if np.count_nonzero(~np.isnan(risks)) < _MOST_HELD_OUT:
                held = fold_of[cohort.instances.entity] == fold
                risks[held] = assemble(trial)[1].risks(cohort.records, cohort.instances.take(held))
        known = np.flatnonzero(~np.isnan(risks))
        return Learned(scorecard, known, risks[known], fields | {"rows": rows})

    def _allowed(self, table: Table) -> tuple[Table, dict[str, Table]]:
        """The candidates that the settings allow, and those that `--include` would."""
        settings = self.settings
        places: dict[str | None, list[int]] = {extra: [] for extra in (None, *EXTRAS)}
        unmet = set(settings.require) - {
            name for one in self.kept or () for name in variables_of(one)
        }
        for place, candidate in enumerate(table.candidates):
            extra = extra_of(candidate)
            if extra and extra not in settings.include:
                places[extra].append(place)
            elif obeys(candidate, settings) and (
                self.kept is None or variables_of(candidate)[0] in unmet
            ):
                places[None].append(place)
        return table.take(places[None]), {extra: table.take(places[extra]) for extra in EXTRAS}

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
                raise ForewarnError(f"--require: {variable!r} never varies, so it can have no row.")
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


class _Imitation:
    """Charts that imitate all the trees, those that never saw one fold, or those of one half."""

    def __init__(
        self,
        table: Table,
        trees: Boosted,
        offset: np.ndarray,
        held_out: HeldOut,
        settings: ChartSettings,
    ) -> None:
        some = slice(None, None, -(-len(offset) // _MOST_IMITATED))
        # Accuracy matters most where a risk is least certain.
        scores = trees.held_out - offset
        risks = expit(scores + held_out.intercept(scores))
        weights = (held_out.stands_for * np.sqrt(risks * (1 - risks)))[some]
        self._curves = Curves(
            table, some, weights / weights.sum(), len(held_out.sample.firsts), settings
        )
        by_half = (trees.log_odds - offset)[:, some]
        by_fold = [by_half[~HALVES[:, fold]].mean(axis=0) for fold in range(FOLDS)]
        self._targets = np.array([*by_fold, by_half.mean(axis=0), *by_half])
        self._products = self._curves.products(self._targets)

    def _path(self, target: int, size: int, forced: list[np.ndarray]) -> Path:
        return self._curves.select(self._products[target], size, forced)

    def trials(self, sizes: list[int], forced: list[np.ndarray]) -> dict[int, list[Banded]]:
        """At each size, a chart for each fold that was made without that fold's labels."""

        def charts(fold: int) -> list[Banded]:
            path = self._path(fold, sizes[-1], forced)
            return [band(self._curves, path, size, self._targets[fold]) for size in sizes]

        by_fold = parallel_map(charts, range(FOLDS), "Choosing rows")
        return dict(zip(sizes, map(list, zip(*by_fold, strict=True)), strict=True))

    def chart(self, size: int, forced: list[np.ndarray], slope: float) -> Banded:
        """The rows that score or are forced, with the one that moves the total most first."""
        curves, path = self._curves, self._path(FOLDS, size, forced)
        rows, points, point = band(curves, path, size, self._targets[FOLDS], slope)
        mass = curves.mass[rows]
        spread = (mass * points**2).sum(axis=1) - (mass * points).sum(axis=1) ** 2
        order = [
            i for i in np.argsort(-spread, kind="stable") if points[i].any() or i < len(forced)
        ]
        return Banded([rows[i] for i in order], points[order], point)

    def frequencies(
        self, rows: list[int], size: int, forced: list[np.ndarray]
    ) -> list[dict[str, float]]:
        """How often the halves choose each row, and some row on its variables."""
        halves = range(FOLDS + 1, len(self._targets))
        charts = list(
            parallel_map(lambda half: self._path(half, size, forced).rows, halves, "Resampling")
        )
        names = [set(variables_of(candidate)) for candidate in self._curves.table.candidates]
        return [
            {
                "chosen": np.mean([row in chart for chart in charts]).item(),
                "variable_chosen": np.mean(
                    [any(names[row] <= names[r] for r in chart) for chart in charts]
                ).item(),
            }
            for row in rows
        ]


def _held_out_scores(charts: list[Banded], table: Table, folds: np.ndarray) -> np.ndarray:
    """Each instance's log-odds, less their mean, by the chart that did not see its fold."""
    scores = np.empty(len(folds))
    for fold, chart in enumerate(charts):
        log_odds = chart.point * chart.totals(table.levels)
        scores[folds == fold] = log_odds[folds == fold] - log_odds.mean()
    return scores
