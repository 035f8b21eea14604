"""From Polars results to pandas frames that merge with the caller's. It needs no PyArrow."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial, wraps
from inspect import ismethod
from typing import Any

import pandas as pd
import polars as pl

from forewarn.api.frames import ROW_OF_AT
from forewarn.changes.display import UncutFrame
from forewarn.events.formats.frames import frame_table
from forewarn.events.parsing.columns import folded
from forewarn.events.parsing.names import as_text

_IN_MEDS = {"entity": "subject_id", "time": "prediction_time"}
_TIMES = {"time", "detected", "end", "available", "first", "last"}
_whole_text = partial(pd.option_context, "display.max_colwidth", None, "display.max_columns", None)


class PandasStyle:
    """How the caller writes entities and times, from the `frames` that were a call's arguments."""

    def __init__(self, frames: Mapping[str, pd.DataFrame], reading: Mapping[str, Any]) -> None:
        tables = [frames[name] for name in ("at", "labels", "events", "source") if name in frames]
        entities, times = (_columns(tables, role, reading) for role in ("entity", "time"))
        self.time_type = times[0].dtype if times else None
        self.entities = None  # the caller's values, indexed by their names in forewarn
        if entities:
            values = pd.concat([column.drop_duplicates().dropna() for column in entities])
            cells = frame_table(pd.DataFrame({"entity": values.array}), "").frame["entity"]
            values.index = as_text(cells).to_list()
            self.entities = values[~values.index.duplicated()]
        self.point_times = times[0] if "at" in frames and times else None

    def convert(self, table: pl.DataFrame) -> pd.DataFrame:
        columns = {column.name: self._series(column) for column in table}
        rows = columns.pop(ROW_OF_AT, None)
        frame = (_UncutPandas if isinstance(table, UncutFrame) else pd.DataFrame)(columns)
        if rows is not None and (times := self.point_times) is not None:
            # As the caller wrote them, be they text or bare dates.
            frame["time"] = times.iloc[rows].reset_index(drop=True)
            if rows.tolist() == list(range(len(times))) and not any(times.index.names):
                frame.index = times.index
        return frame

    def _series(self, column: pl.Series) -> pd.Series:
        series = pd.Series(column.to_numpy(writable=True))
        if zone := getattr(column.dtype, "time_zone", None):
            series = series.dt.tz_localize("UTC").dt.tz_convert(zone)
        if column.name == "entity" and self.entities is not None:
            places = self.entities.index.get_indexer(series)
            if (places >= 0).all():
                return self.entities.iloc[places].reset_index(drop=True)
        if column.name in _TIMES and self.time_type is not None:
            return _cast_if_exact(series, self.time_type)
        return series


def _columns(frames: list[pd.DataFrame], role: str, reading: Mapping[str, Any]) -> list[pd.Series]:
    """Of each frame, the column or the level of the index that has this role, if any does."""
    names, columns = [reading.get(f"{role}_column") or role, role, _IN_MEDS[role]], []
    for frame in frames:
        headers = {folded(str(header)): header for header in (*frame.index.names, *frame.columns)}
        if found := [headers[name] for name in map(folded, names) if name in headers]:
            columns.append((frame if found[0] in frame else frame.index.to_frame())[found[0]])
    return columns


def _cast_if_exact(series: pd.Series, dtype: Any) -> pd.Series:
    if series.dtype.kind == dtype.kind == "M" and not hasattr(dtype, "tz"):
        series = series.dt.tz_localize(None)
    if series.dtype.kind == dtype.kind == "M" or {series.dtype.kind, dtype.kind} <= set("iuf"):
        with suppress(TypeError, ValueError):
            if (cast := series.astype(dtype)).astype(series.dtype).equals(series):
                return cast
    return series


class _UncutPandas(pd.DataFrame):
    """A frame of sentences, which displays all of each where pandas stops at 50 characters."""

    def __repr__(self) -> str:
        with _whole_text():
            return super().__repr__()

    def _repr_html_(self) -> str | None:
        with _whole_text():
            return super()._repr_html_()


class PandasView:
    """A result such as an `Evaluation`, whose attributes and methods give pandas frames."""

    def __init__(self, result: Any, style: PandasStyle) -> None:
        self.__wrapped__, self._style = result, style

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # as when unpickling, before there is a result to ask
            raise AttributeError(name)
        member = getattr(self.__wrapped__, name)
        if ismethod(member):
            return wraps(member)(lambda *args, **kwargs: self._converted(member(*args, **kwargs)))
        return self._converted(member)

    def _converted(self, value: Any) -> Any:
        return self._style.convert(value) if isinstance(value, pl.DataFrame) else value

    def __dir__(self) -> list[str]:
        return dir(self.__wrapped__)

    def __repr__(self) -> str:
        return str(self.__wrapped__)

    def __getitem__(self, key: Any) -> Any:
        return self.__wrapped__[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.__wrapped__)

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __bool__(self) -> bool:
        return bool(self.__wrapped__)
