"""Cutting a large batch into slices, each of which is stored in a few hundredths of a second."""

import numpy as np
import polars as pl

from forewarn.service.store.columns import NO_TIME, run_starts

ROWS = 5_000
_ENTITIES = 300


def sliced(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Rows from `intake.to_rows`, in slices that give the same scores one after another.

    So an entity's rows come in the order in which they became known, and stay together where
    that was at the same moment.
    """
    if rows.height <= min(ROWS, _ENTITIES):
        return [rows]
    moment = pl.col("known").fill_null(pl.col("available")).fill_null(NO_TIME)
    rows = rows.with_columns(moment=moment).sort("entity", "moment", maintain_order=True)
    entities = rows["entity"].to_numpy()
    may_cut = run_starts(entities, rows["moment"].to_numpy())
    entities_before = np.searchsorted(run_starts(entities), may_cut)
    filled = (may_cut / ROWS + entities_before / _ENTITIES).astype(int)
    starts = may_cut[run_starts(filled)]
    return [
        rows.slice(start, length).drop("moment").sort("entity", "time", "seq")
        for start, length in zip(
            starts.tolist(), np.diff(starts, append=rows.height).tolist(), strict=True
        )
    ]
