"""Files and frames as raw tables. Nothing here knows what a column means."""
