"""Lasting changes of behaviour, found and explained.

In: events. Out: each entity's changes in words, the differences between two periods, or a novelty
score for each day. `survey`, `diff`, `novelty` and `watch` each serve one command.

Start at `findings.examine`. It takes one entity's history (`log/`), finds its steps (`detect/`,
with the tests in `stats/`) and words them (`explain/`). The thresholds are in `tuning`.

A new facet is a `ShareFacet` that `log.facets.daily_facets` adds, with a budget in `tuning` and a
sentence in `explain.summary.what_changed`. The detectors need no edit.
"""
