"""Changes in behaviour and in measured values, found and explained.

In: events. Out: each entity's changes in words, the differences between two periods, or a novelty
score for each day. `survey`, `diff`, `novelty` and `watch` each serve one command.

Start at `findings.examine`. It takes one entity's history (`log/`), finds its steps (`detect/`,
with the tests in `stats/`) and words them (`explain/`). The thresholds are in `tuning`.

A new facet is a `ShareFacet` that `findings._steps` gives to `daily_facets`, as `log.value_facets`
does, with a budget in `tuning` and a `Lead` in `explain.summary.comparison_of`. The detectors need
no edit.
"""
