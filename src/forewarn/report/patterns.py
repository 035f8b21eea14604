"""The page of mined patterns: each drawn on a time axis, in a table to search and sort."""

import os
from base64 import b64encode
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup

from forewarn.base.clock import FOREVER, Clock
from forewarn.patterns.pattern import Pattern
from forewarn.patterns.statistics import FALSE_DISCOVERY_RATE, Statistics
from forewarn.report.page import for_any_reader, render, write_page
from forewarn.risk.summary import share
from forewarn.states.scales import rounded
from forewarn.states.words import state_words

MOST_SHOWN = 5000


class TimeSpan(NamedTuple):
    """One state on an axis from 0 to 100, which is the time of the instance."""

    state: str
    left: float
    width: float
    runs_off: bool  # whether it began before the axis does


def write_pattern_report(
    path: str | os.PathLike[str], table: pl.DataFrame, statistics: Statistics, warnings: list[str]
) -> None:
    """`table` has a row for each pattern of the file, with its statistics if it has classes."""
    file, is_tested = statistics.file, "q" in table
    shown = table.with_row_index("row")
    if is_tested:
        shown = shown.sort("rank").with_columns(
            leads=pl.col("group").is_first_distinct(), alike=pl.len().over("group") - 1
        )
    rows = shown.head(MOST_SHOWN).to_dicts()
    patterns = [file.definitions[row["row"]] for row in rows]
    ages = statistics.ages(patterns) if patterns else []
    span = _span(ages, file.time)
    for row, pattern, found in zip(rows, patterns, ages, strict=True):
        row["bars"] = [] if found is None else _bars(pattern, found, span, file.time)
    script = render("patterns.js")
    content: dict[str, Any] = {
        "rows": rows, "table": table, "file": file, "data": statistics.data, "is_tested": is_tested,
        "ticks": [file.time.words(span), file.time.words(span // 2)],
        "rate": FALSE_DISCOVERY_RATE, "share": share,
        "ratio": ratio_words, "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        "warnings": list(map(for_any_reader, warnings)),
    }  # fmt: skip
    write_page("patterns.html", path, **content)


def ratio_words(ratio: float) -> str:
    """Three figures at most, and no exponent.

    >>> ratio_words(1), ratio_words(0.0123), ratio_words(12.34), ratio_words(1234.5)
    ('1.00', '0.012', '12.3', '1,234')
    """
    return f"{ratio:,.{0 if ratio >= 100 else 1 if ratio >= 10 else 2 if ratio >= 0.1 else 3}f}"


def _span(ages: list[np.ndarray | None], clock: Clock) -> int:
    """Long enough for nearly every state to begin on the axis."""
    starts = [
        age for found in ages if found is not None for age in found[:, 0] if age < FOREVER / 2
    ]
    return 2 * rounded(max(np.quantile(starts or [0], 0.9) / 2, 1), clock, upward=True)


def _bars(pattern: Pattern, ages: np.ndarray, span: int, clock: Clock) -> list[TimeSpan]:
    bars = []
    for state, (began, ended) in zip(pattern.states, ages, strict=True):
        if state.track.signal.channel.fixed:
            began, ended = FOREVER, 0
        left, right = (100 * max(1 - age / span, 0) for age in (began, ended))
        bars.append(TimeSpan(state_words(state, clock), left, right - left, began > span))
    return bars
