"""Any source, read into one validated table of events."""

from forewarn.events.options import ReadOptions
from forewarn.events.read import read_events
from forewarn.events.side import parse_time, read_times
from forewarn.events.sources import Source
from forewarn.events.table import Events
from forewarn.events.write import write_table

__all__ = [
    "Events", "ReadOptions", "Source", "parse_time", "read_events", "read_times", "write_table",
]  # fmt: skip
