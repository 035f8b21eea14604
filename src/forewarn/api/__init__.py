"""The public calls: from a caller's files, frames and keywords to models and tables.

Each call has a file, and `forewarn/__init__.py` lists them. Start at `fitting.py`, which reads its
`options`, has `cohorts` label the instances, and has `training` run a learner and make the `model`.
"""
