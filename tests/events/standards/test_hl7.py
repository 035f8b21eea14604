import gzip
from datetime import UTC, datetime

import pytest
from hl7_messages import adt, at, merge, message, obx, oru, segment

import forewarn
from forewarn import ForewarnError
from forewarn.events import read_events, read_times


@pytest.fixture
def log(tmp_path):
    def save(*messages, name="feed.hl7", encoding="utf-8"):
        (path := tmp_path / name).write_bytes("".join(messages).encode(encoding))
        return path

    return save


def rows(source, *columns, **options):
    return read_events(source, **options).to_frame().select(columns).rows()


def stays(path):
    events = read_events([{"entity": "a", "time": "2024-03-01 01:00", "variable": "x"}])
    found = read_times(path, events, "stays", ["ward", "bed"])
    hours = [
        [time and (time - at(0)).total_seconds() / 3600 for time in events.restore(found[edge])]
        for edge in ("start", "end")
    ]
    return list(zip(found["entity"], *hours, found["ward"], found["bed"], strict=True))


@pytest.mark.parametrize(
    ("kind", "written", "value", "text"),
    [
        ("NM", "+04.10", 4.1, None), ("NM", "-.5", -0.5, None), ("NM", "7,2", 7.2, None),
        ("NM", "0", 0, None), ("NM", "<0.01", 0.01, "<0.01"), ("SN", ">^100", 100, ">100"),
        ("SN", "^182", 182, None), ("SN", "=^5", 5, None), ("SN", "^1^:^128", None, "1:128"),
        ("SN", "^2^+", None, "2+"), ("ST", "5.5", 5.5, None), ("ID", "1", None, "1"),
        ("CWE", "260373001^Detected^SCT", None, "Detected"), ("CE", "3", None, "3"),
        ("TX", r"A\T\E \F\ \H\now\N\\.br\\XC3A9\~C:\temp", None, r"A&E | now é C:\temp"),
        ("ST", "A&E^ward", None, "A&E^ward"),
    ],
)  # fmt: skip
def test_value_types(log, kind, written, value, text):
    assert rows(log(oru("a", 2, obx("x", written, 1, kind=kind))), "value", "text") == [
        (value, text)
    ]


def test_a_result_has_the_name_that_fhir_gives_it(log):
    local = obx("K^Kalium^L^2823-3^Potassium^LN", 6.1, 1, unit="mM^^L^mmol/L^^UCUM", f8="HH~A")
    device = obx("147842^HR^MDC", 80, 1, "R", unit="264864^/min^MDC")
    pid = segment("PID", f3="99^^^SSA^SS~a^^^H^MR", f7="19600501", f8="F")
    path = log(message("ORU^R01", 2, pid, local, device, obx("Plt", 90, 1, unit="10^9/L")))
    assert rows(path, "entity", "variable", "time", "flag") == [
        ("a", "gender", None, None), ("a", "birth year", None, None),
        ("a", "Potassium (2823-3) [mmol/L]", at(1), "HH A"),
        ("a", "HR (147842) [/min]", at(1), None), ("a", "Plt [10^9/L]", at(1), None),
    ]  # fmt: skip
    resource = {
        "resourceType": "Observation", "subject": {"reference": "Patient/a"},
        "code": {"coding": [{"system": "http://loinc.org", "code": "2823-3", "display": "K+"}]},
        "effectiveDateTime": "2024-03-01T05:00:00", "valueQuantity": {"value": 4, "code": "mmol/L"},
    }  # fmt: skip
    learned = read_events([resource]).reading
    assert ("K+ (2823-3) [mmol/L]",) in rows(path, "variable", **learned)


def test_times(log):
    def times(sent, *segments, **options):
        return rows(log(oru("a", sent, *segments)), "time", "available", **options)[0]

    order = segment("OBR", f7=1, f22=3)
    assert times(9, order, obx("x", 1)) == (at(1), at(3))
    assert times(9, order, obx("x", 1, 2), available_column="MSH-7") == (at(2), at(9))
    assert times(9, segment("OBR", f7=1, f8=5, f22="20240301"), obx("x", 1)) == (at(5), at(9))
    assert times("2024030109", obx("x", 1, "202402")) == (
        datetime(2024, 2, 1), datetime(2024, 3, 1, 9, 59, 59)
    )  # fmt: skip
    utc = [datetime(2024, 3, 1, hour, 30, tzinfo=UTC) for hour in (6, 7)]
    assert times("202403010230-0500", obx("x", 1, "20240301013000.0000")) == tuple(utc)
    assert times("202403010230", obx("x", 1, "202403010130-0500")) == tuple(utc)
    assert times("202403010230", obx("x", 1, "202403010130"), timezone="America/Lima") == tuple(utc)


def test_changes_count_from_their_message(log):
    order = segment("OBR", f3="77", f22=2)  # which a sender need not bring up to date
    first = oru("a", 2, order, obx("K", 6, 1, "P", unit="mM"), obx("BP", "120/80", 1, kind="ST"))
    path = log(
        oru("a", 5, order, obx("K", 4, 1, "C", unit="mM")),
        first,
        first.replace("20240301020000||ORU", "20240301060000||ORU"),
        oru("a", 3, order, obx("K", 6, 1, unit="mM")),
        oru("a", 7, order, obx("K", 4, 0.5, "C", unit="mM")),
        oru("a", 8, order, obx("K", "", status="D"), obx("BP", '""', 1, "W")),
    )
    assert sorted(rows(path, "available", "variable", "time", "value", "text"), key=str) == [
        (at(2), "BP (first)", at(1), 120, None), (at(2), "BP (second)", at(1), 80, None),
        (at(2), "K [mM]", at(1), 6, None), (at(5), "K [mM]", at(1), 4, None),
        (at(7), "K [mM]", at(0.5), 4, None), (at(7), "K [mM]", at(1), None, "withdrawn"),
        (at(8), "BP (first)", at(1), None, "withdrawn"),
        (at(8), "BP (second)", at(1), None, "withdrawn"),
        (at(8), "K [mM]", at(0.5), None, "withdrawn"),
    ]  # fmt: skip


def test_deleting_one_of_two_probes_leaves_the_other(log):
    both = oru("a", 2, obx("T", 39, 1, f4="1"), obx("T", 21, 1, f4="2"))
    path = log(both, oru("a", 2, obx("T", "", 1, "D", f4="2")))
    assert rows(path, "value", "available")[2:] == [(39, datetime(2024, 3, 1, 2, 0, 1))]


def test_no_later_message_changes_an_earlier_total(log):
    chart = 'name = "K"\nalarm = 3\n[[rows]]\nvariable = "K"\ncuts = [4, 6]\npoints = [0, 1, 3]\n'
    model = forewarn.load(log(chart, name="chart.toml"))
    messages = [
        oru("a", 1, obx("K", 5, 0.5)), oru("a", 2, obx("K", 7, 1.5)),
        oru("a", 3, obx("K", 3, 1.5, "C")), oru("a", 4, obx("K", "", 1.5, "D")),
        oru("b", 5, obx("K", 7, 4.5)), merge("b", "a", 6), oru("b", 7, obx("K", "", 4.5, "D")),
    ]  # fmt: skip
    points = [{"entity": "a", "time": at(hour)} for hour in range(1, 8)]
    assert model.predict(log(*messages), at=points)["points"].to_list() == [1, 3, 0, 1, 1, 3, 1]
    assert rows(log(*messages), "entity") == [("a",)] * 6


def test_a_deleted_result_is_not_a_fresh_reading(log):
    chart = 'name = "K"\nalarm = 3\n[[rows]]\nvariable = "K"\ncuts = [4]\npoints = [0, 3]\n'
    model = forewarn.load(log(chart, name="chart.toml"))
    messages = [oru("a", hour, obx("K", 3, hour)) for hour in (1, 500)]
    path = log(*messages, oru("a", 501, obx("K", "", 500, "D")))
    points = [{"entity": "a", "time": at(hour)} for hour in (500, 501)]
    assert model.predict(path, at=points)["stale"].to_list() == [False, True]


def test_stays(log):
    path = log(
        adt("A04", "a", 1, "ED", "v1", kind="E"), adt("A01", "a", 2, "East^4^B", "v1", 2),
        adt("A02", "a", 3, "ICU^^1", "v1"), adt("A12", "a", 4, "East^4^B", "v1"),
        adt("A04", "a", 5, "Clinic", "v2", kind="O"), adt("A03", "a", 6, visit="v2", kind="O"),
        adt("A03", "a", 7, visit="v1"), adt("A13", "a", 8, visit="v1"),
        adt("A03", "a", 10, visit="v1", discharged=9), adt("A01", "a", 11, "West", "v3"),
        adt("A08", "a", 12, "East^4^B", "v1", 2, 9),
        adt("A03", "a", 13, visit="an earlier one in the ED", kind="E"),
        adt("A01", "cancelled", 1, "East"), adt("A11", "cancelled", 2),
        adt("A02", "late", 5, "West^^2", admitted=1), adt("A03", "late", 6),
        adt("A01", "twice", 1, "East"), adt("A01", "twice", 5, "West"),
        adt("A01", "unknown", 1, "ED"), adt("A01", "known", 2, "ICU"), merge("unknown", "known", 3),
        adt("A03", "unknown", 4),
    )  # fmt: skip
    assert sorted(stays(path)) == [
        ("a", 1, 9, "East", "4-B"), ("a", 11, None, "West", None), ("known", 1, 4, "ICU", None),
        ("late", 1, 6, "West", "2"),
        ("twice", 1, 5, "East", None), ("twice", 5, None, "West", None),
    ]  # fmt: skip


def test_deaths_are_outcomes(log):
    def died(patient):
        return message("ADT^A03", 5, segment("PID", f3=patient), segment("PV1", f36="20", f45=4))

    path = log(oru("a", 2, obx("K", 4, 1)), died("a"), died("b"), adt("A13", "b", 6))
    found = read_times(path, events := read_events(path), "outcomes")
    assert (found["entity"].to_list(), events.restore(found["time"]).to_list()) == (["a"], [at(4)])


PAIR = oru("é", 2, obx("K^Kalium µ", 4, 1)) + oru("b", 3, obx("K", 5, 1))


@pytest.mark.parametrize(
    "content",
    [
        PAIR.replace("\r", "\r\n").encode("utf-8-sig"), PAIR.replace("\r", "\n\n").encode("utf-16"),
        PAIR.encode("cp1252"), PAIR.translate(str.maketrans("|^~\\&", "!@*$%")).encode(),
        PAIR.replace("^~\\&", "^~\\&#").encode(), gzip.compress(PAIR.encode()),
        (PAIR.replace("MSH", "\x1c\r\vMSH")[2:] + "\x1c\r").encode(),
        f"FHS|^~\\&|\rBHS|^~\\&|\r{PAIR}BTS|2\rFTS|1\r\x1a".encode(),
    ],
)  # fmt: skip
def test_files_as_they_are_saved(tmp_path, content):
    (path := tmp_path / ("a.txt.gz" if content[0] == 31 else "a.txt")).write_bytes(content)
    assert rows(path, "entity", "variable", "value") == [
        ("é", "Kalium µ (K)", 4), ("b", "Kalium µ (K)", 5),
    ]  # fmt: skip


def test_each_message_in_a_folder_names_its_character_set(log, tmp_path):
    log(oru("Łódź", 2, obx("K", 4, 1), charset="8859/2"), name="1.hl7", encoding="iso8859-2")
    log(oru("王", 3, obx("K", 5, 1), charset="GB 18030-2000"), name="2.hl7", encoding="gb18030")
    assert rows(tmp_path, "entity") == [("Łódź",), ("王",)]


def test_a_bad_segment_hides_no_other(log, caplog):
    segments = obx("K", "high", 1), obx("Na", 140, "2024-03"), obx("", 1, 1), obx("Cl", 99, 1)
    others = obx("Ca", "", 1, "I"), obx("PDF", "^AP^^Base64^AA", 1, kind="ED")
    events = read_events(log(message("ORM^O01", 1), oru("a", 2, *segments, *others)))
    assert events.variables.to_list() == ["Cl"]
    assert sum(events.skipped.values()) == 6
    assert (
        "feed.hl7, message 2: OBX-5 is not a number, as OBX-2 says (OBX 1, which has 'high')"
        in caplog.text
    )


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (f"BHS|^~\\&|\r{PAIR}BTS|3\r", "a batch of 2 messages whose BTS-1 says 3"),
        (oru("a", 2, obx("Na", 140, 1)).partition("0|||")[0], "stops inside an OBX segment"),
        ("entity,time\n", "has no HL7 message"),
        (PAIR + oru("c", "202403010300+0100", obx("K", 1)), "message 1.*has no time zone"),
    ],
)
def test_refusals(log, content, problem):
    with pytest.raises(ForewarnError, match=problem):
        read_events(log(content))
