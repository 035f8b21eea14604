"""The limits past which a file is refused at once. docs/reading.md states them."""

from forewarn.base.errors import LimitError

LONGEST_LINE = 8 * 2**20  # bytes
MOST_COLUMNS = 20_000
DEEPEST_JSON = 64
MOST_EXPANSION = 250  # times the packed size, once past FREE_EXPANSION
FREE_EXPANSION = 32 * 2**20  # bytes
LARGEST_WORKBOOK = 2**30  # bytes, unpacked
MOST_CELLS = 50_000_000  # in the rectangle that a sheet spans
HEADER_WITHIN = 100  # rows

# Each limit, and what to say of a file that is past it.
_LIMITS = {
    "line": (LONGEST_LINE, f"is longer than the limit of {LONGEST_LINE >> 20} MB. "
        "Check that the file is a table, with a line for each row."),
    "columns": (MOST_COLUMNS, "has more than the limit of {:,} columns. Save it as a long table."),
    "depth": (DEEPEST_JSON, "nests deeper than the limit of {} levels. Write flat objects."),
    "expansion": (MOST_EXPANSION, "unpacks to more than the limit of {} times its size. "
        "If you trust it, unpack it or save it as CSV first."),
    "workbook": (LARGEST_WORKBOOK, f"unpacks to more than the limit of {LARGEST_WORKBOOK >> 30} GB."
        " Save it as CSV."),
    "cells": (MOST_CELLS, "has a sheet that spans more than the limit of {:,} cells. "
        "Delete the cells far from the table, or save it as CSV."),
}  # fmt: skip


def check(what: str, amount: float, place: object) -> None:
    limit, problem = _LIMITS[what]
    if amount > limit:
        raise LimitError(f"{place} {problem.format(limit)}", limit=limit)


def check_expansion(unpacked: int, packed: int, place: object) -> None:
    if unpacked > FREE_EXPANSION:
        check("expansion", unpacked / packed, place)
