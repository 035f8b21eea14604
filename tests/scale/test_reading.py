"""Reading in shards against its twin, reading whole: the same rows, messages and errors."""

import gzip
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from forewarn import ForewarnError
from forewarn.events import read_events
from forewarn.events.shards import open_events, regrouping

ROWS = 120
ENTITY = [f"p{row // 7}" for row in range(ROWS)]
START = datetime(2024, 1, 1)


def table(**columns):
    plain = {
        "entity": ENTITY,
        "time": [row % 50 for row in range(ROWS)],
        "variable": ["pulse", "lactate"] * (ROWS // 2),
        "value": [row / 4 for row in range(ROWS)],
    }
    return pl.DataFrame(
        {name: cells for name, cells in (plain | columns).items() if cells is not None}
    )


def late(usual, odd, count=10):
    """A column whose last rows alone show something."""
    return ((usual if isinstance(usual, list) else [usual]) * ROWS)[: ROWS - count] + [odd] * count


TABLES = {
    "plain": table(),
    "a rarer spelling": table(variable=late("lactate", "Lactate", 30)),
    "values only late": table(value=late(None, 1.5)),
    "fixed only late": table(time=late(3, None, 20)),
    "mostly fixed": table(time=late(None, 3, 20)),
    "one fraction of time": table(time=late(3.0, 3.5, 1)),
    "day first, shown late": table(time=late("01/02/2024 10:00", "25/02/2024 10:00")),
    "like a spreadsheet's dates at first": table(time=late(45000, 90000)),
    "decimal commas, shown late": table(value=late("1,250", "1.002,5")),
    "decimal commas, after thousands": table(value=late("1.250", "1.002,5", 30)),
    "flags, units and pairs": table(value=late(["4", "7.2 H", "5 mg", "9/8", "6"], "120/80 mmHg")),
    "yes among bits": table(value=late(["0", "1", "1", "2"], "Yes")),
    "a unit in two spellings": table(unit=late("mm Hg", "mmHg", 70)),
    "words among numbers": table(value=late(["4", "-", "007", "5"], "2 to 3")),
    "remarks, late": table(value=late(["4", "5", "high"], "~7", 30)),
    "remarks among words": table(value=late(["4", "a", "b"], "~7", 30)),
    "dates among offsets": table(time=late("2024-03-01T23:30:00-05:00", "2024-03-04", 30)),
    "nobody": table(entity=late(ENTITY, "NA", 25)),
    "no entity": table(entity=late(ENTITY, None, 25)),
    "padded names": table(entity=late(ENTITY, " p0 ")),
    "integers saved as floats": table(entity=[f"{row // 7}.0" for row in range(ROWS)]),
    "floats, but not all": table(entity=late([f"{row // 7}.0" for row in range(ROWS)], "x")),
    "integer names": table(entity=[row // 7 for row in range(ROWS)]),
    "units": table(unit=late("mmol/L", "mg/dL")),
    "ends, some reversed": table(end=late([None, 99], 0), available=late(None, 70)),
    "an offset, late": table(time=late("2024-03-01T10:00:00Z", "2024-03-01T23:30:00-05:00")),
    "bare dates": table(time=[date(2024, 1, 1) + timedelta(row % 9) for row in range(ROWS)]),
    "padded dates, and an hourly variable that starts at midnight": table(
        time=[START + timedelta(hours=24 * i if i % 2 or i < 8 else i) for i in range(ROWS)],
        end=[START + timedelta(days=row) for row in range(ROWS)],
    ),
    "local dates in UTC": table(time=[f"2024-03-{1 + i // 5:02}T05:00Z" for i in range(ROWS)]),
    "an attribute that ends as text": table(room=late("1.50", "B")),
    "an attribute that starts empty": table(room=late(None, "12")),
    "wide": table(
        time=range(ROWS), variable=None, value=None, pulse=late(70.0, None), lactate=late(None, 2.0)
    ),
    "MEDS": pl.DataFrame(
        {"subject_id": np.arange(ROWS) // 7, "time": [START] * ROWS, "code": ["LAB"] * ROWS,
         "numeric_value": np.arange(ROWS, dtype=np.float32)}
    ),
}  # fmt: skip


def in_shards(path, **options):
    with open_events(path, options) as events:
        assert len(events.shards) > 2
        return events.outline, events.load()


def about_data(caplog):
    return [each.getMessage() for each in caplog.records if getattr(each, "about_data", True)]


def assert_same(path, caplog, **options):
    whole = read_events(path, **options)
    told = about_data(caplog)
    caplog.clear()
    outline, loaded = in_shards(path, **options)
    assert about_data(caplog) == told
    assert_frame_equal(
        *(
            each.to_frame().sort("entity", "variable", maintain_order=True)
            for each in (loaded, whole)
        )
    )
    for fact in ("clock", "reading", "skipped", "known_until"):
        assert getattr(outline, fact) == getattr(whole, fact), fact
    adds_rows = options.keys() & {"fixed_columns", "recipe"} or path.suffix == ".toml"
    assert outline.row_count == whole.row_count or adds_rows
    assert outline.entities.equals(whole.entities) and outline.variables.equals(whole.variables)
    assert outline.restore(pl.Series([0])).dtype == whole.restore(pl.Series([0])).dtype


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_shards_read_as_the_whole_does(name, mixed, stored, streaming, caplog):
    rows = TABLES[name]
    if mixed:
        rows = rows.with_columns(pl.first().shuffle(1))
    streaming(20 * rows.width)
    assert_same(stored(rows), caplog)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_fixed_column_gives_one_row_however_it_is_cut(mixed, stored, streaming, caplog):
    rows = TABLES["wide"].with_columns(age=pl.col("entity").str.len_chars())
    rows = rows.sample(fraction=1, shuffle=mixed, seed=1)
    streaming(100)
    assert_same(stored(rows), caplog, fixed_columns=["age"])


@pytest.mark.parametrize("mixed", [False, True])
def test_groups_and_derived_variables_are_the_same_in_shards(mixed, stored, streaming, caplog):
    rows = table(variable=["pulse 1", "lactate", "pulse 2"] * 40, available=[None, 60] * 60)
    path = stored(rows.sample(fraction=1, shuffle=mixed, seed=1))
    (recipe := path.with_suffix(".toml")).write_text(
        'aliases = {"pulse*" = "pulse", "x*" = "x"}\n'
        'derive = {ratio = "pulse / lactate / 1.8", impossible = "pulse + pH"}'
    )
    streaming(100)
    assert_same(path, caplog, recipe=str(recipe))
    assert "ratio" in read_events(path, recipe=str(recipe)).to_frame()["variable"]


def test_files_with_other_columns_and_folders_that_name_one(tmp_path, streaming, caplog):
    for site, rows in [("a", table()), ("b", table(end=[60] * ROWS)), ("c", table().clear())]:
        (tmp_path / f"site={site}").mkdir()
        rows.write_parquet(tmp_path / f"site={site}" / "0.parquet")
    streaming(200)
    assert_same(tmp_path, caplog)


@pytest.mark.parametrize(
    "first, second",
    [
        (
            table(entity=[row // 7 for row in range(ROWS)]),
            table(entity=[f"{row // 7}.0" for row in range(ROWS)]),
        ),
        (table(), table(time=[timedelta(minutes=row) for row in range(ROWS)])),
        (table(value=late("1,250", "1.002,5", 30)), table(value=late("1,250", "2.5", 30), room=1)),
    ],
    ids=["names", "clock", "decimal mark"],
)
def test_files_with_other_columns_have_other_spellings(first, second, tmp_path, streaming, caplog):
    first.write_parquet(tmp_path / "a.parquet")
    second.write_parquet(tmp_path / "b.parquet")
    (tmp_path / "b.parquet.tmp").write_text("passed over")
    streaming(200)
    assert_same(tmp_path, caplog)


def test_a_file_that_is_replaced_meanwhile_stops_the_run(stored, streaming):
    streaming(80)
    with open_events(stored(table()), {}) as events:
        stored(pl.concat([table(entity=["newcomer"] * ROWS), table()]))
        with pytest.raises(ForewarnError, match="changed while it was being read"):
            events.load()


def test_a_file_for_each_entity(tmp_path, streaming, caplog):
    for (name,), rows in table().group_by("entity"):
        rows.drop("entity").write_parquet(tmp_path / f"{name}.parquet")
    streaming(60)
    assert_same(tmp_path, caplog)


@pytest.mark.parametrize(
    "rows",
    [
        table(time=late("2024-03-01 10:00", "soon", 1)),
        table(time=["01/02/2024"] * ROWS),
        table(time=late("2024-03-01T10:00:00Z", "2024-03-01 10:00", 20)),
        table(value=["1,250"] * ROWS),
        table(value=late("1.020", "37,5", 1)),
        table(entity=[None] * ROWS),
        table(time=None),
        table(
            time=[row if row < 30 else row // 4 for row in range(ROWS)],
            variable=None,
            value=None,
            loinc=[50912, 50971] * (ROWS // 2),
            amount=1.5,
        ),  # only its first piece looks wide
    ],
)
def test_bad_input_is_refused_in_the_same_words(rows, stored, streaming):
    streaming(80)
    with pytest.raises(ForewarnError) as whole:
        read_events(stored(rows))
    with pytest.raises(ForewarnError) as cut:
        in_shards(stored(rows))
    assert str(cut.value) == str(whole.value)


@pytest.mark.parametrize(
    "usual, odd", [("25/02/2024", "02/25/2024"), ("3", "2024-03-01"), ("2024-03-01", "3")]
)
def test_pieces_that_spell_time_differently_are_refused(usual, odd, stored, streaming):
    streaming(80)
    with pytest.raises(ForewarnError, match="row 101"):
        in_shards(stored(table(time=late(usual, odd, 20))))


def text(rows=None, **style):
    return (table() if rows is None else rows).write_csv(**style)


def with_line(number, line, content=None):
    lines = (content or text()).split("\n")
    return "\n".join([*lines[: number - 1], line, *lines[number:]])


NOTES = table(note=late(["two\nlines", 'a "word"', None, "a, b\n\nc\n"], "naïve"))
CSV = {
    "quoted line breaks": text(NOTES).encode(),
    "a quote only late": text(table(note=late("a", "b,c", 1))).encode(),
    "a title, empty rows and the header again": (
        'Ward 5" export\n\n' + with_line(70, "\n,,,\nentity,time,variable,value\n" * 9)
    ).encode(),
    "decimal commas": text(table(value=late("1.250", "1.002,5")), separator=";").encode(),
    "day first": text(TABLES["day first, shown late"], separator="\t").encode(),
    "short rows": text(table(unit=late("mg", None, 90))).replace(",\n", "\n").encode(),
    "spaces": text(quote_style="always").replace('","', '", "').encode(),
    "carriage returns": text(line_terminator="\r").encode(),
    "a byte-order mark": text(NOTES, line_terminator="\r\n").encode("utf-8-sig"),
    "Windows-1252 only late": text(NOTES).encode("cp1252"),
    "packed UTF-16": gzip.compress(text(NOTES).encode("utf-16")),
}


@pytest.mark.parametrize("name", CSV)
def test_a_csv_file_is_read_as_the_whole_is(name, tmp_path, streaming, caplog):
    (path := tmp_path / "events.csv").write_bytes(CSV[name])
    streaming(100)
    assert_same(path, caplog)


def test_csv_and_parquet_files_for_each_entity(tmp_path, streaming, caplog):
    for (name,), rows in table(entity=late("a", "b", 50)).group_by("entity"):
        rows.drop("entity").write_csv(tmp_path / f"{name}.csv")
    table(entity=None).write_parquet(tmp_path / "c.parquet")
    streaming(60)
    assert_same(tmp_path, caplog)


@pytest.mark.parametrize(
    "content, words",
    [
        (with_line(100, "p1,soon,pulse,1", with_line(9, "")), "line 100: 'soon'"),
        (text(NOTES).replace("p14,0,", "p14,0,,,"), "line 202 has more cells"),
        (with_line(50, 'p1,2,"pulse,1'), "line 50 has more cells"),
        (with_line(90, 'p1,2,"pulse,1\np1,3,pulse",1'), "line 90 has a quote that is closed"),
        (with_line(3, "p1,2,pulse,") + "p1,2", "line 122 has 2 of the header's 4 cells"),
        (with_line(100, "x" * (2**23 + 1)), "line 100 is longer than the limit"),
    ],
    ids=["time", "cells", "stray quote", "two stray quotes", "cut off", "long line"],
)
def test_a_damaged_csv_file_is_refused_in_the_same_words(content, words, tmp_path, streaming):
    (path := tmp_path / "events.csv").write_text(content)
    streaming(100)
    with pytest.raises(ForewarnError, match=words) as whole:
        read_events(path)
    with pytest.raises(ForewarnError) as cut:
        in_shards(path)
    assert str(cut.value) == str(whole.value)


RECIPE = """
database = "sqlite:///ward.db"
derive = {twice = "2 * lactate"}

[[events]]
file = "people.csv"
columns = ["weight"]
fixed = ["age"]

[[events]]
query = "select * from vitals"
variable = "label"
lookup = {query = "select * from items", on = "item"}
drop = {item = ["3", "4"]}

[[events]]
file = "labs.csv.gz"
keep = {variable = ["lactate"]}
"""


@pytest.fixture
def site(tmp_path):
    """A recipe. The query's values start empty, and then are whole, fractions and words."""
    values = [None] * 30 + [80] * 30 + [80.5] * 30 + ["AF", 7] * 15
    rows = [(name, row, row % 3 + 1, values[row]) for row, name in enumerate(ENTITY)]
    with closing(sqlite3.connect(tmp_path / "ward.db")) as db, db:
        db.execute("create table items as select 1 item, 'HR' label union select 2, 'rhythm'")
        db.execute("create table vitals (entity, time, item, value)")
        db.executemany("insert into vitals values (?, ?, ?, ?)", rows)
    people = table(variable=None, value=None, weight=range(ROWS), age=[70] * ROWS)
    people.write_csv(tmp_path / "people.csv")
    (tmp_path / "labs.csv.gz").write_bytes(gzip.compress(text().encode()))
    (tmp_path / "site.toml").write_text(RECIPE)
    return tmp_path / "site.toml"


def test_a_recipe_of_queries_and_files(site, streaming, caplog):
    streaming(100)
    assert_same(site, caplog)
    assert "100 rows (left out by the recipe)" in caplog.text


def test_a_bad_row_of_a_query_is_named(site, streaming):
    with closing(sqlite3.connect(site.with_name("ward.db"))) as db, db:
        db.execute("update vitals set time = 'soon' where rowid = 101")
    streaming(100)
    with pytest.raises(ForewarnError, match=r"query of \[\[events]] 2, row 101: 'soon'"):
        in_shards(site)


def test_an_unpacked_copy_does_not_stay(streaming, tmp_path, monkeypatch):
    (path := tmp_path / "events.csv.gz").write_bytes(CSV["packed UTF-16"])
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    streaming(100)
    with open_events(path, {}):
        assert [copy.read_text() for copy in scratch.glob("*/*")] == [text(NOTES)]
    assert not any(scratch.iterdir())


def test_regrouped_rows_are_private_and_do_not_stay(stored, streaming, tmp_path, monkeypatch):
    path, scratch = stored(table(), "by time"), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    streaming(40)
    with pytest.raises(KeyError), open_events(path, {}):
        [folder] = scratch.iterdir()
        assert any(folder.iterdir()) and not folder.stat().st_mode & 0o077
        raise KeyError
    assert not any(scratch.iterdir())


def test_a_command_that_is_terminated_leaves_no_rows_behind(mail, stored, tmp_path):
    stopping = """
import os, signal, time
from forewarn.cli import main
from forewarn.api import changes
from forewarn.events.shards import opening
opening.SHARD_CELLS, opening._HELD_SHARDS = 8000, 0
changes.read_log = lambda *_, **__: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(30))
main()
"""
    (scratch := tmp_path / "scratch").mkdir()
    ran = subprocess.run(
        [sys.executable, "-c", stopping, "changes", stored(mail, "by time")],
        env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, text=True,
    )  # fmt: skip
    assert f"regrouped in {scratch}" in ran.stderr and ran.returncode == 143
    assert not any(scratch.iterdir())


def test_too_many_mixed_rows_are_refused(stored, streaming, monkeypatch):
    monkeypatch.setattr(regrouping, "MOST_PIECES", 5)
    streaming(40)
    with pytest.raises(ForewarnError, match="sorted or partitioned by entity"):
        in_shards(stored(table(), "by time"))
