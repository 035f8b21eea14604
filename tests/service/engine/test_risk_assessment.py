"""The risk as a FHIR resource."""

from datetime import datetime, timedelta

import pytest
from service.calling import Caller

from forewarn.service.engine.models import NamedModel
from forewarn.service.engine.risk_assessment import risk_assessment


def test_only_a_risk_that_can_be_relied_on_may_look_low(embedded, model, patient):
    monitor = embedded(model, models=[NamedModel("trial", model, "shadow")], silent_after="never")
    client = Caller(monitor)

    def assessed(name):
        answer = client.get(f"/api/entities/{name}/risk-assessment").raise_for_status()
        assert answer.headers["content-type"] == "application/fhir+json"
        return answer.json(), answer.json().get("prediction", [None])[0]

    def check_withheld(name, why):
        resource, prediction = assessed(name)
        assert resource["status"] == "registered" and prediction is None
        assert why in resource["note"][0]["text"] and "%" not in resource["text"]["div"]

    for name, platelets in [("well", 240), ("ill", 50), ("odd", 240_000), ("gone", 50)]:
        monitor.send(patient(name, platelets))
    monitor.send([{"entity": "a/b <c>", "time": "2024-03-04T08:00", "variable": "visitor"}])
    monitor.send_stays([{"entity": "gone", "start": "2024-03-01T07:00", "end": "2024-03-04T08:00"}])
    resource, prediction = assessed("well")
    assert resource["status"] == "final" and resource["subject"]["reference"] == "Patient/well"
    assert prediction["probabilityDecimal"] == pytest.approx(
        100 * monitor.risk("well")["risk"], 1e-3
    )
    assert datetime.fromisoformat(resource["occurrenceDateTime"]).tzinfo
    assert "reference" not in assessed("a/b <c>")[0]["subject"]
    check_withheld("a/b <c>", "None of the model's variables")
    check_withheld("odd", "odd value")
    check_withheld("gone", "discharged")

    for name in ("next", "another"):
        monitor.send([{"entity": name, "time": "2024-03-12T08:00", "variable": "visitor"}])
    check_withheld("well", "stale")
    resource, prediction = assessed("ill")
    assert resource["status"] == "preliminary" and prediction["probabilityDecimal"] > 1
    assert prediction["qualitativeRisk"]["coding"][0]["code"] == "high"
    assert client.get("/api/entities/nobody/risk-assessment").status_code == 404
    assert client.get("/api/entities/ill/risk-assessment?model=trial").status_code == 409


def row(name, hours, variable="platelets"):
    time = datetime(2024, 3, 1) + timedelta(hours=hours)
    return {"entity": name, "time": time, "variable": variable, "value": 200}


def note(monitor, name):
    resource = risk_assessment(monitor, name, "A", None)
    return "final" if resource["status"] == "final" else resource["note"][0]["text"]


def test_only_the_models_variables_make_a_risk_fresh(embedded, model):
    monitor = embedded(model, silent_after="never")
    fresh = model.file.fresh_for / 3600
    monitor.send([row("old", 0), row("back", 0), row("old", 0.9 * fresh, "visitor")])
    monitor.send_stays([{"entity": "back", "start": row("", 0.5 * fresh)["time"]}])
    monitor.send([row("back", 0.9 * fresh, "visitor")])
    assert note(monitor, "old") == "final" and "no reading in this stay" in note(monitor, "back")
    monitor.send([row("other", 1.1 * fresh)])
    assert "stale" in note(monitor, "old")
    assert {each["name"] for each in monitor.listed("stale")} == {"old", "back"}


@pytest.mark.parametrize("time", ["never", "2034-03-01T00:00"])
def test_rows_kept_aside_are_a_doubt_until_the_patient_is_heard_again(embedded, model, time):
    monitor = embedded(model)
    monitor.send([row("p", 0), row("q", 0)])
    monitor.send([row("p", 1), row("p", 1) | {"time": time}], keep_aside=True)
    assert "kept aside" in note(monitor, "p") and note(monitor, "q") == "final"
    assert Caller(monitor).get("/ward").text.count(">rows kept aside<") == 1
    monitor.send([row("p", 2)])
    assert note(monitor, "p") == "final"
