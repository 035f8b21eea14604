"""In: events. Out: a `History` for each entity, free of the log's faults, and its daily facets.

Start at `event_log.read_log`. `facets` has those of the events, `value_facets` those of the
`series` of readings, and `seasons` what the cohort shows of the year.
"""
