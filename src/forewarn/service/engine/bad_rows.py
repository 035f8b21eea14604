"""Reading a batch without the rows that the reader refuses."""

from dataclasses import fields

import polars as pl

from forewarn.base.errors import DataError, LimitError
from forewarn.events import Events, ReadOptions
from forewarn.events.batch import read_batch
from forewarn.events.parsing.columns import with_roles
from forewarn.events.raw import RawTable
from forewarn.report.page import for_any_reader
from forewarn.service.store.rejected import BadRow

_MAX_READS = 100  # of one batch: each finds one kind of fault, and holds up the feed


class _RefusedRows(DataError):
    """A fault, with the reason for each row that has it, by the row's number."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__(next(iter(reasons.values())))
        self.reasons = reasons


class _TableNamingEveryRow(RawTable):
    def refuse(
        self, column: pl.Series, bad: pl.Series, problem: str, error: type[DataError] = DataError
    ) -> None:
        if bad.any():
            cells = column.cast(pl.String, strict=False).fill_null("").str.head(60)
            raise _RefusedRows(
                {
                    self.place(row)[1]: f"{cells[row]!r} in column {column.name!r} {problem}"
                    for row in bad.arg_true()
                }
            )


def read_good_rows(table: RawTable, options: ReadOptions) -> tuple[Events | None, list[BadRow]]:
    """A fault of the whole table, such as a missing column, still refuses it."""
    table = _TableNamingEveryRow(
        **{field.name: getattr(table, field.name) for field in fields(table)}
    )
    roles, bad = with_roles(table, ["entity", "variable", "time"], options), list[BadRow]()
    for _ in range(_MAX_READS):
        try:
            return read_batch(table, options), bad
        except DataError as error:
            numbers = [table.place(row)[1] for row in range(table.frame.height)]
            if isinstance(error, _RefusedRows):
                reasons = error.reasons
            elif error.row in numbers:
                row = numbers.index(error.row)
                reason = str(error).removeprefix(table.where(row)).lstrip(": ")
                reasons = {numbers[other]: reason for other in _alike(table.frame, row, roles)}
            else:
                raise
        refused = pl.Series([number in reasons for number in numbers])
        for row, cells in zip(
            refused.arg_true(), table.frame.filter(refused).to_dicts(), strict=True
        ):
            entity = (cells.get(roles.get("entity", "")) or "").strip() or None
            bad.append(BadRow(entity, for_any_reader(reasons[numbers[row]]), cells))
        if refused.all():
            return None, bad
        table = table.filter(~refused)
    raise LimitError(
        f"The batch has more than {_MAX_READS} separate faults. Mend its source, or split it.",
        limit=_MAX_READS,
    )


def _alike(frame: pl.DataFrame, row: int, roles: dict[str, str]) -> list[int]:
    """The rows that must have this row's fault, since they lack what it lacks."""
    cells = frame.row(row, named=True)
    if all(cells[column] is not None for column in roles.values()):
        return [row]
    same = [frame[name].is_null() == (cell is None) for name, cell in cells.items()]
    if variable := roles.get("variable"):
        same.append(frame[variable].eq_missing(cells[variable]))
    return pl.select(pl.all_horizontal(same)).to_series().arg_true().to_list()
