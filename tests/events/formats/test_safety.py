import contextlib
import csv
import gzip
import json
import zipfile

import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forewarn import ForewarnError, convert
from forewarn.events import read_events, read_times, write_table
from forewarn.events.formats import limits

HEAD = "entity,time,variable,value\n"
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "{=A1}"]


def test_output_cannot_become_a_formula(tmp_path):
    frame = pl.DataFrame({"=name": FORMULAS, "number": -1.5, "code": "-7"})
    write_table(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "'=name"
    assert rows[:-1] == [[f"'{text}", "-1.5", "-7"] for text in FORMULAS[:-1]]
    write_table(frame, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert sheet["B2"].value == -1.5


def tampered(tmp_path, change):
    """A sound workbook, with its sheet's XML passed through `change`."""
    write_table(pl.DataFrame({"entity": "a", "time": 1, "variable": "x"}), tmp_path / "a.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "a.xlsx") as sound,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w", zipfile.ZIP_DEFLATED) as copy,
    ):
        for name in sound.namelist():
            copy.writestr(name, change(sound.read(name)) if "sheet1" in name else sound.read(name))
    return tmp_path / "b.xlsx"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: xml.replace(b"?>", b'?><!DOCTYPE w [<!ENTITY e "x">]>'), "XML entities"),
        (lambda xml: xml.replace(b'r="C2"', b'r="XFD1048576"'), "limit of 50,000,000 cells"),
        (lambda xml: xml + b" " * limits.FREE_EXPANSION, "limit of 250 times"),
        (lambda xml: xml[: xml.index(b"<c ") + 5], "workbook"),
    ],
)
def test_a_hostile_workbook_is_refused(tmp_path, change, message):
    with pytest.raises(ForewarnError, match=message):
        read_events(tampered(tmp_path, change))


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.csv", lambda: HEAD + "a" * (limits.LONGEST_LINE + 1), "line 2 is longer than"),
        ("a.csv", lambda: "entity,time" + ",x" * limits.MOST_COLUMNS, "limit of 20,000 columns"),
        ("a.csv.gz", lambda: gzip.compress(b"\n" * 2**22) * 1000, "limit of 250 times"),
        ("a.jsonl", lambda: '{"a":' * 100_000, "limit of 64 levels"),
        ("a.json", lambda: "[" * 100_000, "limit of 64 levels"),
    ],
)
def test_input_past_a_limit_is_refused(saved, name, make, message):
    with pytest.raises(ForewarnError, match=message):
        read_events(saved(make(), name))


fuzzed = settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
PIECES = [
    *"0123456789-+.,:;/ \"'<e\t\r\n", "", "2024", "2024-03-01", "13/02/24", " 10:00", "T", "Z",
    "+05:30", "pm", "mar", "NA", "inf", "1e400", "9" * 20, "٣", "é", "\0",
]  # fmt: skip
cells = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
times = (
    st.sampled_from(["1", "47:30", "2024-03-01", "0001-01-01 00:00+14:00", "9999-12-31"]) | cells
)
options = st.fixed_dictionaries(
    {},
    optional={
        "time_format": st.sampled_from(["day-first", "excel", "%s", "%Y%m%d", "%H", "%", "%Q%z"]),
        "timezone": st.just("America/Sao_Paulo"),
        "time_unit": st.sampled_from(["ms", "years"]),
        "decimal": st.sampled_from(".,"),
        "missing": st.lists(cells, max_size=2),
    },
)
elements = [
    "entity", "time", "variable", "value", "resourceType", "subject", "reference", "code", "coding",
    "valueQuantity", "effectiveDateTime", "issued", "component", "status", "entry", "id", "gender",
]  # fmt: skip
leaves = st.sampled_from([None, True, 1.5, "Observation", "Patient", "Bundle", "\ud800"]) | times
objects = st.recursive(
    leaves,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(elements), inner),
    max_leaves=6,
)


def reads_or_refuses(source, **options):
    """Any error but ours fails the test, and so does a result that breaks the table's contract."""
    with contextlib.suppress(ForewarnError):
        converted = convert(source, **options)
        rows = converted.shards.outline.rows
        assert rows["value"].is_finite().all()
        assert not rows["entity"].has_nulls() and not rows["variable"].has_nulls()
        assert converted.variables["rows"].sum() == converted.table.height > 0
        assert str(converted)


@fuzzed
@given(st.lists(st.tuples(times, cells, st.none() | times), min_size=1, max_size=3), options)
def test_fuzzed_cells(rows, options):
    frame = pl.DataFrame(rows, dict.fromkeys(["time", "value", "end"], pl.String), orient="row")
    reads_or_refuses(frame.with_columns(entity=pl.lit("a"), variable=pl.lit("x")), **options)


@fuzzed
@given(
    st.sampled_from([HEAD, "entity;time;x;y\n", "time\tentity\tlabel\n", ""]),
    st.lists(st.lists(cells, max_size=5).map(",".join), max_size=4).map("\n".join),
    st.binary(max_size=3),
)
def test_fuzzed_text_files(saved, head, body, junk):
    path = saved((head + body).encode() + junk)
    reads_or_refuses(path)
    with contextlib.suppress(ForewarnError):
        events = read_events([{"entity": 1, "time": 1, "variable": "x"}])
        assert not read_times(path, events, "labels")["label"].has_nulls()


@fuzzed
@given(st.booleans(), st.dictionaries(st.sampled_from(elements), objects, max_size=3))
def test_fuzzed_json_and_fhir(saved, is_fhir, changes):
    row = {"entity": "a", "time": 1, "variable": "x"}
    result = {
        "resourceType": "Observation", "subject": {"reference": "Patient/7"},
        "code": {"text": "x"}, "issued": "2024", "valueQuantity": {"value": 1},
    }  # fmt: skip
    sound = result if is_fhir else row
    reads_or_refuses(saved(f"{json.dumps(sound)}\n{json.dumps(sound | changes)}", "a.ndjson"))
