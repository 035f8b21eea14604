import sqlite3
from contextlib import closing
from datetime import datetime

import meds
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from meds_evaluation.schema import PredictionSchema

from forewarn import ForewarnError
from forewarn.events import read_events, read_times
from forewarn.events.standards.meds import meds_predictions

NOON = datetime(2024, 3, 1, 12)


def test_meds_in_and_out(tmp_path):
    rows = {
        "subject_id": [7] * 5,
        "time": [None, NOON, NOON, NOON, NOON],
        "code": ["SEX//F", "LAB//1", "LAB//1", "LAB//1", "RHYTHM"],
        "numeric_value": [None, 1.2, 1.2, 0.01, None],
        "text_value": [None, None, "1.20", "<0.01", "sinus"],
    }
    for folder in (tmp_path / meds.data_subdirectory / "train", tmp_path / "metadata"):
        folder.mkdir(parents=True)
    pq.write_table(meds.DataSchema.align(pa.table(rows)), tmp_path / "data/train/0.parquet")
    pq.write_table(pa.table({"code": ["LAB//1"]}), tmp_path / meds.code_metadata_filepath)
    events = read_events(tmp_path)
    assert events.to_frame().rows() == [
        ("7", None, "SEX//F", None, None), ("7", NOON, "LAB//1", 1.2, None),
        ("7", NOON, "LAB//1", 1.2, None), ("7", NOON, "LAB//1", 0.01, "<0.01"),
        ("7", NOON, "RHYTHM", None, "sinus"),
    ]  # fmt: skip

    task = pa.table({"subject_id": [7], "prediction_time": [NOON], "boolean_value": [True]})
    pq.write_table(meds.LabelSchema.align(task), tmp_path / "task.parquet")
    labels = read_times(tmp_path / "task.parquet", events, "labels")
    risks = labels.with_columns(events.restore(labels["time"]), risk=0.25, alarm=False)
    predictions = meds_predictions(risks)
    PredictionSchema.validate(predictions.to_arrow())
    assert predictions.rows() == [(7, NOON, True, False, 0.25)]
    with pytest.raises(ForewarnError, match="'007'"):
        meds_predictions(risks.with_columns(entity=pl.lit("007")))


@pytest.fixture
def omop(saved, tmp_path):
    tables = {
        "CONCEPT": "concept_id\tconcept_name\tconcept_code\n0\tNo matching concept\tNo\n"
        "1\tGlucose\t2345-7\n2\tGlucose\t2339-0\n3\tmilligram per deciliter\tmg/dL\n4\tFEMALE\tF\n"
        '5\t"Heparin" 5" vial\t9\n6\tSmoking\t8\n7\tNever\t7\n8\tSepsis\t6\n',
        "person": "person_id,gender_concept_id,year_of_birth,race_concept_id\n7,4,1960,0\n",
        "measurement": "person_id,measurement_concept_id,measurement_date,measurement_datetime,"
        "operator_concept_id,value_as_number,unit_concept_id,measurement_source_value\n"
        "7,1,2024-03-01,2024-03-01 12:00:00,4172703,99,3,\n"
        "7,2,2024-03-01,2024-03-01 00:00:00,4171756,20,3,\n"
        "7,0,2024-03-01,2024-03-01 12:00:00,,5,0,K+\n",
        "observation": "person_id,observation_concept_id,observation_date,value_as_concept_id\n"
        "7,6,2024-03-01,7\n",
        "drug_exposure": "person_id,drug_concept_id,drug_exposure_start_date,"
        "drug_exposure_end_date\n7,5,2024-03-01,2024-03-01\n",
        "condition_occurrence": "person_id,condition_concept_id,condition_start_date,"
        "condition_end_date\n7,8,2024-03-01,\n",
        "death": "person_id,death_date\n7,2024-03-01\n",
        "visit_occurrence": "person_id,visit_start_date,visit_end_date\n7,2024-03-01,2024-03-01\n",
    }
    for name, content in tables.items():
        saved(content, f"cdm/{name}.csv")
    return tmp_path / "cdm"


def test_omop(omop):
    dawn, dusk = datetime(2024, 3, 1), datetime(2024, 3, 1, 23, 59, 59, 999999)
    events = read_events(omop)
    columns = ["variable", "time", "value", "text", "end", "available"]
    assert events.to_frame().select(columns).rows() == [
        ("Glucose (1) [mg/dL]", NOON, 99, None, None, None),
        ("Glucose (2) [mg/dL]", dawn, 20, "<20", None, dusk),
        ("measurement K+", NOON, 5, None, None, None),
        ("Smoking (6)", dawn, None, "Never", None, dusk),
        ('"Heparin" 5" vial (5)', dawn, None, None, dusk, dusk),
        ("Sepsis (8)", dawn, None, None, None, dusk),
        ("birth year", None, 1960, None, None, None),
        ("gender", None, None, "FEMALE", None, None),
    ]  # fmt: skip
    assert events.restore(read_times(omop, events, "outcomes")["time"]).to_list() == [dusk]
    assert events.restore(read_times(omop, events, "stays")["start"]).to_list() == [dawn]


def test_omop_as_typed_parquet_reads_the_same(omop):
    expected = read_events(omop).to_frame()
    for path in set(omop.iterdir()) - {omop / "CONCEPT.csv"}:
        pl.read_csv(path, try_parse_dates=True).write_parquet(path.with_suffix(".parquet"))
        path.unlink()
    assert read_events(omop).to_frame().equals(expected)


@pytest.mark.parametrize("unix_time", [False, True])
def test_omop_in_its_database_reads_the_same(omop, unix_time):
    with closing(sqlite3.connect(omop.with_suffix(".db"))) as db:
        for path in omop.iterdir():
            dialect = {"separator": "\t", "quote_char": None} if path.stem == "CONCEPT" else {}
            table = pl.read_csv(path, try_parse_dates=unix_time, **dialect)
            table = table.with_columns(pl.selectors.temporal().dt.epoch("s").cast(pl.Float64))
            table.to_pandas().to_sql(path.stem.upper(), db)
    url, events = f"sqlite:///{omop}.db", read_events(omop)
    assert read_events(url).to_frame().equals(events.to_frame())
    (recipe := omop.with_suffix(".toml")).write_text('database = "sqlite:///cdm.db"')
    for source, kind in ((url, "outcomes"), (recipe, "stays")):
        assert read_times(source, events, kind).equals(read_times(omop, events, kind))


MEASUREMENT = (
    "measurement_id,person_id,measurement_concept_id,measurement_date,measurement_datetime,"
    "measurement_time,value_as_number\n"
)


def measured(saved, omop, *rows, **options):
    saved(MEASUREMENT + "".join(f"1,7,1,{row},5\n" for row in rows), "cdm/measurement.csv")
    return read_events(omop, **options).to_frame().filter(variable="Glucose (1)")


@pytest.mark.parametrize(
    "clock, ends",
    [
        ("2024-03-13 {}+00", "2024-03-13 23:59"),
        ("2024-03-13 {} UTC", "2024-03-13 23:59"),
        ("2024-03-13T{}-05:00", "2024-03-14 04:59"),
        ("3/13/2024 {}", "2024-03-13 23:59"),
    ],
)
def test_an_omop_midnight_is_a_date_even_among_times(saved, omop, clock, ends):
    midnight = "12:00:00 AM" if "/" in clock else "00:00:00"
    rows = (f"2024-03-13,{clock.format(time)}," for time in (midnight, "08:10:00", "09:20:00"))
    known = measured(saved, omop, *rows)["available"].dt.to_string("%F %R")
    assert known.to_list() == [ends, None, None]


def test_omop_measurement_time_gives_a_date_its_time(saved, omop):
    rows = ["2024-03-01,,14:30", "2024-03-01,2024-03-01 00:00:00,2:31 PM"]
    rows += ["2024-03-01,2024-03-01 14:32:00,09:00", "2024-03-01,,2024-03-01"]
    times = measured(saved, omop, *rows)["time"].dt.to_string("%R")
    assert times.to_list() == ["14:30", "14:31", "14:32", "00:00"]


def test_omop_tables_in_parts_and_empty(saved, omop, caplog):
    first, second = "1,7,1,2024-03-01,,,5\n", "2,7,1,2024-03-02,,,6\n"
    for name, content in {
        "measurement.csv": MEASUREMENT + first,
        "cdm_MEASUREMENT_2.csv": MEASUREMENT.upper() + first + second,
        "measurement_ext.csv": "measurement_id,src_id\n1,a\n",
        "observation_period.csv": "person_id\n7\n",
        "observation.csv": "",
        "procedure_occurrence.csv": "person_id,procedure_concept_id\n",
        "drug_exposure.csv": "person_id,drug_concept_id,drug_exposure_start_date,"
        "drug_exposure_end_date,days_supply\n7,20,2024-03-01,,\n7,20,2024-03-01,,3\n",
        "device_exposure.csv": "person_id,device_concept_id,device_exposure_start_date,"
        "device_exposure_end_date\n7,21,2024-03-01,2024-03-05\n",
    }.items():
        saved(content, f"cdm/{name}")
    with caplog.at_level("INFO", "forewarn"):
        got = read_events(omop).to_frame()
    assert got.filter(variable="Glucose (1)")["value"].to_list() == [5, 6]
    assert got.drop_nulls("end").select("variable", pl.col("end").dt.day()).rows() == [
        ("concept 20", 1), ("concept 20", 3), ("concept 21", 5),
    ]  # fmt: skip
    assert "empty file: observation.csv" in caplog.text
    assert "Not read: measurement_ext.csv, observation_period.csv" in caplog.text


@pytest.mark.parametrize("vocabulary", ["1\tBlood sugar\n4\tFemale\n3\tmg per dL\n", None])
def test_omop_names_outlast_their_vocabulary(saved, omop, vocabulary):
    training = read_events(omop)
    (omop / "CONCEPT.csv").unlink()
    if vocabulary:
        saved("concept_id\tconcept_name\n" + vocabulary, "cdm/concept.csv")
    assert read_events(omop, **training.reading).to_frame().equals(training.to_frame())


def meds_events(*rows, **more):
    columns = ["time", "code", "numeric_value", "text_value"]
    kinds = [pl.Datetime, pl.String, pl.Float32, pl.String]
    frame = pl.DataFrame(rows, dict(zip(columns, kinds, strict=True)), orient="row")
    return frame.with_columns(subject_id=7, **more)


def test_meds_rows_are_taken_as_they_are():
    source = meds_events(
        (NOON, "XaIP9", 1.234, None), (NOON, "XaIp9", None, "37,5"), (NOON, "XaIP9", None, None),
        value=pl.lit("raw"),
    )  # fmt: skip
    got = read_events(source).to_frame()
    assert got["variable"].to_list() == ["XaIP9", "XaIp9", "XaIP9"]
    assert got["value"].gather([0, 2]).to_list() == [1.234, None]
    converted = read_events(source.with_columns(code="CTV3//" + pl.col("code"))).to_frame()
    assert read_events(converted).to_frame().equals(converted)


@pytest.mark.parametrize("as_text", [False, True])
def test_meds_birth_is_a_fact_and_death_an_outcome(as_text):
    died = datetime(2024, 3, 2, 9)
    source = meds_events(
        (datetime(1950, 6, 1), meds.birth_code, None, None),
        (NOON, "LAB", 1.2, None),
        (died, meds.death_code, None, None),
    )
    source = source.cast(pl.String) if as_text else source
    events = read_events(source)
    assert events.to_frame().select("time", "variable", "value").rows()[:2] == [
        (None, "birth year", 1950), (NOON, "LAB", 1.2),
    ]  # fmt: skip
    assert events.restore(read_times(source, events, "outcomes")["time"]).to_list() == [died]
    with pytest.raises(ForewarnError, match="no MEDS_DEATH among its 2 codes"):
        read_times(source[:2], events, "outcomes")
