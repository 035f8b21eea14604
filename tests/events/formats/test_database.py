import json
import sqlite3
import traceback
from contextlib import closing

import polars as pl
import pytest

import forewarn
from forewarn import DataError, OptionError
from forewarn.base.clock import TICKS
from forewarn.events import read_events, read_times
from forewarn.events.formats import database

RECIPE = """
time_unit = "hours"
database = "sqlite:///ward%231.db"

[[events]]
query = "select * from vitals where mrn like '0%' -- not the :tests; delete those"
entity = "mrn"
lookup = { query = "select * from items;", on = "item" }

[labels]
query = "select '007' as entity, 9 as time, 1 as label"

[outcomes]
query = "with died as (select '007' as entity, 30 as time) select * from died"

[stays]
query = "select '007' as entity, 0 as start, null as 'end'"
"""


@pytest.fixture
def recipe(saved, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ward#1.db")) as db:
        db.executescript("""
            create table items (item, variable);
            insert into items values (1, 'HR'), (2, 'rhythm');
            create table vitals (mrn, time, item, value);
            insert into vitals values ('007', 1, 1, 80), ('007', 2.5, 1, 90.5), ('007', 3, 2, 'AF'),
                ('007', 4, 2, null), ('test', 5, 1, 0);
        """)
    return saved(RECIPE, "ehr.toml")


@pytest.mark.parametrize("chunk", [1, 2, 100])
def test_queries_are_sources_whatever_the_size_of_a_chunk(recipe, monkeypatch, chunk):
    monkeypatch.setattr(database, "CHUNK_ROWS", chunk)
    events = read_events(recipe)
    assert events.to_frame().rows() == [
        ("007", 1, "HR", 80, None),
        ("007", 2.5, "HR", 90.5, None),
        ("007", 3, "rhythm", None, "AF"),
        ("007", 4, "rhythm", None, None),
    ]
    assert read_times(recipe, events, "labels").rows() == [("007", 9 * TICKS, "1")]
    assert read_times(recipe, events, "outcomes").rows() == [("007", 30 * TICKS)]
    assert read_times(recipe, events, "stays").rows() == [("007", 0, None)]


def test_the_address_may_come_from_the_environment_or_the_caller(recipe, monkeypatch):
    expected, url = read_events(recipe).rows, f"sqlite:///{recipe.parent}/ward%231.db"
    recipe.write_text(RECIPE.replace("sqlite:///ward%231.db", "${EHR}"))
    with pytest.raises(DataError, match="environment variable EHR"):
        read_events(recipe)
    assert read_events(url, recipe=str(recipe)).rows.equals(expected)
    monkeypatch.setenv("EHR", url)
    assert read_events(recipe).rows.equals(expected)


def test_a_model_holds_neither_address_nor_query_and_can_run_none(recipe, saved):
    stored = json.dumps(read_events(recipe).reading)
    assert "ward" not in stored and "select" not in stored
    saved("entity,time,variable\na,1,x\n", "rows.csv")
    sections = [{"file": "rows.csv"}, {"query": "select * from vitals"}]
    forged = {"recipe": {"database": "sqlite:///ward%231.db", "events": sections}}
    with pytest.raises(DataError, match="A model stores neither"):
        read_events(recipe.parent, remembered=forged)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("delete from vitals returning *", "one SELECT"),
        ("select 1; drop table vitals", "one SELECT"),
        ("with x as (select 1) update vitals set value = 0", "without 'update'"),
        ("vacuum into 'copy.db'", "one SELECT"),
        ("select * from labs", r"query of \[\[events\]\] 1 failed: no such table: labs"),
        ("select mrn, mrn from vitals", "two columns named 'mrn'"),
        ("select 1 entity, 'noon' time, 'x' variable", "1, row 1: 'noon'"),
        ("select mrn entity, time, item variable from vitals where 0", "has no rows"),
    ],
)
def test_a_faulty_query_changes_nothing(recipe, query, message):
    recipe.write_text(f'database = "sqlite:///ward%231.db"\n[[events]]\nquery = "{query}"')
    before = {path: path.read_bytes() for path in recipe.parent.iterdir()}
    with pytest.raises(DataError, match=message):
        read_events(recipe)
    assert {path: path.read_bytes() for path in recipe.parent.iterdir()} == before


def test_the_file_is_opened_read_only_and_never_made_or_replaced(recipe):
    connection = database.connected("sqlite:///ward%231.db", recipe.parent)
    with connection as opened, pytest.raises(Exception, match="readonly"):
        opened.connection.exec_driver_sql("delete from vitals")
    with pytest.raises(DataError, match="is no file"):
        read_events(f"sqlite:///{recipe.parent}/absent.db")
    with pytest.raises(DataError, match="is a database. Give it as sqlite:///"):
        read_events(recipe.parent / "ward#1.db")
    (link := recipe.with_name("out.csv")).hardlink_to(recipe.with_name("ward#1.db"))
    with pytest.raises(OptionError, match="is an input"):
        forewarn.convert(recipe).save(link)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@/ehr?host={folder}",
        "postgresql://me@/ehr?host={folder}&password=hunter2",
        "postgresql://me:a@hunter2@/ehr?host={folder}",
        "postgresql://me:hunter2",
        "postgresql+absent://me:hunter2@/ehr",
        "jdbc:postgresql://me:hunter2@/ehr",
        "sqlite://me:hunter2@/ehr",
    ],
)
def test_no_error_shows_a_password(saved, tmp_path, caplog, url):
    url = url.format(folder=tmp_path)  # where no server listens
    caplog.set_level("DEBUG")
    for source in (url, saved(f'database = "{url}"\n[[events]]\nquery = "select 1"', "r.toml")):
        with pytest.raises(DataError, match="The database") as caught:
            forewarn.convert(source)
        assert caught.value.__context__ is None
        assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_identifiers_too_long_for_a_float_stay_whole(recipe):
    with database.connected("sqlite:///ward%231.db", recipe.parent) as opened:
        table = opened.query("select 9007199254740993 id union all select 0.5", "ids")
    assert table.frame["id"].cast(pl.String).to_list() == ["9007199254740993", "0.5"]
