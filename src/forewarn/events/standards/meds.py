"""The Medical Event Data Standard (MEDS) 0.4: events and labels in, predictions out."""

from pathlib import Path

import polars as pl

from forewarn.base.errors import ForewarnError
from forewarn.events.numbers import as_float
from forewarn.events.raw import RawTable
from forewarn.events.values import BOUND

COLUMNS = ("subject_id", "prediction_time", "code", "numeric_value", "text_value")
_LABELS = ("boolean_value", "integer_value", "categorical_value")


def data_folder(root: Path) -> Path:
    """Where a data set's events are, so that its metadata is not taken for events."""
    return root / "data" if (root / "data").is_dir() and (root / "metadata").is_dir() else root


def from_meds(table: RawTable) -> RawTable | None:
    """The table under our column names, if it has those of MEDS."""
    frame, names = table.frame, set(table.frame.columns)
    if "subject_id" not in names or names & {"entity", "variable", "value", "label"}:
        return None
    if "prediction_time" in names and "time" not in names:
        filled = [name for name in _LABELS if name in names and frame[name].count()]
        renames = {"subject_id": "entity", "prediction_time": "time"}
        return table.having(frame.rename(renames | dict.fromkeys(filled[:1], "label")))
    if not names >= {"time", "code"}:
        return None
    nothing = pl.Series(dtype=pl.String).clear(frame.height)
    number = frame.get_column("numeric_value", default=nothing)
    text = frame.get_column("text_value", default=nothing).cast(pl.String)
    value = number
    if text.count():
        written = (as_float(number) if number.dtype.is_numeric() else number).cast(pl.String)
        # A number's text is only its spelling, unless it says that the number is a bound.
        is_bound = text.str.contains(BOUND + r"[-+]?[0-9.]+$").fill_null(False)
        value = text.zip_with(is_bound, written.fill_null(text))
    frame = frame.drop("numeric_value", "text_value", strict=False).with_columns(value=value)
    return table.having(frame.rename({"subject_id": "entity", "code": "variable"}))


def meds_predictions(risks: pl.DataFrame) -> pl.DataFrame:
    """`entity, time, risk`, and any `alarm` and `label`, in the schema of MEDS evaluation."""
    subject = risks["entity"].cast(pl.Int64, strict=False)
    odd = risks["entity"].filter(subject.cast(pl.String).ne_missing(risks["entity"]))
    if len(odd):
        raise ForewarnError(
            f"MEDS needs entities that are whole numbers, and {odd[0]!r} is not. Leave out --meds."
        )
    if not isinstance(risks["time"].dtype, pl.Datetime):
        raise ForewarnError("MEDS needs timestamps, and time is a plain number. Leave out --meds.")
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
