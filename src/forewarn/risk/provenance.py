"""What a model or an evaluation was made with, and from when."""

from functools import cache
from importlib.metadata import version
from platform import python_version

import numpy as np
import polars as pl

from forewarn.events import Events


@cache
def versions() -> dict[str, str]:
    """Of the software on which a figure can depend."""
    packages = "forewarn", "numpy", "numba", "polars", "scipy"
    return {name: version(name) for name in packages} | {"Python": python_version()}


def dates_of(events: Events, times: np.ndarray) -> tuple[str, str] | None:
    """The first and last days, if times are timestamps."""
    if events.clock.kind != "timestamp":
        return None
    first, last = events.restore(pl.Series([times.min(), times.max()])).dt.date()
    return str(first), str(last)
