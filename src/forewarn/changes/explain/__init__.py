"""In: a history and two of its periods. Out: what differs between them, as data and in words.

Start at `summary.what_changed`, then `differences`, which compares the periods' `trees`.
"""
