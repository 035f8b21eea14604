"""Defaults that several layers share, and options as one layer hands them to the next."""

from collections.abc import Collection
from typing import Any

MIN_SUPPORT, SIZE, DELTA = 0.05, 2, 0.95  # of mining
MAX_MEMORY = 4.0  # GB


def given(**options: Any) -> dict[str, Any]:
    """Only the options that were used, so that each default lives in one place."""
    return {name: value for name, value in options.items() if value is not None}


def listed(names: Collection[str]) -> list[str]:
    """A lone name may stand for a list."""
    return [names] if isinstance(names, str) else list(names)
