"""Logistic recalibration: a new intercept and slope for a model whose totals stay as they are."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forewarn.base.errors import ModelError
from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.learner import Learned
from forewarn.risk.logistic import adjust
from forewarn.risk.stored import ModelFile
from forewarn.risk.stored_chart import Row

_SLOPE_PENALTY = 4.0  # a prior of 1 ± 0.5 on the slope, which matters only for a small sample
_LEAST_SLOPE = 0.1


class Recalibration(NamedTuple):
    file: ModelFile

    def learn(self, cohort: Cohort) -> Learned:
        old = self.file.scorecard()
        totals = old.totals(cohort.records, cohort.instances)
        scores = totals * (old.point or 1)
        start = cohort.log_odds - scores.mean()
        centred = (scores - scores.mean())[None]
        (change,), shift = adjust(
            centred, cohort.labels, start + scores, _SLOPE_PENALTY, cohort.stands_for
        )
        if (slope := float(1 + change)) < _LEAST_SLOPE:
            raise ModelError(
                "The model's totals do not predict these labels. Check that they are for the same "
                "outcome and that the variables have the same names and units, or fit a new model."
            )
        new = replace(
            old,
            weights=slope * old.weights,
            intercept=float(start + shift - change * scores.mean()),
            point=old.point and slope * old.point,
        )
        fields = {"rows": list(map(_without_shares, self.file.rows))}
        return Learned(
            new,
            np.arange(len(cohort)),
            new.risks_of(totals),
            fields | {"constraints": self.file.constraints, "written": self.file.written},
        )


def _without_shares(row: Row) -> Row:
    """How common each band was is a fact about the other site."""
    unknown = {"share": None}
    bands = row.bands and [band.model_copy(update=unknown) for band in row.bands]
    missing = row.not_measured and row.not_measured.model_copy(update=unknown)
    return row.model_copy(update=unknown | {"bands": bands, "not_measured": missing})
