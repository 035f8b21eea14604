import json
from datetime import UTC, datetime

import pytest

import forewarn
from forewarn.service import store
from forewarn.service.engine import fhir_feed

CHART = 'name = "K"\nalarm = 3\n[[rows]]\nvariable = "K"\ncuts = [4, 6]\npoints = [0, 1, 3]\n'


@pytest.fixture
def chart(tmp_path):
    (tmp_path / "chart.toml").write_text(CHART)
    return forewarn.load(tmp_path / "chart.toml")


@pytest.fixture
def monitor(embedded, chart):
    return embedded(chart)


def at(hour):
    return datetime(2024, 3, 1, hour, tzinfo=UTC)


def resource(kind, name=None, patient="a", **elements):
    subject = {"reference": f"Patient/{patient}"}
    return {"resourceType": kind, **({"id": name} if name else {}), "subject": subject, **elements}


def k(name, value, hour, status="final", **elements):
    usual = {
        "code": {"text": "K"},
        "effectiveDateTime": at(hour),
        "valueQuantity": {"value": value},
    }
    return resource("Observation", name, status=status, **usual | elements)


def bundle(*resources, kind="collection"):
    return {"resourceType": "Bundle", "type": kind, "entry": [{"resource": r} for r in resources]}


def send(monitor, content):
    return fhir_feed.receive(monitor, json.dumps(content, default=datetime.isoformat).encode())


def points_after(monitor, *contents, entity="a"):
    found = []
    for content in contents:
        assert not send(monitor, content).refused
        found.append(monitor.risk(entity)["points"])
    return found


def latest(monitor, entity="a"):
    with monitor.database.reading() as db:
        rows = store.events.latest_readings(db, store.entities.named(db, entity)["id"])
    return {row["name"]: row["text"] or row["value"] for row in rows if not row["replaced"]}


def test_versions_of_a_result(monitor):
    error = {"resourceType": "Observation", "id": "2", "status": "entered-in-error"}
    assert points_after(
        monitor, k("1", 5, 1), k("2", 7, 2), k("2", 7, 2), k("2", 3, 2, "corrected"), k("2", 7, 2),
        k("2", 7, 2, "corrected"), error, k("2", 7, 2),
    ) == [1, 3, 3, 0, 0, 3, 1, 1]  # fmt: skip
    assert monitor.status()["events"] == 5
    assert monitor.items("alarm")[0].corrected.endswith("was 7, and is withdrawn.")


def test_a_later_version_may_change_the_time_or_the_patient(monitor):
    def version(number, hour, patient):
        return k("2", 7, hour, meta={"versionId": str(number)}, patient=patient)

    later = version(1, 3, "a"), version(2, 1, "a"), version(3, 3, "a"), version(4, 3, "b")
    assert points_after(monitor, k("1", 5, 2), *later, later[2]) == [1, 3, 1, 3, 1, 1]
    deletion = {"request": {"method": "DELETE", "url": "Observation/2"}}
    assert monitor.risk("b")["points"] == 3
    assert points_after(monitor, {**bundle(), "entry": [deletion]}, entity="b") == [0]


def test_an_id_that_is_used_for_every_reading_erases_none(monitor):
    send(monitor, bundle(k("K", 7, 1), k("K", 5, 2), k("K", 3, 2, patient="b"), k(None, 3, 0)))
    assert monitor.risk("a", "2024-03-01T01:30Z")["points"] == 3
    assert (monitor.risk("a")["points"], send(monitor, k(None, 3, 0)).stored) == (1, 0)


def test_taking_back_a_duplicate_leaves_its_twin(monitor):
    twice = k("1", 7, 1), k("2", 7, 1, issued=at(2)), k("2", 7, 1, "entered-in-error")
    assert points_after(monitor, *twice) == [3, 3, 3]


def test_references_to_earlier_requests_outlive_a_restart(embedded, chart):
    monitor, number = embedded(chart), {"system": "urn:mrn", "value": "77"}
    drug = {"coding": [{"system": "urn:drugs", "code": "H", "display": "Heparin"}]}
    patient = {"resourceType": "Patient", "id": "a", "identifier": [number]}
    dose = resource(
        "MedicationAdministration", "d", status="completed", effectiveDateTime=at(2),
        medicationReference={"reference": "Medication/m"}, subject={"identifier": number},
    )  # fmt: skip
    assert "nothing says which drug" in send(monitor, dose).refused[0]
    send(monitor, k("1", 7, 1, subject={"identifier": number}))
    send(monitor, bundle({**patient, "gender": "male", "name": [{"family": "Secret"}]}))
    send(monitor, bundle(patient, {"resourceType": "Medication", "id": "m", "code": drug}))
    monitor = embedded(chart)
    assert send(monitor, dose).stored == 1
    assert latest(monitor) == {"K": 7, "Heparin (H) given": None, "gender": "male"}
    assert (monitor.status()["entities"], monitor.rejected()) == (1, [])
    with monitor.database.reading() as db:
        assert "Secret" not in "".join(db.iterdump())


def test_a_code_keeps_its_first_name(monitor):
    for hour, display in enumerate(["Sodium", "Na"]):
        code = {"coding": [{"system": "http://loinc.org", "code": "2951-2", "display": display}]}
        send(monitor, k(str(hour), 140 + hour, hour, code=code))
    assert latest(monitor) == {"Sodium (2951-2)": 141}


def test_encounters_are_stays(monitor):
    def encounter(name, status, start, end=None, *places):
        period = {"start": at(start), **({"end": at(end)} if end else {})}
        location = [{"location": {"reference": f"Location/{each}"}} for each in places]
        assert not send(
            monitor, resource("Encounter", name, status=status, period=period, location=location)
        ).refused
        with monitor.database.reading() as db:
            stays = store.stays.of_entity(db, "a")
        return [
            (*(time and time.hour for time in monitor.feed.restore(stay[:2])), *stay[2:4])
            for stay in stays
        ]

    def place(name, kind, **more):
        return {
            "resourceType": "Location",
            "id": name,
            "name": name.title(),
            "physicalType": {"coding": [{"code": kind}]},
            **more,
        }

    send(
        monitor,
        bundle(place("east", "wa"), place("b4", "bd", partOf={"reference": "Location/east"})),
    )
    assert encounter("1", "in-progress", 1, None, "b4") == [(1, None, "East", "B4")]
    assert encounter("scan", "finished", 2, 3, "CT") == [
        (1, 2, "East", "B4"),
        (2, None, "East", "B4"),
    ]
    assert encounter("scan", "entered-in-error", 2) == [(1, None, "East", "B4")]
    assert encounter("1", "finished", 1, 5, "ICU") == [(1, 5, "ICU", None)]
    assert encounter("1", "in-progress", 1) == [(1, 5, "ICU", None)]


def test_a_bad_entry_hides_no_other_unless_they_are_a_transaction(monitor):
    bad = k("x", 1, 1, effectiveDateTime="soon"), k("y", [1], 1), k("z", 1, 1, subject={})
    receipt = send(monitor, bundle(k("1", 7, 1), *bad, kind="transaction"))
    assert (receipt.stored, monitor.status()["events"], len(monitor.rejected())) == (0, 0, 4)
    receipt = send(monitor, bundle(k("1", 7, 1), *bad, resource("CarePlan"), kind="batch"))
    assert (receipt.stored, sorted(receipt.refused)) == (1, [1, 2, 3])
    assert receipt.refused[1].startswith("The resource has 'soon' for a time.")
    assert receipt.skipped == {"CarePlan resources are not read": 1}
    assert [(each.entity, each.row["resource"]["id"]) for each in monitor.rejected()] == [
        ("a", "x"), ("a", "y"), (None, "z"),
    ]  # fmt: skip


def test_an_identifier_is_not_taken_for_another_patients_id(monitor):
    def patient(name, number):
        return {"resourceType": "Patient", "id": name, "identifier": [{"value": number}]}

    send(monitor, bundle(patient("123", "999"), k("1", 7, 1, patient="123")))
    by_number = k("2", 3, 2, subject={"identifier": {"value": "123"}})
    assert "Send the Patient first" in send(monitor, by_number).refused[0]
    assert not send(monitor, bundle(patient("456", "123"), by_number)).refused
    assert [monitor.risk(name)["points"] for name in ("123", "456")] == [3, 0]
