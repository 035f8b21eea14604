import json
from datetime import UTC, datetime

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


def coded(code, display=None):
    return {"coding": [{"system": "http://loinc.org", "code": code, "display": display}]}


def resource(kind, **elements):
    return {"resourceType": kind, "subject": {"reference": "Patient/7"}, **elements}


def observation(code, **elements):
    usual = {"status": "final", "effectiveDateTime": "2024-03-01T12:00:00Z"}
    return resource("Observation", code=code, **usual | elements)


def fhir(saved, *resources):
    return read_events(saved("\n".join(map(json.dumps, resources)), "export.ndjson"))


def test_fhir_observations(saved):
    pressure = [
        {"code": coded("8480-6", "Systolic"), "valueQuantity": {"value": 120, "code": "mm[Hg]"}},
        {"code": coded("8462-4", "Diastolic"), "dataAbsentReason": coded("error")},
    ]
    bound = {"value": 0.01, "comparator": "<", "unit": "ng/mL"}
    events = fhir(
        saved,
        {"resourceType": "Patient", "id": "7", "gender": "female", "birthDate": "1960-05"},
        observation(coded("85354-9", "Panel"), component=pressure),
        observation(
            coded("1", "Troponin"), valueQuantity=bound, issued="2024-03-01T14:00:00+01:00"
        ),
        observation(coded("2", "Troponin"), valueInteger=3),
        observation(coded("2"), valueInteger=4),
        observation(coded("2"), valueInteger=5, status="entered-in-error"),
        observation({"text": "Smoker"}, valueCodeableConcept=coded("9", "Never")),
        resource("Encounter"),
    )
    assert events.to_frame().select("variable", "value", "text", "available").rows() == [
        ("gender", None, "female", None), ("birth year", 1960, None, None),
        ("Systolic (8480-6) [mm[Hg]]", 120, None, None),
        ("Troponin (1) [ng/mL]", 0.01, "<0.01", datetime(2024, 3, 1, 13, tzinfo=UTC)),
        ("Troponin (2)", 3, None, None), ("Troponin (2)", 4, None, None),
        ("Smoker", None, "Never", None),
    ]  # fmt: skip
    assert events.entities.to_list() == ["7"]
    assert events.skipped == {
        "an Observation with no number, code or text": 1, "status entered-in-error": 1,
        "Encounter resources are not read": 1,
    }  # fmt: skip


def test_fhir_conditions_and_medication_in_a_bundle(saved):
    link, day = {"reference": "Medication/m"}, "2024-03-0{}T00:00:00Z".format
    entries = [
        resource("Condition", code=coded("1", "Asthma"), onsetDateTime="2020-02"),
        resource(
            "Condition",
            code=coded("2", "Flu"),
            onsetDateTime=day(1),
            recordedDate=day(2),
            abatementDateTime=day(5),
        ),
        resource(
            "Condition", code=coded("3"), recordedDate=day(1), verificationStatus=coded("refuted")
        ),
        resource("MedicationRequest", medicationReference=link, authoredOn=day(1)),
        resource(
            "MedicationRequest", medicationReference=link, authoredOn=day(1), doNotPerform=True
        ),
        resource(
            "MedicationAdministration",
            medicationCodeableConcept=coded("4", "Heparin"),
            effectivePeriod={"start": day(2), "end": day(3)},
        ),
        {"resourceType": "Medication", "id": "m", "code": coded("4", "Heparin")},
    ]
    bundle = {"resourceType": "Bundle", "entry": [{"resource": each} for each in entries]}
    read = read_events(saved(json.dumps(bundle, indent=1), "7.json")).to_frame()
    assert read.select("variable", pl.col("time", "end", "available").dt.day()).rows() == [
        ("Asthma (1)", 1, None, 29), ("Flu (2)", 1, 5, 2), ("Heparin (4) ordered", 1, None, 1),
        ("Heparin (4) given", 2, 3, None),
    ]  # fmt: skip


def test_fhir_of_the_wrong_shape_is_named(saved):
    with pytest.raises(ForewarnError, match="record 2 has an element"):
        fhir(saved, resource("Patient", id="7"), observation("8480-6"))
