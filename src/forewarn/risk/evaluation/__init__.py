"""From risks and labels to metrics with intervals, and curves to plot. Start at `results.py`."""
