"""The Medical Event Data Standard (MEDS) 0.4: events and labels in, predictions out."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from forewarn.base.errors import DataError
from forewarn.events.options import ReadOptions, for_format_1, setting
from forewarn.events.parsing.columns import folded
from forewarn.events.parsing.names import as_text
from forewarn.events.parsing.numbers import as_float
from forewarn.events.parsing.values import BOUND, without_blanks
from forewarn.events.raw import RawTable
from forewarn.events.standards import lacking

COLUMNS = ("subject_id", "prediction_time", "code", "numeric_value", "text_value")
_LABELS = ("boolean_value", "integer_value", "categorical_value")
_BIRTH, _DEATH = "MEDS_BIRTH", "MEDS_DEATH"
_OURS = ("entity", "variable", "value", "label")  # which mean nothing in MEDS


def data_folder(root: Path) -> Path:
    """Where a data set's events are, so that its metadata is not taken for events."""
    return root / "data" if (root / "data").is_dir() and (root / "metadata").is_dir() else root


def is_events(table: RawTable) -> bool:
    """Data sets may add any column, but `value` with neither of MEDS's is a table of the user's."""
    names = set(table.frame.columns)
    has_values = names & {"numeric_value", "text_value"} or not names & set(_OURS)
    is_tidy = names >= {"entity", "variable"}
    return names >= {"subject_id", "time", "code"} and bool(has_values) and not is_tidy


def labels(table: RawTable) -> RawTable | None:
    """A table of labels or prediction times under our column names, if it has those of MEDS."""
    frame, names = table.frame, set(table.frame.columns)
    if not names >= {"subject_id", "prediction_time"} or names & {"entity", "time", "label"}:
        return None
    filled = [name for name in _LABELS if name in names and frame[name].count()]
    renames = {"subject_id": "entity", "prediction_time": "time"}
    return table.having(frame.rename(renames | dict.fromkeys(filled[:1], "label")))


def events(table: RawTable, options: ReadOptions) -> RawTable:
    added = [name for name in table.frame.columns if folded(name) in (*_OURS, "text")]
    frame = table.frame.rename({name: f"{name}_" for name in added})
    frame = frame.drop("numeric_value", "text_value", strict=False).with_columns(
        **_values(table.frame, options)
    )
    is_birth = frame["code"].cast(pl.String).eq_missing(_BIRTH)
    if is_birth.any() and not for_format_1(options):
        frame = _births_as_facts(frame, is_birth)
    return table.having(frame.rename({"subject_id": "entity", "code": "variable"}))


def outcomes(tables: Sequence[RawTable], name: str) -> list[RawTable]:
    """The deaths among events. A table of one code is a list of outcomes already."""
    codes = [table.frame["code"].cast(pl.String) for table in tables]
    found = pl.concat([code.unique() for code in codes]).unique()
    if _DEATH in found:
        tables = [
            table.filter(code.eq_missing(_DEATH)) for table, code in zip(tables, codes, strict=True)
        ]
    elif len(found) > 1:
        raise lacking(name, "outcomes", f"{_DEATH} among its {len(found):,} codes")
    return [table.having(table.frame.select("time", entity="subject_id")) for table in tables]


def _values(frame: pl.DataFrame, options: ReadOptions) -> dict[str, pl.Series]:
    nothing = pl.Series(dtype=pl.String).clear(frame.height)
    number = frame.get_column("numeric_value", default=nothing)
    text = frame.get_column("text_value", default=nothing)
    if not text.count():
        return {"value": number}
    text = without_blanks(as_text(text))
    # A number's text is only its spelling, unless it says that the number is a bound.
    is_bound = text.str.contains(BOUND + r"[-+]?[0-9.]+$").fill_null(False)
    if not number.dtype.is_numeric():  # as in CSV
        return {"value": text.zip_with(is_bound, without_blanks(as_text(number)).fill_null(text))}
    number = as_float(number).fill_nan(None)
    text = text.set(number.is_not_null() & ~is_bound, None)
    spelled = text.str.replace(BOUND, "").cast(pl.Float64, strict=False)
    if missing := setting(options, "missing"):
        is_missing = text.is_in(missing).fill_null(False)
        text, spelled = text.set(is_missing, None), spelled.set(is_missing, float("inf"))
    return {"value": spelled.fill_null(number), "text": text}


def _births_as_facts(frame: pl.DataFrame, is_birth: pl.Series) -> pl.DataFrame:
    """As an event, a birth would begin the time at risk."""
    born = pl.when(is_birth).then("time").cast(pl.String).str.extract("([0-9]{4})")
    kind = pl.Float64 if frame["value"].dtype.is_numeric() else pl.String
    value = as_float(frame["value"]) if kind == pl.Float64 else frame["value"].cast(kind)
    return frame.with_columns(
        time=pl.when(~is_birth).then("time"),
        code=pl.when(is_birth).then(pl.lit("birth year")).otherwise(pl.col("code").cast(pl.String)),
        value=born.cast(kind).fill_null(value),
    )


def meds_predictions(risks: pl.DataFrame) -> pl.DataFrame:
    """`entity, time, risk`, and any `alarm` and `label`, in the schema of MEDS evaluation."""
    subject = risks["entity"].cast(pl.Int64, strict=False)
    odd = risks["entity"].filter(subject.cast(pl.String).ne_missing(risks["entity"]))
    if len(odd) or not isinstance(risks["time"].dtype, pl.Datetime):
        needs = f"whole numbers as entities, not {odd[0]!r}" if len(odd) else "timestamps"
        raise DataError(f"MEDS needs {needs}. Ask for plain predictions instead.")
    columns = {
        "subject_id": subject,
        # MEDS has no time zones, so zoned times are given in UTC.
        "prediction_time": risks["time"].dt.epoch("us").cast(pl.Datetime("us")),
    }
    if "label" in risks:
        columns["boolean_value"] = risks["label"] == "1"
    if "alarm" in risks and not risks["alarm"].has_nulls():
        columns["predicted_boolean_value"] = risks["alarm"].cast(pl.Boolean)
    return pl.DataFrame(columns | {"predicted_boolean_probability": risks["risk"].cast(pl.Float32)})
