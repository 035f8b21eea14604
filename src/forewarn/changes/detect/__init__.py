"""In: one entity's daily facets. Out: a `Step` for each change, with its day, facet and p-value.

Start at `steps`. `offline` searches a whole history, `online` replays it live, `blips` finds
changes that did not last, `ramps` shapes those of a level, and `notices` gives early notice.
"""
