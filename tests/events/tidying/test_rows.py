import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from forewarn import ForewarnError
from forewarn.base.errors import DataError
from forewarn.events import read_events

HEAD = "entity,time,variable,value\n"


def test_identifiers_are_text(tidy):
    assert tidy(HEAD + "007,1,0117,1\n7,1,117,2\n").select("entity", "variable").rows() == [
        ("007", "0117"), ("7", "117"),
    ]  # fmt: skip
    assert tidy(HEAD + "7.0,1,x,1\n10.0,1,x,1\n")["entity"].to_list() == ["7", "10"]
    assert tidy(HEAD + "7.0,1,x,1\n7.1,1,x,1\n")["entity"].to_list() == ["7.0", "7.1"]


@pytest.mark.parametrize("dtype", [pl.Int32, pl.UInt64, pl.Float64, pl.String])
@pytest.mark.parametrize("shape", ["runs", "shuffled", "large"])
def test_every_way_of_coding_entities_agrees(dtype, shape):
    ids = np.repeat(np.arange(600), 100) + (10**9 if shape == "large" else 0)
    ids = ids if shape == "runs" else np.random.default_rng(0).permutation(ids)
    frame = pl.DataFrame({"entity": pl.Series(ids).cast(dtype), "time": 1, "variable": "x"})
    events = read_events(frame)
    assert events.to_frame()["entity"].to_list() == [str(each) for each in ids]
    assert events.entities.to_list() == sorted({str(each) for each in ids})


def test_units_never_pool(tidy):
    read = tidy(
        "entity,time,variable,value,unit\n"
        "a,1,glucose,5.5,mmol/L\na,2,glucose,99, mg/dL\na,3,glucose,,\na,4,GCS,15,\n"
    )
    assert read["variable"].to_list() == ["glucose [mmol/L]", "glucose [mg/dL]", "GCS"]


def test_one_word_typed_in_several_ways_is_one_variable(saved, caplog):
    names = ["Platelets", "Platelets", "platelets", "Urée", "Ure\u0301e", "CO", "Co"]
    events = read_events(saved(HEAD + "".join(f"a,1,{name},1\n" for name in names)))
    assert events.variables.to_list() == ["CO", "Co", "Platelets", "Urée"]
    assert "'platelets' as 'Platelets'" in caplog.text
    later = read_events(saved(HEAD + "a,1,PLATELETS,1\n"), **events.reading)
    assert later.variables.to_list() == ["Platelets"]


def test_each_skipped_row_is_counted_once(saved, caplog):
    events = read_events(
        saved(
            "entity,time,end,variable,value\n"
            "a,1,,HR,80\na,2,,HR,81\na,,,HR,82\na,,,age,60\na,5,3,heparin,\na,1,,heparin,\n"
            "b,,,,\n,1,,,3\n"
        )
    )
    assert events.skipped == {
        "no entity": 1, "no variable": 1, "the end is before the start": 1,
        "no time for a variable that mostly has one": 1,
    }  # fmt: skip
    assert events.to_frame()["variable"].to_list() == ["HR", "HR", "age", "heparin"]
    assert events.entities.to_list() == ["a", "b"]
    assert "1 row (no entity)" in caplog.text


def test_no_row_left_is_bad_input(tidy):
    with pytest.raises(ForewarnError, match="end is before the start"):
        tidy("entity,time,end,variable\na,5,3,heparin\n")


def test_a_given_column_must_exist_but_a_remembered_one_need_not(saved):
    renamed = saved("mrn,when,test,result\na,1,x,2\n", "renamed.csv")
    with pytest.raises(ForewarnError, match="mrn, when, test, result.*entity_column="):
        read_events(renamed)
    names = {"entity": "MRN", "time": "when", "variable": "test", "value": "result"}
    events = read_events(renamed, **{f"{role}_column": name for role, name in names.items()})
    plain = saved(HEAD + "a,1,x,2\n")
    for source in (renamed, plain):
        assert read_events(source, **events.reading).rows.equals(events.rows)
    with pytest.raises(ForewarnError, match="no column 'result'"):
        read_events(plain, value_column="result")


def test_a_wide_table(tidy):
    content = "id,day,sex,bili,chol,label,died\n1,0,f,14.5,261,1,1\n1,192,f,21.3,NA,1,1\n"
    options = {"entity_column": "id", "time_column": "day", "skip_columns": ["died"]}
    assert tidy(content, fixed_columns=["sex"], **options).rows() == [
        ("1", None, "sex", None, "f"), ("1", 0, "bili", 14.5, None),
        ("1", 192, "bili", 21.3, None), ("1", 0, "chol", 261, None),
    ]  # fmt: skip
    with pytest.raises(ForewarnError, match="'bili' changes for entity '1'"):
        tidy(content, fixed_columns=["bili"], **options)


def test_a_long_table_under_other_headers_is_not_taken_for_wide(tidy):
    assert set(tidy("entity,time,HR,rhythm\na,1,80,sinus\n")["variable"]) == {"HR", "rhythm"}
    for rest in ("itemid,valuenum\na,1,7,80", "Name,Wert\na,1,7,80", "was,Wert\na,1,HF,80"):
        with pytest.raises(ForewarnError, match="variable_column="):
            tidy("entity,time," + rest)
    content = "entity,time,test,result\na,1,HR,80\na,2,RR,12\n"
    with pytest.raises(ForewarnError, match="variable_column="):
        tidy(content)
    assert set(tidy(content, wide=True)["variable"]) == {"test", "result"}


def test_attributes_are_kept_and_cannot_pass_for_our_columns(tidy):
    read = tidy("entity,time,variable,peer,offset,text\na,1,send,007,3,hello\n")
    assert read.row(0, named=True) == {
        "entity": "a", "time": 1, "variable": "send", "value": None, "text": None,
        "peer": "007", "offset_": 3, "text_": "hello",
    }  # fmt: skip


def test_some_entities(saved):
    events = read_events(saved(HEAD + "a,1,x,1\nb,2,y,2\nc,3,x,3\n")).of(["c", "b", "z"])
    assert events.rows["entity"].to_physical().to_list() == [0, 1]
    assert events.to_frame()["entity"].to_list() == events.entities.to_list() == ["b", "c"]


def test_importing_stays_light():
    heavy = "{'numba', 'pandas', 'pyarrow', 'pydantic', 'fastexcel'}"
    code = f"import sys, forewarn.events; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_identifiers_that_a_spreadsheet_has_rounded_are_refused(tidy):
    with pytest.raises(ForewarnError, match="line 3: '1.23457E.11'.*rounded"):
        tidy(HEAD + "1E5,1,x,1\n1.23457E+11,1,x,1\n")


def test_an_unknown_entity_is_nobody_among_numbered_ones(tidy, caplog):
    assert tidy(HEAD + "7.0,1,x,1\nNA,1,x,2\nNULL,1,x,3\n")["entity"].to_list() == ["7"]
    assert "2 rows (no entity)" in caplog.text
    assert tidy(HEAD + "JB,1,x,1\nNA,1,x,2\n")["entity"].to_list() == ["JB", "NA"]


@pytest.mark.parametrize(
    ("times", "form"),
    [(["24/03/01", "24/03/02"], "%y/%m/%d"), (["202403011030", "202403021130"], "%Y%m%d%H%M")],
)
def test_dates_with_a_second_reading_are_asked_about(tidy, times, form):
    content = HEAD + "".join(f"a,{time},x,1\n" for time in times)
    with pytest.raises(ForewarnError, match=form):
        tidy(content)
    days = tidy(content, time_format=form)["time"].dt.to_string("%F")
    assert days.to_list() == ["2024-03-01", "2024-03-02"]


@pytest.mark.parametrize("time", ["0930", "9.30"])
def test_a_time_of_day_without_a_colon_is_no_plain_number(tidy, time):
    content = f"entity,date,time,variable\na,2024-03-01,{time},x\n"
    with pytest.raises(ForewarnError, match="time of day on 'date'"):
        tidy(content)
    assert tidy(content, time_unit="minutes").height == 1


def test_times_left_blank_by_merged_cells_are_no_fixed_facts(tidy):
    rows = "entity,time,variable,value\np,1,pulse,70\np,,lactate,2\np,2,pulse,90\np,,lactate,{}\n"
    with pytest.raises(DataError, match="'lactate' keeps changing") as raised:
        tidy(rows.format(6))
    assert (raised.value.row, raised.value.column) == (3, "time")
    assert raised.value.source.endswith("table.csv")
    assert tidy(rows.format(2))["time"].null_count() == 2
