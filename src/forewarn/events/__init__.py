"""Any source, read into one validated table of events."""
