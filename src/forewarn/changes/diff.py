"""Two chosen periods of one entity, compared by every instrument."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from forewarn.changes import sentences
from forewarn.changes.bare_dates import hours_comparable
from forewarn.changes.calendar import Calendar
from forewarn.changes.differences import Comparison
from forewarn.changes.history import History
from forewarn.changes.motifs import QUORUM, MotifChange, TooManyMotifs, motif_changes
from forewarn.changes.periods import Periods
from forewarn.changes.trees import Criterion

_NO_HOURS = (
    "Times of day and the order of events were not compared, as one period has many more events "
    "with a date but no hour."
)


@dataclass(frozen=True)
class Diff:
    history: History
    calendar: Calendar
    before: range
    after: range
    comparison: Comparison
    motifs: list[MotifChange]
    remark: str  # why motifs are missing

    @classmethod
    def of(
        cls, history: History, calendar: Calendar, before: range, after: range,
        criterion: Criterion, quorum: float = QUORUM,
    ) -> "Diff":  # fmt: skip
        comparison = Comparison(Periods.of(history, before, after, calendar), criterion)
        if not hours_comparable(history, before, after):
            return cls(history, calendar, before, after, comparison, [], _NO_HOURS)
        try:
            motifs, remark = motif_changes(history, before, after, quorum), ""
        except TooManyMotifs as error:
            motifs, remark = [], str(error)
        return cls(history, calendar, before, after, comparison, motifs, remark)

    @property
    def overall(self) -> str:
        return sentences.overall(self.comparison.root)

    def words(self, days: range) -> str:
        first = self.history.first_day
        return self.calendar.span(range(first + days.start, first + days.stop))

    def to_dict(self) -> dict[str, Any]:
        from forewarn.changes.markov import divergence  # slow to import

        bits = (
            np.nan
            if self.remark == _NO_HOURS
            else divergence(self.history, self.before, self.after)
        )
        return {
            "entity": self.history.entity,
            "before": self.words(self.before),
            "after": self.words(self.after),
            "overall": self.overall,
            **self.comparison.to_dict(),
            "motifs": [asdict(each) for each in self.motifs],
            "divergence": None if np.isnan(bits) else bits,
        }
