"""In: daily facets or coded events. Out: p-values.

Start at `step_tests`, which tests the `weeks` of one entity, less their `yearly` cycle. `anova`
compares two periods' events by day, and `levels` their readings.
"""
