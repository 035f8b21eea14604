"""Any source, read into one validated table of events.

In: a file, a folder, a glob or a frame. Out: `Events`, defined in `table.py`. Start at `read.py`:

1. `sources.py` turns the source into `RawTable`s. `formats/` reads the files, and `standards/` or
   `recipes/` says which column is which.
2. `tidying/` makes event rows of each table, with `parsing/` for the text of its cells.
3. `tidying/screening.py` leaves out the rows that cannot be used, and counts them.
4. `derived/` adds the variables that are worked out from others.

`auxiliary.py` reads labels, outcomes and stays the same way, `batch.py` the monitor's requests, and
`shards/` a table too large for memory.

A new file format is a module in `formats/` that returns a `RawTable`, with a suffix and a branch in
`formats/files.py`. A new standard is a module in `standards/`, with a branch in `sources.py`.
"""

from forewarn.events.auxiliary import parse_time, read_times
from forewarn.events.formats.database import is_url
from forewarn.events.options import ReadOptions
from forewarn.events.read import read_events
from forewarn.events.sources import Source
from forewarn.events.table import Events, known_at
from forewarn.events.write import write_table

__all__ = [
    "Events", "ReadOptions", "Source", "is_url", "known_at", "parse_time", "read_events",
    "read_times", "write_table",
]  # fmt: skip
