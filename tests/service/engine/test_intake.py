"""Which batches are accepted, and how their bodies are decoded."""

import pytest

from forewarn import ForewarnError
from forewarn.service import store


@pytest.mark.parametrize(
    "change, message",
    [
        ({"unit": "g/L"}, r"needs 'platelets'.*'platelets \[g/L\]'"),
        ({"time": 5}, "plain numbers"),
        ({"time": "2024-03-05T08:00Z"}, "with a zone"),
        ({"entity": "x" * 501}, "row 1: the entity is past the limit"),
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
