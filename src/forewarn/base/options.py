"""Optional settings, as one layer hands them to the next."""

from typing import Any


def given(**options: Any) -> dict[str, Any]:
    """Only the options that were used, so that each default lives in one place."""
    return {name: value for name, value in options.items() if value is not None}
