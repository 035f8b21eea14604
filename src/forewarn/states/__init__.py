"""From `Events` to what each instance, an entity at a moment, can see: summaries and states.

Start at `tracks.py`, which defines the terms. The data then flows through these files:

1. `grouping` makes `Records`: each channel's rows as flat arrays, with `corrections` marked.
2. `series` picks the rows that were known to each of the `instances`.
3. `summaries` and `trends` compute signals from those rows.
4. `plan` cuts the signals into states on a `timeline`, which is what patterns are matched on.

`vocabulary`, `cuts`, `scales` and `thresholds` choose a chart's tracks, and `bands` the paper's.
"""
