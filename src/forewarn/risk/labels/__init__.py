"""From outcomes and stays to a `Cohort` of labelled instances. Start at `cohort.py`."""
