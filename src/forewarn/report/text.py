"""Charts and explanations as plain text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap
from typing import TYPE_CHECKING

from rich.cells import cell_len

from forewarn.report.chart import Chart, ScaleMark, ShownRow
from forewarn.risk.summary import share

if TYPE_CHECKING:
    from forewarn.report.explanation import Explanation, Mark

_WIDTH = 100
_MARGIN = 28  # for a row's name
_MOST_PATTERNS = 100


def chart_text(chart: Chart) -> str:
    lines = [chart.title, chart.instructions, ""]
    groups = chart.strongest(_MOST_PATTERNS)
    if chart.has_points:
        for row in chart.rows:
            points = [f"{chart.signed(cell.points)} {cell.margin}".strip() for cell in row.cells]
            chosen = f"  chosen {row.figures[0]}" if any(row.figures) else ""
            lines += _row(row.text, chosen, [cell.label for cell in row.cells], points)
    elif groups:
        lines.append("  weight   holds  positive")
        for variable, rows in groups.items():
            lines += [variable, *(_weighted(chart, row) for row in rows)]
    if unseen := len(chart.rows) - sum(map(len, groups.values())):
        lines.append(f"The model's file has {unseen:,} more, of less effect.")
    if groups:
        lines += ["", *_scale(chart.scale()), "", *wrap(chart.key, _WIDTH)] + [""] * bool(chart.key)
    lines += _headed([*chart.facts, *(("Caution", words) for words in chart.cautions)])
    return _printable(lines)


def explanation_text(why: "Explanation") -> str:
    chart, marks = why.chart, why.marks
    flags = "".join(f" [{flag}]" for flag in why.flags)
    lines = [chart.title, f"{why['entity']}: {why.verdict}{flags}", ""]
    sentence, moves = why.movement
    notes = [("Warning", words) for words in why["warnings"]]
    lines += [*_headed(notes + [("Adding most", why.causes)] * bool(why.causes)), sentence]
    lines += [*(f"  {move}" for move in moves), ""]
    for mark in marks:
        lines += _marked(chart, mark)
    lines += (
        ["", *_scale(chart.scale(why.total), why.total)] if chart.rows else [chart.instructions]
    )
    if readings := why.readings:
        lines += ["", "The readings, newest first, with their ages"]
        for one in readings:
            # A NUL keeps each reading on one line, and is printed as a space.
            listed = (f"{value} ({age})" if age else value for value, age in one.shown)
            words = ", ".join(reading.replace(" ", "\0") for reading in listed)
            lines += _headed([(one.variable, f"{words} {one.omission}")])
    return _printable(lines)


def table_text(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(cell_len, column)) + 3 for column in zip(*rows, strict=True)]
    return _printable("".join(map(_padded, row, widths)) for row in rows)


def _weighted(chart: Chart, row: ShownRow) -> str:
    holds, positive = row.figures
    return f"{chart.signed(row.cells[-1].points):>8}{holds:>8}{positive:>10}  {row.text}"


def _marked(chart: Chart, mark: "Mark") -> list[str]:
    """The cell that applies is in square brackets."""
    row, because = mark.row, f"  {mark.because}"
    if not chart.has_points:
        return [f"{chart.signed(mark.points):>8}  {row.text}{because}"]
    labels, points = (
        [f"[{text}]" if place == mark.place else text for place, text in enumerate(texts)]
        for texts in (
            [cell.label for cell in row.cells],
            [chart.signed(cell.points) for cell in row.cells],
        )
    )
    return _row(row.text, because, labels, points)


def _row(name: str, note: str, upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """Cells of two lines beside a name and its note or, if there is no room, beneath them."""
    margin, lines = [name, note], []
    indent = _MARGIN if len(list(_columns(upper, lower, _MARGIN))) == 2 else 4
    if max(map(cell_len, margin)) >= indent:
        margin, lines = [], [name + note]
    for left, cells in zip_longest(margin, _columns(upper, lower, indent), fillvalue=""):
        lines.append(_padded(left, indent) + cells)
    return lines


def _scale(steps: list[ScaleMark], marked: float | None = None) -> list[str]:
    totals = [f"[{step.total:g}]" if step.total == marked else f"{step.total:g}" for step in steps]
    risks = [("" if step.risk is None else share(step.risk)) + "!" * step.alarms for step in steps]
    headings = "total", "" if steps[0].risk is None else "risk"
    lines = [
        f"{headings[number % 2]:7}{cells}"
        for number, cells in enumerate(_columns(totals, risks, 7))
    ]
    return lines + [f"{'':7}! raises the alarm"] * any(step.alarms for step in steps)


def _columns(upper: Sequence[str], lower: Sequence[str], indent: int) -> Iterator[str]:
    """Pairs of lines with each lower text beneath its upper one, as many as the width needs."""
    top = bottom = ""
    for above, below in zip(upper, lower, strict=True):
        width = max(len(above), len(below))
        if top and indent + len(top) + width > _WIDTH:
            yield from (top, bottom)
            top = bottom = ""
        top, bottom = top + above.ljust(width + 2), bottom + below.ljust(width + 2)
    yield from (top, bottom)


def _headed(entries: Iterable[tuple[str, str]]) -> Iterator[str]:
    for heading, words in entries:
        yield from wrap(
            words, _WIDTH, initial_indent=_padded(heading + " ", 13), subsequent_indent=" " * 13,
            break_long_words=False, break_on_hyphens=False,
        )  # fmt: skip


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _printable(lines: Iterable[str]) -> str:
    """Users' text stays text, and is never a terminal's codes."""
    return "\n".join(
        "".join(letter if letter.isprintable() else " " for letter in line).rstrip()
        for line in lines
    )
