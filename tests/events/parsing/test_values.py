import json

import polars as pl
import pytest

from forewarn import ForewarnError
from forewarn.events import read_events

HEAD = "entity;time;variable;value\n"


def table(*values):
    return HEAD + "".join(f"a;{time};x;{value}\n" for time, value in enumerate(values))


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["4,5", "-3,25", "7"], [4.5, -3.25, 7]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["(3.25)", "1,200.50-"], [-3.25, -1200.5]),
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1.250.000", "125.000"], [1250000, 125000]),
        (["1 234,5", "1'234.5", "1,23,456"], [1234.5, 1234.5, 123456]),
        (["−3", " 4 ", "+5", "1e3", ".5", "３７．５"], [-3, 4, 5, 1000, 0.5, 37.5]),
    ],
)
def test_numbers_as_people_write_them(tidy, written, numbers):
    assert tidy(table(*written))["value"].to_list() == numbers


def test_a_mark_that_could_be_either_is_asked_for(tidy):
    with pytest.raises(ForewarnError, match=r"line 3: '1,234'.*decimal="):
        tidy(table("5", "1,234"))
    assert tidy(table("1,234"), decimal=",")["value"][0] == 1.234
    assert tidy(table("1.234"), decimal=",")["value"][0] == 1234


@pytest.mark.parametrize(
    "content",
    [
        table("250.000", "5"),
        table("1.020", "37,5"),
        table("1,020", "37.5"),
        table("1.020", "36.8", "37,5"),
        "entity;time;gravity;temp\na;1;1.020;37,5\n",
        'entity,time,count,temp\na,1,"250,000","37,5"\n',
        table("1.020", *(f'"37_{tenth}"' for tenth in range(9)))
        .replace(";", ",")
        .replace("_", ","),
    ],
)
def test_a_stray_mark_or_none_never_decides_about_thousands(tidy, content):
    with pytest.raises(ForewarnError, match="line 2.*decimal="):
        tidy(content)


def test_a_model_remembers_the_decimal_mark_for_semicolons_alone(tidy, saved):
    stored = read_events(saved(table("250.000")), decimal=",").reading
    assert tidy(table("180.000"), **stored)["value"][0] == 180_000
    assert tidy(table("180.000").replace(";", ","), **stored)["value"][0] == 180


def test_other_columns_show_the_decimal_mark(tidy):
    rows = "".join(f"a;{tenth};125.000;37,{tenth}\n" for tenth in range(9))
    assert tidy("entity;time;count;temp\n" + rows)["value"][0] == 125000
    assert tidy('entity,time,count,temp\na,1,"125,000",37.5\n')["value"][0] == 125000


def test_bounds_keep_their_text_and_words_stay_words(tidy, caplog):
    read = tidy(table("5", "<0.01", "≥ 300", "haemolysed", "7-9", "TRUE"))
    assert read.select("value", "text").rows() == [
        (5, None), (0.01, "<0.01"), (300, "≥ 300"), (None, "haemolysed"), (None, "7-9"),
        (1, None),
    ]  # fmt: skip
    assert "'7-9'" in caplog.text


@pytest.mark.parametrize("blank", ["", "NA", "n/a", "NaN", "NULL", "#N/A", "-", "None", "inf"])
def test_a_missing_reading_is_not_a_point(saved, blank):
    events = read_events(saved(table("5", blank) + "a;3;fall;NA\n"))
    assert events.to_frame().select("variable", "value").rows() == [("x", 5), ("fall", None)]
    assert sum(events.skipped.values()) == 1


def test_dashes_and_none_are_results_of_a_text_variable(tidy):
    assert tidy(table("+", "-", "None"))["text"].to_list() == ["+", "-", "None"]


def test_sodium_is_a_name(tidy):
    assert tidy(HEAD + "NA;1;NA;140\n").row(0) == ("NA", 1, "NA", 140, None)


def test_codes_for_unknown(tidy):
    read = tidy(table("-1", "-1.0", "___", "<-1", "2"), missing=[-1, "___"])
    assert read["time"].to_list() == [3, 4]


def test_a_float32_falls_on_the_same_side_of_a_cut():
    value = pl.Series([1.2, float("nan"), float("inf")], dtype=pl.Float32)
    frame = pl.DataFrame({"entity": 1, "time": [1, 2, 3], "variable": "x", "value": value})
    assert read_events(frame).rows["value"].to_list() == [1.2]


def test_later_rows_do_not_change_how_a_models_input_is_read(saved):
    stored = json.loads(json.dumps(read_events(saved(table("5") + "a;1;fall;\n")).reading))
    early = HEAD + "b;1;x;\nb;1;fall;\n"
    for content in (early, early + "b;2;x;7\nb;2;fall;3\n"):
        read = read_events(saved(content), **stored).to_frame().filter(time=1)
        assert read["variable"].to_list() == ["fall"]


def test_percentages(tidy):
    assert tidy(table("95%", "97,5 %", "<1%"))["value"].to_list() == [95, 97.5, 1]


def test_codes_that_look_like_numbers(tidy, caplog):
    codes = ["0389", "389", "250.00", "V10"]
    assert tidy(table(*codes)).select("value", "text").row(0) == (389, "0389")
    assert "'0389' for 'x'" in caplog.text
    read = tidy(table(*codes) + "a;1;y;2\n", text_variables=["X"])
    assert read.select("value", "text").rows() == [(None, code) for code in codes] + [(2, None)]
    assert tidy("entity,time,y,x\na,1,2,4\n", text_variables=["x"])["text"].to_list() == [None, "4"]
    with pytest.raises(ForewarnError, match="no variable 'z'"):
        tidy(table(*codes), text_variables=["z"])


@pytest.mark.parametrize(
    "cell", ["7.2 H", "7.2H", "7,2 L", "7.2 (H)", "7.2*", "7.2 HH!", "7.2 ↑", "H 7.2", ">7.2 High"]
)
def test_a_flag_keeps_its_number(tidy, cell):
    assert tidy(table("4", cell)).select("variable", "value", "text").row(1) == ("x", 7.2, cell)


@pytest.mark.parametrize(
    ("cell", "unit", "number"),
    [
        ("5 mg", "mg", 5), ("5g", "g", 5), ("38.5°C", "°C", 38.5), ("7,5 mmol/L", "mmol/L", 7.5),
        ("7 mmol/L H", "mmol/L", 7), ("<5 mL", "mL", 5), ("4 x10^9/L", "x10^9/L", 4),
        ("0.1 mcg/kg/min", "mcg/kg/min", 0.1), ("18 /min", "/min", 18), ("6 h", "h", 6),
    ],
)  # fmt: skip
def test_a_unit_in_the_cell_goes_into_the_name(tidy, cell, unit, number):
    assert tidy(table(cell)).select("variable", "value").row(0) == (f"x [{unit}]", number)


def test_words_after_an_amount_leave_it_its_number_and_unit(tidy):
    amounts = {
        "5 mg PO": ("mg", 5), "2.5mg IV q6h": ("mg", 2.5), "10 units (subcut)": ("units", 10),
        "1 mg/kg, slowly": ("mg/kg", 1), "80 mm Hg sitting": ("mm Hg", 80),
    }  # fmt: skip
    unclear = ["5 mg per kg", "5 mg to 10 mg", "5 mg then 10", "3.1 L haemolysed", "4 in place"]
    assert tidy(table(*amounts, *unclear)).select("variable", "value", "text").rows() == [
        *((f"x [{unit}]", number, cell) for cell, (unit, number) in amounts.items()),
        *(("x", None, cell) for cell in unclear),
    ]


def test_what_only_starts_with_a_number_stays_text(tidy):
    cells = [
        "4 Spontaneously",
        "3C",
        "4b",
        "2+",
        "1-2",
        "8140/3",
        "03/24",
        "1/2/24",
        "H1",
        "1.2.3 mg",
    ]
    assert tidy(table(*cells)).select("variable", "value", "text").rows() == [
        ("x", None, cell) for cell in cells
    ]


def test_a_pair_is_two_variables(tidy):
    read = tidy("entity,time,BP,HR\na,1,120/80,60\na,2,90 / 60 mmHg,61\n")
    assert sorted(read.select("time", "variable", "value").rows()) == [
        (1, "BP (first)", 120), (1, "BP (second)", 80), (1, "HR", 60),
        (2, "BP (first) [mmHg]", 90), (2, "BP (second) [mmHg]", 60), (2, "HR", 61),
    ]  # fmt: skip
    assert tidy(table("120/80", ""))["variable"].to_list() == ["x (first)", "x (second)"]


def test_truths_are_ones_and_zeros(tidy, saved):
    assert tidy(table("True", "FALSE"))["value"].to_list() == [1, 0]
    typed = pl.DataFrame({"entity": 1, "time": 1, "variable": "x", "value": [True, False]})
    assert read_events(typed).rows["value"].to_list() == [1, 0]
    stored = read_events(saved(table("0", "1"))).reading
    assert tidy(table("Yes", "n"), **stored)["value"].to_list() == [1, 0]
    assert tidy(table("4.1", "no"))["text"].to_list() == [None, "no"]


@pytest.mark.parametrize(
    ("usual", "other"), [("mmHg", "mm Hg"), ("mm[Hg]", "MMHG"), ("µg/hr", "mcg/h"), ("°C", "Cel")]
)
def test_a_unit_has_one_spelling(tidy, saved, usual, other):
    head, name = "entity,time,variable,value,unit\n", f"x [{usual}]"
    events = read_events(saved(f"{head}a,1,x,1,{other}\na,2,x,1,{usual}\na,3,x,1,{usual}\n"))
    assert events.variables.to_list() == [name]
    assert tidy(f"{head}a,1,x,1,{other}\n", **events.reading)["variable"][0] == name


def test_a_model_of_the_first_release_reads_values_as_it_did(tidy):
    stored = {"variables": ["x"], "timed": ["x"], "measured": []}
    read = tidy(table("True", "5 mg", "120/80", "1.02"), remembered=stored)
    assert read.select("value", "text").rows() == [
        (None, "true"), (None, "5 mg"), (None, "120/80"), (1.02, None),
    ]  # fmt: skip


def _of_one_variable(cells):
    rows = [{"entity": "p", "time": t, "variable": "x", "value": v} for t, v in enumerate(cells)]
    return read_events(rows).to_frame()


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("7.2 (haemolysed)", 7.2), ("↑7,2", 7.2), ("H >9", 9), ("7.2++", 7.2), ("ca. -7", -7),
        ("less than 5", 5), ("7.2, PANIC", 7.2), ("3-5", None), ("see note 2", None),
        ("4b", None), ("2 days ago", None), ("1,234 approx", None), ("1:40", None),
    ],
)  # fmt: skip
def test_a_remark_does_not_cost_a_numeric_variable_its_reading(cell, number):
    assert _of_one_variable(["4.1", "4.4", cell]).select("value", "text").row(2) == (number, cell)


def test_a_name_with_a_number_stays_text_among_words():
    read = _of_one_variable(["0.9% saline", "plasma", "albumin", "1"])
    assert read["value"].to_list() == [None, None, None, 1]


def test_a_column_of_text_is_never_searched_for_numbers(tidy):
    read = tidy("entity,time,variable,value,text\np,1,x,4,\np,2,x,5,\np,3,x,,2+\n")
    assert read["value"].to_list() == [4, 5, None]


def test_spellings_of_a_unit_and_words_for_truth():
    rates = _of_one_variable(["60 bpm", "61 bpm", "62 beats/min", "63 (/min)", "130 H bpm"])
    assert rates.select("variable", "value").rows() == [
        ("x [bpm]", n) for n in (60, 61, 62, 63, 130)
    ]
    assert _of_one_variable(["1", "0", "Positive", "absent"])["value"].to_list() == [1, 0, 1, 0]
