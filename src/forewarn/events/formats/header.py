"""Finding the header under a title, and making a table of what lies below it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import polars as pl

from forewarn.events.parsing.columns import folded
from forewarn.events.raw import Origin, RawTable, data_error


def header_row(rows: Iterable[Sequence[str | None]], wanted: Collection[str]) -> tuple[int, int]:
    """The first row with the most wanted names, or else the fullest, and how many names it has."""
    best, place = (0, 0), 0
    for number, row in enumerate(rows):
        cells = {folded(cell) for cell in row if cell} - {""}
        matches = len(cells.intersection(wanted))
        if (rank := (matches, 0 if matches else min(len(cells), 3))) > best:
            best, place = rank, number
        if matches >= 3 or (matches and len(cells) >= 6):
            break
    return place, best[0]


def under_header(body: pl.DataFrame, header: Sequence[str | None], origin: Origin) -> RawTable:
    """Text cells with the header's names, less empty rows and repeats of the header."""
    names = [(name or "").strip() for name in header]
    names += [""] * (body.width - len(names))
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise data_error(origin.name, f"has two columns named {twice[0]!r}. Rename one.")
    table = RawTable(body, origin.name, [origin])
    named = [place for place, name in enumerate(names) if name]
    if not named:
        raise data_error(origin.name, "is empty. It needs a header and rows under it.")
    # An unnamed column ahead of the rest is a row index, as pandas and R write it.
    for place in sorted(set(range(named[0], body.width)) - set(named)):
        filled = body[:, place].str.strip_chars() != ""
        if filled.any():
            raise table.error(
                "has a cell with no header above it, in "
                f"column {place + 1}. Name it, or put quotes around cells that hold the separator.",
                filled.arg_true()[0],
            )
    frame = pl.DataFrame([body.to_series(place).alias(names[place]) for place in named])
    table = table.having(frame)
    first, last = frame.to_series(0), frame.to_series(frame.width - 1)
    no_data = (first == header[named[0]]) & (last == header[named[-1]])
    if last.has_nulls() and frame.to_series(frame.width // 2).has_nulls():
        blank = pl.nth(0).str.strip_chars().fill_null("") == ""
        empty = frame.select(
            blank & pl.all_horizontal(pl.nth(range(1, frame.width)).is_null(), True)
        )
        no_data = no_data | empty.to_series()
    return table.filter(~no_data.fill_null(False)) if no_data.any() else table
