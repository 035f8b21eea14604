"""The default learner: from a labelled cohort to a points chart.

Start at `learner.py`, which runs the stages in order:

1. `candidates` lists the rows that a chart could have, and `interactions` adds ordered patterns
   and pairs of conditions that held up on entities that took no part in finding them.
2. `teaching` fits the trees of `boosting` to twenty halves of the entities.
3. `imitation` copies the trees: `curves` chooses the rows whose smooth curves come nearest to their
   log-odds, and `banding` rounds each curve to a few bands of whole points.
4. `sizing` uses held-out entities to decide how many rows to keep.
5. `rows` turns the result into patterns, with an interval for each band's points.
"""
