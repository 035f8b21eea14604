"""The text of cells as times, numbers and names, one column at a time.

In: a column of a `RawTable`. Out: ticks, floats or an Enum, or an error that names the cell.
Start at `times.read_time_column` or `values.read_values`.
"""
