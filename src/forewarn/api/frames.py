"""Results come back in the caller's kind of frame: pandas if any table was, or else Polars."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar, overload

import polars as pl

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

ROW_OF_AT = "row of at"  # a result's column that says which of the caller's points a row is for
_nested = ContextVar("nested", default=False)


@overload
def in_callers_frames(call: Callable[Parameters, pl.DataFrame]) -> Callable[Parameters, Any]: ...
@overload
def in_callers_frames(call: Callable[Parameters, Result]) -> Callable[Parameters, Result]: ...
def in_callers_frames(call: Callable[..., Any]) -> Callable[..., Any]:
    """For a public call that works in Polars. Other public calls that it makes stay in Polars."""
    names = list(signature(call).parameters)

    @wraps(call)
    def converting(*arguments: Any, **keywords: Any) -> Any:
        token = _nested.set(True)
        try:
            result = call(*arguments, **keywords)
        finally:
            _nested.reset(token)
        given, pandas = (
            dict(zip(names, arguments, strict=False)) | keywords,
            sys.modules.get("pandas"),
        )
        frames = {
            key: each
            for key, each in given.items()
            if pandas and isinstance(each, pandas.DataFrame)
        }
        is_table = isinstance(result, pl.DataFrame)
        if not frames or _nested.get():
            return result.drop(ROW_OF_AT) if is_table and ROW_OF_AT in result else result
        from forewarn.api.pandas_frames import PandasStyle, PandasView

        # A model remembers the names of the columns that it was fitted on.
        remembered = given["self"].file.reading.get("remembered", {}) if "self" in given else {}
        style = PandasStyle(frames, remembered | keywords)
        return style.convert(result) if is_table else PandasView(result, style)

    return converting
