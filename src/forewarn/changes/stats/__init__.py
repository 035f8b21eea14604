"""In: daily facets or coded events. Out: p-values.

Start at `step_tests`, which tests the `weeks` of one entity. `anova` compares two periods by day.
"""
