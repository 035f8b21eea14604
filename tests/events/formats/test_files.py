import gzip
import json
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt

from forewarn import ForewarnError
from forewarn.events import read_events, write_table

CLEAN = "entity,time,variable,value\nMüller,1,T °C,37.5\n007,2,base excess,-3.25\n"
ROWS = [("Müller", 1, "T °C", 37.5, None), ("007", 2, "base excess", -3.25, None)]
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)

AS_SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padding": CLEAN.replace(",", " , "),
    "quotes": "".join(f'"{line}"\n' for line in CLEAN.replace(",", '","').splitlines()),
    "quotes behind spaces": CLEAN.replace(",", ", ").replace("T °C", '"T °C"'),
    "protected zeros": CLEAN.replace("007", '="007"'),
    "title": 'Ward 4, "east; all\n\ntime,2024-03-01\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "letter case": CLEAN.replace("entity", " ENTITY ").replace("value", "Value"),
    "empty rows": HEADER + "\n" + FIRST + ",,,\n  \n" + SECOND + "\n\n",
    "files joined": HEADER + FIRST + HEADER + SECOND,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "row index": f",{HEADER}0,{FIRST}1,{SECOND}",
    "typeset minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_really_saved_reads_as_the_clean_one(saved, name):
    events = read_events(saved(AS_SAVED[name]))
    assert (events.to_frame().rows(), events.skipped) == (ROWS, {})


def test_valid_utf8_is_never_taken_for_another_encoding(tidy):
    assert tidy("entity,time,HR\n101,12,−3\n")["value"][0] == -3


def test_another_encoding_or_separator_can_be_named(tidy):
    content = (HEADER + "Иванов,1,пульс,80\n").replace(",", "~").encode("cp1251")
    assert tidy(content, encoding="windows-1251", separator="~").row(0)[:3] == (
        "Иванов",
        1,
        "пульс",
    )


@pytest.mark.parametrize("mark", ",\t")
def test_a_quote_inside_a_cell_is_a_character(tidy, mark):
    content = (HEADER + 'a,1,5" needle,1\na,2,x,2\n').replace(",", mark)
    assert tidy(content)["variable"].to_list() == ['5" needle', "x"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "a,3,K,4,5\n", "line 4 has a cell with no header"),
        (CLEAN + FIRST * 20 + "a,3,K,4,5\n", "line 24 has more cells"),
        (CLEAN + 'a,3,"K,4\n' + FIRST, "line 4 .* stray quote"),
        (CLEAN + "a,3,fall,\na,3,gluc", "line 5 has 3 of the header's 4 cells.* cut off"),
        (CLEAN + "a,3,", "line 4 has 3 of the header's 4 cells.* cut off"),
        (CLEAN.replace("T °C", '"T, °C"') + 'a,3,fall,""\na,3,gluc', "line 5 .* cut off"),
        ("Title\n\n" + HEADER + "\n" + FIRST + "a,soon,x,1\n", "line 6: 'soon'"),
        ("entity,time,variable,value,value\na,1,x,1,2\n", "two columns named 'value'"),
        ("", "nothing in it"),
        (HEADER, "no rows"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\x03\x04", "Unpack it"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(tidy, content, message):
    with pytest.raises(ForewarnError, match=f"table.csv.*{message}"):
        tidy(content)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ("a,3,fall,\n\n,,\na,4,fall,", ""),
        ('a,3,"fall,\nor slip",\na,4,fall,""\n', ""),
        ("a,3,fall\na,4,fall,\n", "line 4 has 3 of the header's 4 cells. The last"),
        ("a,3,fall\na,4,fall", "line 4 has 3 of the header's 4 cells, and 1 more line"),
    ],
)
def test_rows_that_lack_their_last_cells_are_read_and_pointed_out(tidy, caplog, rows, told, ending):
    assert tidy((CLEAN + rows).replace("\n", ending))["value"].to_list() == [
        37.5,
        -3.25,
        None,
        None,
    ]
    assert told in caplog.text and bool(told) == ("header's" in caplog.text)


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize("earlier", ["a,1,K,4,mM", "a,1,pH,7"])
def test_a_last_row_may_be_the_shortest_where_no_row_ends_empty(tidy, caplog, earlier, ending):
    read = tidy(f"entity,time,variable,value,unit\n{earlier}\na,2,fall{ending}")
    assert read.row(1) == ("a", 2, "fall", None, None)
    assert "line 3 has 3 of the header's 5 cells" in caplog.text
    assert ("cut off" in caplog.text) == (earlier.endswith("mM") and not ending)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx"])
@pytest.mark.parametrize(
    "times", [("1", "2.5"), ("2024-03-01", "2024-03-02 10:00"), ("2024-03-01 10:00+05:00",) * 2]
)
def test_what_is_written_reads_back_the_same(tidy, tmp_path, suffix, times):
    first, second = times
    table = tidy(
        "entity,time,variable,value,end\n"
        f"007,{first},x,<0.01,\n007,{second},x,1.23456789012e-7,\n7,,sex,f,\n"
        f"=1+1,{first},@dip,+,{second}\n7,{second},fall,,\n7,{second},note,'=quoted,\n"
    )
    write_table(table, tmp_path / f"out{suffix}")
    assert read_events(tmp_path / f"out{suffix}").to_frame().rows() == table.rows()


def test_pandas_with_mixed_cells_an_index_and_a_zone():
    frame = pd.DataFrame(
        {
            "entity": pd.array([2**53 + 1, 7, 7], "Int64"),
            "time": pd.to_datetime(["2024-07-01 10:00", None, "2024-07-02 10:00"]),
            "variable": pd.Categorical(["x", "sex", "fall"]),
            "value": [1.5, "f", float("nan")],
        }
    )
    frame["time"] = frame["time"].dt.tz_localize("Europe/London")
    read = read_events(frame.set_index("entity")).to_frame()
    assert read.drop("time").rows() == [
        (str(2**53 + 1), "x", 1.5, None), ("7", "sex", None, "f"), ("7", "fall", None, None),
    ]  # fmt: skip
    assert read["time"][0].isoformat() == "2024-07-01T10:00:00+01:00"


def test_json_whose_keys_and_types_vary(saved):
    records = [
        {"entity": 7, "time": 1, "variable": "fall"},
        {"entity": "7", "time": 2.5, "variable": "x", "value": 3, "tags": ["a"]},
        {"entity": "007", "time": "3", "variable": "x", "value": "<1"},
    ]
    lines = saved("\n".join(map(json.dumps, records)), "rows.jsonl")
    for source in (records, lines, saved(json.dumps(records, indent=1), "rows.json")):
        assert read_events(source).to_frame().rows() == [
            ("7", 1, "fall", None, None), ("7", 2.5, "x", 3, None), ("007", 3, "x", 1, "<1"),
        ]  # fmt: skip


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_excel_under_a_title_among_other_sheets(tmp_path):
    rows = [[], [None, "Ward 4"], [None, "Entity", "Time", "Variable", "Value"]]
    rows += [
        [None, 7, date(2024, 3, 1), "x", 0.100000000001],
        [None, "007", date(2024, 3, 2), "x", "#N/A"],
    ]
    path = workbook(tmp_path / "a.xlsx", notes=[["Exported", "today"]], data=rows)
    last = datetime(2024, 3, 1, 23, 59, 59, 999999)
    assert read_events(path).to_frame().rows() == [
        ("7", datetime(2024, 3, 1), "x", 0.100000000001, None, last)
    ]
    workbook(path, march=rows, april=rows)
    with pytest.raises(ForewarnError, match="march, april.*sheet="):
        read_events(path)
    assert read_events(path, sheet="april").rows.height == 1


def test_excel_midnight_among_other_hours_is_not_a_bare_date(tmp_path):
    rows = [
        [],
        [None, "entity", "time", "end", "x"],
        [None, "a", datetime(2024, 3, 1), date(2024, 3, 1), 1],
        [None, "a", datetime(2024, 3, 1, 1), date(2024, 3, 1), 1],
    ]
    read = read_events(workbook(tmp_path / "a.xlsx", s=rows)).to_frame()
    assert "available" not in read.columns and read["end"][0].hour == 23


def test_excel_elapsed_times(tmp_path):
    rows = [["entity", "time", "x"], ["a", time(0, 7), 1], ["a", timedelta(hours=47.5), 2]]
    assert read_events(workbook(tmp_path / "a.xlsx", s=rows)).to_frame()["time"].to_list() == [
        7,
        2850,
    ]


def test_a_file_for_each_entity(saved, tmp_path):
    saved("time|HR|RR\n\n1|80|12\n", "ward/p1.psv")
    saved(gzip.compress(b"time|HR|RR\n1|90|\n"), "ward/more/p.2.psv.gz")
    saved("time|SpO2\n1|97\n", "ward/p3.psv")
    saved("About the data", "ward/README.txt")
    events = read_events(tmp_path / "ward")
    assert sorted(events.to_frame().select("entity", "value").rows()) == [
        ("p.2", 90), ("p1", 12), ("p1", 80), ("p3", 97),
    ]  # fmt: skip
    assert read_events(tmp_path / "ward/p*.psv").entities.to_list() == ["p1", "p3"]
    assert read_events(tmp_path / "ward/p1.psv", **events.reading).entities.to_list() == ["p1"]
    saved("time|HR|RR\n1|80|12\nsoon|1|1\n", "ward/p4.psv")
    with pytest.raises(ForewarnError, match="p4.psv, line 3"):
        read_events(tmp_path / "ward")


def test_shards_are_not_taken_for_entities(saved, tmp_path):
    for name in ("jan", "feb"):
        saved("patient_no,time,variable\n1,1,x\n2,1,x\n", f"ward/{name}.csv")
    with pytest.raises(ForewarnError, match="If it is 'patient_no'"):
        read_events(tmp_path / "ward")
    assert read_events(tmp_path / "ward", entity_column="patient_no").rows.height == 4


def test_partitioned_parquet(tmp_path):
    frame = pl.DataFrame({"entity": ["a", "b c"], "time": 1, "variable": "x"})
    frame.to_pandas().to_parquet(tmp_path / "set", partition_cols=["entity"])
    assert read_events(tmp_path / "set").entities.to_list() == ["a", "b c"]


@pytest.mark.parametrize("between", ["", "a,2,temp,39\n", "a,2,fall,\n" * 3])
@pytest.mark.parametrize("last", ['cut 2"', 'cut 2" deep', '"well"'])
def test_a_stray_quote_swallows_no_rows(tidy, between, last):
    with pytest.raises(ForewarnError, match="line 3 .*quote"):
        tidy(f'{HEADER}a,0,x,1\na,1,note,"tired\n{between}b,1,note,{last}\nb,2,temp,38\n')


def test_a_note_may_have_several_lines(tidy):
    note = "tired, weak,\npale, cold, and sleepy"
    assert tidy(f'{HEADER}a,1,note,"{note}"\n')["text"].to_list() == [note]


def test_an_xls_file_is_also_read_as_it_is_shown(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("ward")
    for column, header in enumerate(["entity", "time", "variable", "value"], 1):
        sheet.write(1, column, header)
    sheet.write_merge(2, 3, 1, 1, 7, xlwt.easyxf(num_format_str="000"))
    for row, day, shown in [(2, "d-mmm-yy", "0%"), (3, "yyyy-mm-dd hh:mm", "0.00")]:
        sheet.write(row, 2, datetime(2024, 3, row), xlwt.easyxf(num_format_str=day))
        sheet.write(row, 3, "SpO2")
        sheet.write(row, 4, 0.95, xlwt.easyxf(num_format_str=shown))
    book.save(tmp_path / "ward.xls")
    read = read_events(tmp_path / "ward.xls").to_frame()
    assert read.select("entity", "value").rows() == [("007", 95), ("007", 0.95)]


def test_excel_cells_are_read_as_they_are_shown(tmp_path):
    rows = [
        [None, "entity", "time", "variable", "value"],
        [None, 7, datetime(2024, 3, 1, 8), "SpO2", 0.57],
        [None, None, None, "pulse", 0.5],
        [None, 7, date(2024, 3, 2), "pulse", 90],
    ]
    path = workbook(tmp_path / "a.xlsx", other=[], s=rows)
    book = openpyxl.load_workbook(path)
    sheet = book["s"]
    sheet["B2"].number_format, sheet["E2"].number_format = "000", "0%"
    sheet["E3"].number_format = '0.0"%"'
    sheet.merge_cells("B2:B3")
    sheet.merge_cells("C2:C3")
    book.save(path)
    assert read_events(path).to_frame().select("entity", "time", "value", "available").rows() == [
        ("007", datetime(2024, 3, 1, 8), 57, None),
        ("007", datetime(2024, 3, 1, 8), 0.5, None),
        ("7", datetime(2024, 3, 2), 90, datetime(2024, 3, 2, 23, 59, 59, 999999)),
    ]
