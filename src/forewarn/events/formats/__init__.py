"""Files and frames as tables of cells. Nothing here knows what a column means.

In: a path, or a frame. Out: a `RawTable`, whose cells are text unless the format has types.
Start at `files.read_files`, which picks the reader for each file.
"""
