"""In: a history and two of its periods. Out: what differs between them, as data and in words.

Start at `summary.what_changed`, then `headline` and `differences`, which compare the periods'
`trees`. `values` grows the same trees on a variable's readings.
"""
