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
        (["1,234", "0.5"], [1234, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["(3.25)", "1,200.50-"], [-3.25, -1200.5]),
        (["1.234", "5"], [1.234, 5]),
        (["1.250.000", "125.000"], [1250000, 125000]),
        (["1 234,5", "1'234.5", "1,23,456"], [1234.5, 1234.5, 123456]),
        (["−3", " 4 ", "+5", "1e3", ".5", "３７．５"], [-3, 4, 5, 1000, 0.5, 37.5]),
    ],
)
def test_numbers_as_people_write_them(tidy, written, numbers):
    assert tidy(table(*written))["value"].to_list() == numbers


def test_a_mark_that_could_be_either_is_asked_for(tidy):
    with pytest.raises(ForewarnError, match=r"line 3: '1,234'.*--decimal"):
        tidy(table("5", "1,234"))
    assert tidy(table("1,234"), decimal=",")["value"][0] == 1.234
    assert tidy(table("1.234"), decimal=",")["value"][0] == 1234


def test_a_point_that_may_group_thousands_is_pointed_out_among_semicolons(tidy, saved, caplog):
    assert tidy(table("5", "250.000"))["value"].to_list() == [5, 250]
    assert "line 3: '250.000' in column 'value' is read with decimals" in caplog.text
    caplog.clear()
    folder = [saved(f"entity;time;x;y\n{who};1;1.234;2.345\n", f"all/{who}.csv") for who in "ab"]
    read_events(folder[0].parent)
    assert caplog.text.count("--decimal ','") == 1
    caplog.clear()
    tidy(table("250.000"), decimal=".")
    tidy(table("250.000", "0.5"))
    tidy("entity;time;x;y\na;1;1.234;2.5\n")
    tidy(table("250.000").replace(";", ","))
    assert not caplog.text


def test_a_model_remembers_the_decimal_mark_for_semicolons_alone(tidy, saved):
    stored = read_events(saved(table("250.000")), decimal=",").reading
    assert tidy(table("180.000"), **stored)["value"][0] == 180_000
    assert tidy(table("180.000").replace(";", ","), **stored)["value"][0] == 180


def test_other_columns_show_the_decimal_mark(tidy):
    read = tidy("entity;time;count;temp\na;1;125.000;37,5\n")
    assert read["value"].to_list() == [125000, 37.5]


def test_bounds_keep_their_text_and_words_stay_words(tidy, caplog):
    read = tidy(table("5", "<0.01", "≥ 300", "haemolysed", "about 7", "TRUE"))
    assert read.select("value", "text").rows() == [
        (5, None), (0.01, "<0.01"), (300, "≥ 300"), (None, "haemolysed"), (None, "about 7"),
        (None, "true"),
    ]  # fmt: skip
    assert "'about 7'" in caplog.text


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
