"""What every layer needs. Nothing here knows about events or models.

Start at `errors` and `clock`, whose exceptions and ticks appear everywhere. `kernel` compiles the
hot loops, `parallel` and `workers` run tasks on threads, and `cluster` runs them on Dask.
"""
