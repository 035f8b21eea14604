import json
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn import DataError, ForewarnError, LimitError
from forewarn.events import read_events

COLUMNS = ["entity", "time", "variable", "value", "available"]
SCHEMA = dict(zip(COLUMNS, [pl.String, pl.Int64, pl.String, pl.String, pl.Int64], strict=True))


def read(rows, table, **options):
    frame = pl.DataFrame([(*row, None)[:5] for row in rows], SCHEMA, orient="row")
    return read_events(frame, time_unit="hours", remembered={"derive": table}, **options)


def derived(rows, expression, **more):
    table = read(rows, {"x": {"expression": expression, **more}}).to_frame().filter(variable="x")
    return table.select("time", "value", pl.col("^available$")).rows()


def test_a_value_needs_every_part_and_none_too_old():
    rows = [("a", 0, "HR", "90"), ("a", 1, "SBP", "100"), ("a", 3, "HR", "120")]
    rows += [("a", 25, "HR", "80"), ("a", 26, "HR", "70"), ("b", 26, "HR", "60")]
    assert derived(rows, "HR / SBP") == [(1, 0.9), (3, 1.2), (25, 0.8)]
    assert derived(rows, "HR / SBP", within="2h") == [(1, 0.9), (3, 1.2)]
    assert derived(rows, "HR / SBP", within={"HR": 0, "SBP": "forever"}) == [
        (3, 1.2), (25, 0.8), (26, 0.7),
    ]  # fmt: skip


def test_it_is_known_with_its_last_part_and_follows_corrections():
    rows = [("a", 1, "HR", "90"), ("a", 1, "SBP", "10", 2), ("a", 1, "SBP", "100", 5)]
    rows += [("a", 1, "SBP", "cuff off", 7)]
    assert derived(rows, "HR / SBP") == [(1, 9, 2), (1, 0.9, 5), (1, None, 7)]


def test_fixed_facts_and_texts_may_be_parts():
    rows = [("a", None, "sex", "F"), ("a", None, "kg", "81"), ("a", 900, "urine", "162")]
    assert derived(rows, "urine / kg * case when sex = 'f' then 1/2 else 1 end") == [(900, 1)]
    assert derived(rows, "sqrt(kg)") == [(None, 9)]


def test_an_interval_is_no_part_after_its_end(tidy):
    rows = "entity,time,variable,value,end\na,0,rate,6,2\na,1,kg,60,\na,3,kg,50,\n"
    table = tidy(rows, remembered={"derive": {"x": "rate / kg"}})
    assert table.filter(variable="x").select("time", "value").rows() == [(1, 0.1)]


def test_a_result_does_not_depend_on_the_size_of_the_table():
    rows = [("a", hour, "F", f"{90 + hour / 10:.1f}") for hour in range(200)]
    together = derived(rows, "(F - 32) / 1.8")
    assert together[104] == (104, 38)
    assert [derived([row], "(F - 32) / 1.8")[0] for row in rows[::20]] == together[::20]


def latest(rows, moment):
    """By entity, variable and time, the value that stands at this moment."""
    known = [(max(row[1], row[4] or 0), row[3] or 0, row) for row in rows]
    known.sort(key=lambda each: each[:2])
    return {(row[0], row[2], row[1]): row[3] for at, _, row in known if at <= moment}


def slow_ratios(rows, moment, within):
    seen, ratios = latest(rows, moment), {}
    for entity, _, time in seen:
        a, b = (
            next((seen[key] for at in range(time, time - within - 1, -1)
                  if (key := (entity, name, at)) in seen), None)
            for name in "ab"
        )  # fmt: skip
        if a is not None and b:
            ratios[entity, "x", time] = pytest.approx(a / b)
    return ratios


ROWS = st.tuples(
    st.sampled_from("pq"), st.integers(0, 6), st.sampled_from("ab"), st.integers(0, 4),
    st.none() | st.integers(0, 9),
)  # fmt: skip


@settings(max_examples=60, deadline=None)
@given(st.lists(ROWS, min_size=8, max_size=25), st.integers(0, 6))
def test_at_every_moment_it_is_what_the_known_parts_give(rows, within):
    written = [(*row[:3], str(row[3]), row[4]) for row in [*rows, ("z", 0, "a", 1, 1)]]
    table = read(written, {"x": {"expression": "a / b", "within": within}}).to_frame()
    made = table.filter(variable="x").select(COLUMNS).rows()
    for moment in range(10):
        standing = {key: value for key, value in latest(made, moment).items() if value is not None}
        assert standing == slow_ratios(rows, moment, within)


def test_a_recipe_of_derivations_serves_any_source_and_is_remembered(saved, caplog):
    rows = saved(
        "entity,time,variable,value\na,2024-03-01 08:00+01:00,Temp F,104\n"
        "a,2024-03-01 09:00+01:00,Temp F,212\na,2024-03-01 09:00+01:00,Temp,38\n"
    )
    recipe = saved("[derive]\nTemp = '(\"Temp F\" - 32) / 1.8'\nfever = 'Temp > 39'", "r.toml")
    events = read_events(rows, recipe=str(recipe))
    table = events.to_frame()
    assert table.select("variable", "value", "utc_offset").rows()[2:] == [
        ("Temp", 38, 60), ("Temp", 40, 60), ("fever", 1, 60), ("fever", 0, 60),
    ]  # fmt: skip
    assert table["time"][3].replace(tzinfo=None) == datetime(2024, 3, 1, 7)
    stored = json.loads(json.dumps(events.reading))
    for source in (rows, table):
        assert read_events(source, **stored).to_frame().equals(table)
    recipe.write_text("[derive]\nfever = 'Temp > 0'")
    assert read_events(rows, **stored, recipe=str(recipe)).to_frame().equals(table)
    assert "derives 'fever' in another way" in caplog.text


def test_what_cannot_be_derived_is_reported(caplog):
    rows = [("a", 0, "HR [bpm]", "90"), ("a", 0, "SBP", "0")]
    read(rows, {"index": "HR / SBP", "inverse": "1 / SBP"})
    assert "no 'HR', so 'index' cannot be derived. Is it 'HR [bpm]'?" in caplog.text
    assert "No 'inverse' could be derived" in caplog.text


@pytest.mark.parametrize(
    ("definition", "error", "message"),
    [
        ("a IN (SELECT b FROM read_csv('absent.csv'))", DataError, "cannot have 'IN'"),
        ("(SELECT * FROM \"read_csv\"('absent.csv'))", DataError, "cannot have .*read_csv"),
        ("(SELECT a FROM b)", DataError, "not a whole expression"),
        ("__import__('os')", DataError, "cannot have '__import__'"),
        ("a - avg(a)", DataError, "cannot have 'avg'"),  # it would see the future
        ("a; drop table b", DataError, "cannot have ';'"),
        ("a -- 1", DataError, "cannot have '-'"),
        ("Temp F", DataError, "double quotes"),
        ("a) + (a", DataError, "stray"),
        ("1 + 1", DataError, "no variable"),
        ("x + 1", DataError, "not derived above"),
        ("(" * 17 + "a" + ")" * 17, LimitError, "16 levels"),
        ("a" + "+a" * 150, LimitError, "300 names"),
        ("a" * 2001, LimitError, "2,000 characters"),
        ({"expression": "a", "within": {"b": "1h"}}, DataError, "within names 'b'"),
        ({"expression": "a", "within": "soon"}, ForewarnError, "'soon' is not a duration"),
        ({"formula": "a"}, DataError, "derive x"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_expression_is_arithmetic_and_nothing_else(definition, error, message):
    with pytest.raises(error, match=message):
        read([("a", 0, "a", "1")], {"x": definition})
