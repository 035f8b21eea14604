"""In: events. Out: a `History` for each entity, free of the log's faults, and its daily facets.

Start at `event_log.read_log`. A new facet is a `ShareFacet` given to `facets.daily_facets`.
"""
