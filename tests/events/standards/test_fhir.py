import json
from datetime import UTC, datetime
from itertools import permutations

import polars as pl
import pytest

from forewarn import ForewarnError
from forewarn.events import read_events, read_times

NOON, LATER = "2024-03-01T12:00:00Z", "2024-03-01T15:00:00Z"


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
        resource("CarePlan"),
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
        "CarePlan resources are not read": 1,
    }  # fmt: skip


def test_fhir_conditions_and_medication_in_a_bundle(saved):
    link, day = {"reference": "Medication/m"}, "2024-03-0{}T06:00:00Z".format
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


def potassium(value=4, patient="Patient/7", **elements):
    usual = {"valueQuantity": {"value": value}, "subject": {"reference": patient}}
    return observation(elements.pop("code", coded("2823-3", "Potassium")), **usual | elements)


def dose(**elements):
    return resource("MedicationAdministration", **{"effectiveDateTime": NOON} | elements)


def bundle(*entries, **elements):
    """An entry is a resource, or its URL and the resource."""
    pairs = (each if isinstance(each, tuple) else ("", each) for each in entries)
    written = [{"resource": each} | ({"fullUrl": url} if url else {}) for url, each in pairs]
    return {"resourceType": "Bundle", "entry": written, **elements}


def patient(**elements):
    return {"resourceType": "Patient", "gender": "female", **elements}


def read(*resources, **options):
    return read_events(list(resources), **options).to_frame()


def at(hour, day=1):
    return datetime(2024, 3, day, hour, tzinfo=UTC)


def day_end(hour, day):
    return datetime(2024, 3, day, hour, 59, 59, 999999, tzinfo=UTC)


@pytest.mark.parametrize(
    "earlier, later",
    [
        ({"meta": {"versionId": "9"}}, {"meta": {"versionId": "10"}}),
        (
            {"meta": {"versionId": "b", "lastUpdated": "2024-03-01T16:00:00+05:00"}},
            {"meta": {"versionId": "a", "lastUpdated": NOON}},
        ),
        ({"status": "preliminary"}, {}),
        ({}, {"status": "corrected"}),
        ({"issued": NOON}, {"issued": LATER}),
        ({"meta": {"versionId": "1"}, "patient": "Patient/8"}, {"meta": {"versionId": "2"}}),
    ],
)
def test_a_later_version_replaces_an_earlier_in_any_order(earlier, later):
    for copies in permutations([potassium(41, id="k", **earlier), potassium(4.1, id="k", **later)]):
        assert read(*copies).select("entity", "value").rows() == [("7", 4.1)]


def test_a_withdrawn_or_deleted_result_is_gone_and_a_repeat_counts_once():
    deletion = {"request": {"method": "DELETE", "url": "Observation/b"}}
    got = read(
        potassium(9, id="a", status="entered-in-error"), potassium(9, id="a"),
        potassium(8, id="b", meta={"versionId": "3"}), bundle(entry=[deletion]),
        potassium(4, id="c"), bundle(("https://a.example/Observation/c", potassium(4, id="c"))),
    )  # fmt: skip
    assert got["value"].to_list() == [4]


def test_one_id_for_different_things_is_kept_apart_or_refused():
    assert read(potassium(4, id="k"), potassium(5, "Patient/8", id="k")).height == 2
    posted = (bundle((f"urn:uuid:{n}", potassium(n, id="k"))) for n in (4, 5))
    assert read(*posted).height == 2
    with pytest.raises(ForewarnError, match="record 1 and .* record 2 differ.*Observation/k"):
        read(potassium(4, id="k"), potassium(5, id="k"))
    with pytest.raises(ForewarnError, match="Patient/7"):
        read(patient(id="7"), patient(id="7", gender="male"))


MRN = {"system": "http://a.example/mrn", "value": "0042"}


@pytest.mark.parametrize(
    "subject",
    [
        {"reference": "urn:uuid:1111"},
        {"reference": "https://a.example/fhir/Patient/p/_history/3"},
        {"reference": "Patient?identifier=http%3A%2F%2Fa.example%2Fmrn%7C0042"},
        {"reference": "Patient?_id=p"},
        {"reference": "#inner"},
        {"identifier": MRN},
    ],
)
def test_every_kind_of_reference_finds_its_patient(subject):
    person = "urn:uuid:1111", patient(id="p", identifier=[MRN])
    result = potassium(subject=subject, contained=[patient(id="inner", identifier=[MRN])])
    for records in ([bundle(person, result)], [result, bundle(person)]):
        assert sorted(read(*records).select("entity", "variable").rows()) == [
            ("p", "Potassium (2823-3)"), ("p", "gender"),
        ]  # fmt: skip


def test_patients_who_share_an_id_stay_apart():
    servers = [
        bundle((f"https://{host}/Observation/1", potassium(id="1"))) for host in ("a.org", "b.org")
    ]
    assert read(*servers)["entity"].to_list() == ["a.org/Patient/7", "b.org/Patient/7"]
    with pytest.raises(ForewarnError, match="record 3 names Patient/7, which both a.org and b.org"):
        read(*servers, potassium())
    inner = [potassium(4, "#p", id=name, contained=[patient(id="p")]) for name in "ab"]
    assert read(*inner)["entity"].n_unique() == 2
    numbered = [potassium(subject={"identifier": MRN | {"system": name}}) for name in "ab"]
    assert read(*numbered)["entity"].to_list() == ["a|0042", "b|0042"]
    with pytest.raises(ForewarnError, match="a search that only its server can answer"):
        read(potassium(4, "Patient?name=Ann"))


@pytest.mark.parametrize("bases", [("", ""), ("https://a.org/", "https://b.org/")])
def test_drugs_that_share_an_id_stay_apart(bases):
    def export(base, drug):
        medication = {"resourceType": "Medication", "id": "1", "code": {"text": drug}}
        given = dose(id=drug, medicationReference={"reference": "Medication/1"})
        return bundle(*((base and f"{base}{each['resourceType']}/{each['id']}", each)
                        for each in (given, medication)))  # fmt: skip

    both = list(map(export, bases, ["heparin", "insulin"]))
    assert read(*both)["variable"].to_list() == ["heparin given", "insulin given"]
    with pytest.raises(ForewarnError, match="record 3 .*Medication/1"):
        read(*both, dose(subject={"reference": "Patient/8"},
                         medicationReference={"reference": "Medication/1"}))  # fmt: skip


def test_a_drug_without_a_code_is_its_active_ingredients():
    ingredients = [
        {"itemCodeableConcept": coded("1", "Heparin")},
        {"itemReference": {"reference": "Substance/s"}},
        {"itemCodeableConcept": coded("3", "Water"), "isActive": False},
    ]
    mixed = dose(medicationReference={"reference": "Medication/m"})
    got = read(
        mixed,
        {"resourceType": "Medication", "id": "m", "ingredient": ingredients},
        {"resourceType": "Substance", "id": "s", "code": coded("2", "Insulin")},
    )
    assert got["variable"].to_list() == ["Heparin (1) given", "Insulin (2) given"]
    with pytest.raises(ForewarnError, match="Export the Medication resources too"):
        read(mixed)


def test_only_what_goes_on_is_left_without_an_end():
    drug = {"medicationCodeableConcept": {"text": "heparin"}}
    begun = {"effectivePeriod": {"start": NOON}, **drug}
    flu = {"code": {"text": "flu"}, "onsetDateTime": NOON}
    cases = [
        (dose(status="completed", **drug), at(12)),
        (resource("MedicationAdministration", status="in-progress", **begun), None),
        (resource("MedicationStatement", status="stopped", **begun), at(12)),
        (resource("Procedure", code={"text": "dialysis"}, performedDateTime=NOON), at(12)),
        (resource("Condition", clinicalStatus=coded("active"), **flu), None),
        (resource("Condition", clinicalStatus=coded("resolved"), **flu), at(12)),
        (resource("Condition", abatementString="May", meta={"lastUpdated": LATER}, **flu), at(15)),
    ]
    got = read(*(each for each, _ in cases))
    assert got["end"].to_list() == [end for _, end in cases]
    assert got["variable"][3] == "dialysis performed"


def test_a_proposal_is_no_order():
    order = {"medicationCodeableConcept": {"text": "heparin"}, "authoredOn": NOON}
    intents = ["proposal", "plan", "option", "order"]
    assert (
        read(*(resource("MedicationRequest", intent=one, **order) for one in intents)).height == 1
    )


def test_codes_and_ratios_are_text_and_quantities_exact():
    titre = {"numerator": {"value": 1, "comparator": ">"}, "denominator": {"value": 64}}
    got = read(
        observation(coded("1"), valueCodeableConcept=coded("260385009")),
        observation(coded("2"), valueRatio=titre),
        observation(coded("3"), valueString="37,5"),
        potassium("1.020"),
    )
    assert got.select("value", "text").rows()[:2] == [(None, "260385009"), (None, ">1:64")]
    assert got["value"][3] == 1.02


LOCAL = {"system": "http://a.example/lab", "code": "K", "display": "K (serum)"}
LOINC = {"system": "http://loinc.org", "code": "2823-3", "display": "Potassium"}


def test_the_order_of_codings_does_not_matter():
    orders = [[LOCAL, LOINC], [LOINC, LOCAL], [LOCAL]]
    got = read(*(potassium(code={"coding": each}) for each in orders))
    assert set(got["variable"]) == {"Potassium (2823-3)"}


@pytest.mark.parametrize(
    "then, now",
    [
        ([LOINC], [LOCAL, LOINC | {"display": "K+"}]),
        ([LOCAL, LOINC], [LOCAL]),
        ([LOCAL], [LOINC, LOCAL]),
        ([LOINC | {"display": None}], [LOINC]),
    ],
)
def test_a_variable_keeps_its_name_in_the_next_export(then, now):
    training = read_events([potassium(code={"coding": then})])
    stored = json.loads(json.dumps(training.reading))
    later = read_events([potassium(code={"coding": now})], **stored)
    assert later.variables.equals(training.variables)


def test_a_name_is_not_given_to_another_code():
    reading = read_events([potassium(code={"coding": [LOINC, LOCAL]})]).reading
    sodium = {"coding": [LOINC | {"code": "2951-2", "display": "Sodium"}, LOCAL]}
    elsewhere = {"coding": [LOINC | {"system": "urn:other"}]}
    got = read(potassium(code=sodium), potassium(code=elsewhere), **reading)
    assert got["variable"].to_list() == ["Sodium (2951-2)", "Potassium (urn:other|2823-3)"]
    cased = read(potassium(code=coded("XaIP9")), potassium(code=coded("XaIp9")))
    assert cased["variable"].n_unique() == 2


def test_a_code_for_a_whole_group_joins_no_variables():
    def both(*codes):
        return potassium(code={"coding": [coded(code)["coding"][0] for code in codes]})

    pain, coma = both("1", "2"), both("1", "3")
    assert read(pain, coma)["variable"].to_list() == ["2", "3"]
    assert read(coma, pain, **read_events([pain]).reading)["variable"].to_list() == ["3", "1"]
    temperatures = read(both("8310-5", "76011-6"), both("8331-1", "8310-5"), both("8310-5"))
    assert set(temperatures["variable"]) == {"8310-5"}


def test_a_model_that_has_only_names_finds_its_variables():
    known = {"variables": ["Kalium (K) [mmol/L]", "Heparin (5224) given"]}
    got = read(
        potassium(code={"coding": [LOINC, LOCAL]}),
        dose(medicationCodeableConcept=coded("5224", "heparin sodium")),
        remembered=known,
    )
    assert got["variable"].to_list() == ["Kalium (K)", "Heparin (5224) given"]


def test_an_answer_keeps_its_words_in_the_next_export():
    def answered(question, display):
        return observation(coded(question), valueCodeableConcept=coded("1", display))

    reading = read_events([answered("smoker", "Never"), answered("pain", "Mild")]).reading
    got = read(answered("smoker", "Not ever"), answered("pain", "Slight"), **reading)
    assert got["text"].to_list() == ["Never", "Mild"]


def test_a_date_ends_where_the_patient_is():
    timed = potassium(effectiveDateTime="2024-03-01T09:00:00-08:00", issued=LATER)
    dated = potassium(effectiveDateTime="2024-03-01")
    assert read(timed, dated)["available"][1] == day_end(7, 2)
    assert read(dated, **read_events([timed]).reading)["available"][0] == day_end(7, 2)
    assert read(timed, dated, timezone="America/New_York")["available"][1] == day_end(4, 2)


def test_encounters_are_stays_and_deaths_are_outcomes():
    def stay(who, **elements):
        usual = {"subject": {"reference": f"Patient/{who}"}, "period": {"start": NOON}}
        return resource("Encounter", **usual | elements)

    died = {"hospitalization": {"dischargeDisposition": coded("exp")}}
    export = [
        potassium(),
        patient(id="7", deceasedDateTime="2024-03-02"),
        patient(id="8", deceasedBoolean=True),
        patient(id="9", deceasedBoolean=False),
        stay(7, status="in-progress"),
        stay(8, status="finished", period={"start": NOON, "end": LATER}, **died),
        stay(9, status="planned"),
    ]
    events = read_events(export)

    def beside(kind, resources=export):
        table = read_times(resources, events, kind)
        return table.with_columns(map(events.restore, table.drop("entity"))).sort("entity").rows()

    assert beside("stays") == [("7", at(12), None), ("8", at(12), at(15))]
    assert beside("outcomes") == [("7", day_end(23, 2)), ("8", at(15))]
    with pytest.raises(ForewarnError, match="record 3: patient '8' died, and no day is given"):
        beside("outcomes", export[:4])


def page(number, following=None, **elements):
    links = {"self": number, "next": following}
    link = [{"relation": how, "url": f"Observation?p={to}"} for how, to in links.items() if to]
    return bundle(potassium(), type="searchset", link=link, **elements)


def test_a_search_needs_all_its_pages(saved):
    for whole in [
        [page(1, 2), page(2, 3), page(3)],
        [page(1, "token", total=2), page(2, total=2)],
        [page(None, 2), page(None)],
    ]:
        assert fhir(saved, *whole).row_count == len(whole)
    for cut in [[page(1, 2)], [page(1, 2), page(3)], [page(1, 2, total=3), page(3, total=3)]]:
        with pytest.raises(ForewarnError, match="the next page is not among the files"):
            fhir(saved, *cut)


def test_json_may_be_laid_out_any_way(saved):
    whole = bundle(potassium(), potassium(5))
    pretty = json.dumps(whole, indent=1)
    for text in [
        "{" + pretty[2:],
        json.dumps(whole | {"id": "x" * 9_000_000}) + "\n",
        "\n".join(json.dumps(each["resource"], indent=1) for each in whole["entry"]),
    ]:
        assert read_events(saved(text, "a.json")).rows["value"].to_list() == [4, 5]
