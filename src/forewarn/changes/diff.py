"""Two chosen periods of one entity, compared by trees, motifs and hidden Markov models."""

from dataclasses import asdict, dataclass
from html import escape
from typing import Any

import numpy as np
import polars as pl

from forewarn.changes.detect.bare_dates import hours_comparable
from forewarn.changes.detect.steps import Step
from forewarn.changes.display import UncutFrame
from forewarn.changes.explain import sentences, values
from forewarn.changes.explain.differences import TreeComparison
from forewarn.changes.explain.headline import LedComparison
from forewarn.changes.explain.motifs import QUORUM, MotifChange, TooManyMotifs, motif_changes
from forewarn.changes.explain.periods import PeriodPair
from forewarn.changes.explain.summary import comparison_of
from forewarn.changes.explain.trees import Criterion
from forewarn.changes.log.calendar import Calendar
from forewarn.changes.log.history import History

_NO_HOURS = (
    "Times of day and the order of events were not compared, as one period has many more events "
    "with a date but no hour."
)


def differences_table(result: dict[str, Any]) -> pl.DataFrame:
    rows = [(each["kind"], each["text"]) for each in result["differences"] + result["motifs"]]
    return UncutFrame(rows, {"kind": pl.String, "difference": pl.String}, orient="row")


class DiffResult(dict[str, Any]):
    """A plain dict, which a notebook shows as sentences."""

    def _repr_html_(self) -> str:
        with pl.Config(tbl_rows=-1):
            return f"<p>{escape(self['overall'])}.</p>{differences_table(self)._repr_html_()}"


def _motifs(
    history: History, before: range, after: range, quorum: float
) -> tuple[list[MotifChange], str]:
    """The motifs that changed, or why none can be given."""
    if not hours_comparable(history, before, after):
        return [], _NO_HOURS
    try:
        return motif_changes(history, before, after, quorum), ""
    except TooManyMotifs as error:
        return [], str(error)


@dataclass(frozen=True)
class Diff:
    history: History
    calendar: Calendar
    before: range
    after: range
    comparison: TreeComparison
    motifs: list[MotifChange]
    remark: str  # why motifs are missing
    values: tuple[LedComparison, ...] = ()  # one for each variable whose readings differ

    @classmethod
    def of(
        cls, history: History, calendar: Calendar, before: range, after: range,
        criterion: Criterion, quorum: float = QUORUM,
    ) -> "Diff":  # fmt: skip
        comparison = TreeComparison(PeriodPair.of(history, before, after, calendar), criterion)
        moved = tuple(
            values.comparison(history, subject, before, after, calendar, criterion)
            for subject in values.differing(history, before, after, calendar)
        )
        motifs = _motifs(history, before, after, quorum)
        return cls(history, calendar, before, after, comparison, *motifs, moved)

    @classmethod
    def of_step(
        cls, history: History, calendar: Calendar, step: Step, criterion: Criterion
    ) -> "Diff":
        """The evidence for a step: the same comparison that gave its summary."""
        comparison = comparison_of(history, step, calendar, criterion)
        periods = step.before, step.after
        motifs = ([], "") if step.subject.aspect else _motifs(history, *periods, QUORUM)
        return cls(history, calendar, *periods, comparison, *motifs)

    @property
    def overall(self) -> str:
        return sentences.overall(self.comparison.root)

    def words(self, days: range) -> str:
        first = self.history.first_day
        return self.calendar.span(range(first + days.start, first + days.stop))

    def to_dict(self) -> dict[str, Any]:
        from forewarn.changes.explain.markov import divergence  # slow to import

        bits = (
            np.nan
            if self.remark == _NO_HOURS
            else divergence(self.history, self.before, self.after)
        )
        events = self.comparison.to_dict()
        events["differences"][:0] = [
            {**each.describe(difference), "kind": "value", "variable": each.periods.variable}
            for each in self.values
            for difference in each.headline
        ]
        return DiffResult({
            "entity": self.history.entity,
            "before": self.words(self.before),
            "after": self.words(self.after),
            "overall": self.overall,
            **events,
            "motifs": [asdict(each) for each in self.motifs],
            "divergence": None if np.isnan(bits) else bits,
        })  # fmt: skip
