"""`label`: the instances that `fit` would learn from, and the flow of their cohort."""

import os
from dataclasses import dataclass
from typing import Unpack

import polars as pl

from forewarn.api.cohorts import Study
from forewarn.api.digests import digested
from forewarn.api.frames import in_callers_frames
from forewarn.api.options import LabelOptions, for_reading, with_options
from forewarn.base.errors import OptionError
from forewarn.events import ReadOptions, Source, write_table
from forewarn.events.auxiliary import CENSORING_WEIGHT
from forewarn.events.shards import open_events
from forewarn.risk.labels.flow import flow_table


class _LabelKeywords(LabelOptions, ReadOptions):
    pass


@dataclass(frozen=True, repr=False)
class Labels:
    """Labelled instances, with an account of who was left out."""

    table: pl.DataFrame  # `entity, time, label`, and `censoring_weight` if any were `censored`
    flow: pl.DataFrame  # `step, entities, instances, left out`

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, in the format that the extension names."""
        write_table(self.table, path)

    def __repr__(self) -> str:
        width = max(map(len, self.flow["step"]))
        lines = [f"{'':{width}}  {'entities':>10}  {'instances':>10}  left out"]
        for step, entities, instances, left_out in self.flow.rows():
            count = "" if instances is None else f"{instances:,}"
            lines.append(f"{step:{width}}  {entities:>10,}  {count:>10}  {left_out or ''}")
        return "\n".join("".join(filter(str.isprintable, line)).rstrip() for line in lines)


@in_callers_frames
@with_options()
def label(events: Source, **options: Unpack[_LabelKeywords]) -> Labels:
    """The labels that `fit` would make from these `outcomes`, and the flow of the cohort.

    An instance is made `every` step of the `stays`, or at every "visit", `where` that rule holds.
    It is positive if the outcome comes within the `horizon`. `censored` says when follow-up ended
    with the outcome unknown. See docs/outcomes.md.
    """
    if options["outcomes"] is None:
        raise OptionError("Say what to predict: give `outcomes=` with `horizon=`.")
    with open_events(events, for_reading(options), options["scheduler"]) as shards:
        outline = shards.outline
        study = Study.read(outline, None, options)
        digest = digested(shards, study.labelling)
    truth = study.truth(*digest)
    table = truth.table.with_columns(
        outline.restore(truth.table["time"]), label=truth.labels.astype("int8")
    )
    if truth.weights is not None:
        table = table.with_columns(pl.Series(CENSORING_WEIGHT, truth.weights))
    return Labels(table, flow_table(truth.flow))
