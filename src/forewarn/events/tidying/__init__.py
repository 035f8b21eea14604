"""Raw tables as event rows, and the rules that need all of a variable's rows.

In: a `RawTable`, long or wide. Out: rows in the columns of `Events`, and a count of those skipped.
Start at `rows.event_rows`, and go on to `screening.screened`.
"""
