"""Events, turned into a timeline of states."""
