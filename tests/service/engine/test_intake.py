"""Which batches are accepted, and how their bodies are decoded."""

from collections import Counter

import polars as pl
import pytest

import forewarn
from forewarn import ForewarnError
from forewarn.service import store


@pytest.mark.parametrize(
    "change, message",
    [
        ({"unit": "g/L"}, r"needs 'platelets'.*'platelets \[g/L\]'"),
        ({"time": 5}, "plain numbers"),
        ({"time": "2024-03-05T08:00Z"}, "with a zone"),
        ({"entity": "x" * 501}, "row 1: The entity is past the limit"),
    ],
)
def test_rows_that_the_model_would_misread_are_refused(model, embedded, patient, change, message):
    monitor = embedded(model)
    monitor.send(patient("p"))
    with pytest.raises(ForewarnError, match=message):
        monitor.send([patient("p")[0] | change])


def test_an_empty_reading_is_skipped_as_in_a_file(model, embedded, patient):
    answer = embedded(model).send(patient("p", platelets=None))
    assert answer["stored"] == 2 and "skipped 1 row" in answer["warnings"][0]


def test_readings_under_another_column_name_are_not_taken_for_empty(model, embedded):
    rows = b"entity,time,variable,result\np,2024-03-01,surgery,\np,2024-03-01,platelets,9"
    with pytest.raises(ForewarnError, match="line 3: no value"):
        embedded(model).send(rows)


@pytest.mark.parametrize("charset", ["utf-8", "ISO-8859-2", '"windows-1250"', "utf-16", "utf-16le"])
@pytest.mark.parametrize(
    "media, text",
    [
        ("text/csv", "entity,time,variable\nŁukasz Żółć,1,fall\n"),
        ("application/json", '[{"entity": "Łukasz Żółć", "time": 1, "variable": "fall"}]'),
        ("text/plain", '{"entity": "Łukasz Żółć", "time": 1, "variable": "fall"}\n'),
    ],
)
def test_a_declared_charset_overrides_the_encoding_option(embedded, media, text, charset):
    monitor = embedded(reading={"encoding": "cp1251"})
    monitor.send(text.encode(charset.strip('"')), f"{media}; Charset={charset}")
    with monitor.database.reading() as db:
        assert store.entities.named(db, "Łukasz Żółć")["events"] == 1


@pytest.mark.parametrize("charset", ["utf-8", "us-ascii", "no-such-charset", "zlib"])
def test_a_wrong_or_unknown_charset_is_refused(embedded, charset):
    monitor, rows = embedded(), "entity,time,variable\nZoë,1,fall\n".encode("latin-1")
    with pytest.raises(ForewarnError, match=f"not text in '{charset}'"):
        monitor.send(rows, f"text/csv; charset={charset}")
    assert monitor.status()["events"] == 0


def test_bad_rows_are_kept_aside_each_with_its_reason(model, embedded, patient):
    monitor, row = embedded(model), patient("bad")[0]
    faults = [
        *[
            ({"time": f"soon {number}"}, f"'soon {number}' in column 'time'")
            for number in range(150)
        ],
        *[({"entity": None}, "no entity")] * 150,
        ({"end": "2020-01-01T00:00"}, "the end is before the start"),
        ({"unit": "g/L"}, "needs 'platelets'"),
        ({"entity": "x" * 501}, "past the limit"),
    ]
    answer = monitor.send([*(row | change for change, _ in faults), *patient("p")], keep_aside=True)
    assert (answer["stored"], answer["rejected"]) == (3, 303)
    reasons = [kept.reason for kept in monitor.rejected()]
    for words, count in Counter(words for _, words in faults).items():
        assert sum(words in reason for reason in reasons) == count
    assert [row["name"] for row in monitor.listed()] == [monitor.items("alarm")[0].entity] == ["p"]
    text = b"entity,time,variable,value\nq,never,platelets,9\n"
    assert monitor.send(text, keep_aside=True)["rejected"] == 1
    assert monitor.rejected()[-1].row["time"] == "never"
    monitor.delete("q", "R")
    assert len(monitor.rejected()) == 303


def test_a_variable_that_looks_misspelt_is_named(model, embedded, patient):
    rows = [patient("p")[0] | {"variable": name} for name in ("platlets", "heart rate", "sodium")]
    (warning,) = embedded(model).send(rows)["warnings"]
    assert "'platlets'" in warning and "'platelets'" in warning


@pytest.fixture(scope="module")
def by_facts():
    """A model of a fixed text and a timed number, with its training events."""
    number = pl.col("entity")
    people = pl.DataFrame({"entity": range(400)})
    sex = pl.when(number % 2 == 0).then(pl.lit("male")).otherwise(pl.lit("female"))
    events = pl.concat([
        people.with_columns(time=None, variable=pl.lit("sex"), value=sex),
        people.with_columns(time=1, variable=pl.lit("temp"), value=(36 + number % 5).cast(str)),
    ], how="vertical_relaxed")  # fmt: skip
    labels = people.with_columns(time=1, label=(number % 2 == 0) & (number % 5 > 1))
    return forewarn.fit(events, labels), events


@pytest.mark.parametrize(
    "variable, spoilt, entities, message",
    [
        ("sex", {"time": pl.lit(1)}, 2, "fixed fact"),
        ("sex", {"value": pl.col("value").str.to_uppercase()}, 2, "Spell it"),
        ("temp", {"value": pl.lit("warm")}, 100, "another form"),
        ("temp", {"value": pl.lit("99")}, 10, "unlike the model's training data"),
    ],
)
def test_intake_refuses_what_predict_does(by_facts, embedded, variable, spoilt, entities, message):
    model, events = by_facts
    events, chosen = events.filter(pl.col("entity") < entities), pl.col("variable") == variable
    events = pl.concat(
        [events.filter(~chosen), events.filter(chosen).with_columns(**spoilt)],
        how="vertical_relaxed",
    )
    monitor = embedded(model)
    for take in (model.predict, monitor.send):
        with pytest.raises(ForewarnError, match=message):
            take(events)
    answer = monitor.send(events, keep_aside=True)
    assert answer["stored"] == answer["rejected"] == entities
