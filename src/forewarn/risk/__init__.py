"""From labelled instances to a model, and from a model to risks, alarms and cautions.

Start at `learner.py`. `labels/` makes a `Cohort`. A `Learner` (`chart/`, `paper/` or
`recalibration`) turns it into a `Scorecard`, `alarms` sets the threshold, and `assembly` puts them
in the model's file, which `stored` defines.

On new data, `compatibility` and `plausibility` refuse what the model cannot read, `scorecard` gives
the risks, `cautions` marks the stale and the doubtful ones, and `evaluation/` measures them.
"""
