"""The published method: from a cohort to a linear model on patterns. Start at `learner.py`."""
