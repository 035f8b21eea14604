"""An entity's present risk as a FHIR R4 RiskAssessment.

A receiver may show the number and drop every remark. So a risk that cannot be relied on has no
prediction at all, unless it is high.
"""

import re
from datetime import UTC, datetime, timedelta
from html import escape
from typing import Any

from forewarn.base.errors import counted, some_of
from forewarn.risk.summary import share
from forewarn.service import store
from forewarn.service.engine.monitor import Monitor
from forewarn.service.engine.scoring import Deployment
from forewarn.service.store import inputs

_ID = re.compile(r"(?!\.+$)[A-Za-z0-9.-]{1,64}")
_HIGH = {"system": "http://terminology.hl7.org/CodeSystem/risk-probability", "code": "high"}
_NOT_APPLICABLE = {
    "url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason",
    "valueCode": "not-applicable",
}
_FLAGS = {
    "discharged": "The patient has been discharged.",
    "unmeasured": "The model has had no reading in this stay.",
    "stale": "The readings are stale.",
    "silent": "Nothing has been heard of the patient for long.",
    "kept_aside": "The patient's latest rows were kept aside, and are not scored.",
    "doubtful": "It rests on an odd value, unit or date, or on an old reading.",
}


def risk_assessment(monitor: Monitor, name: str, who: str, model: str | None) -> dict[str, Any]:
    deployment = monitor.models.named(model)
    if deployment.role != "live":
        raise store.Conflict(f"{deployment.name} is a shadow, so its risk is for no one's record.")
    with monitor.database.reading() as db:
        entity = store.entities.named(db, name)
        row = monitor.board(deployment).row(db, entity["id"])
        doubts = _doubts(db, monitor, deployment, row)
    monitor.audit.saw(who, "the risk", entity["id"])
    is_high = row["high_here"] and not row["discharged"]
    is_told = is_high or not doubts
    level = "At or above the alarm's level" if is_high else "Below the alarm's level"
    level = level if deployment.file.alarm else "The model has no alarm"
    verdict = f"{_score(row)}. {level}." if is_told else "Not known, which does not mean low."
    words = " ".join([verdict, *doubts])
    narrative = escape(re.sub(r"[\x00-\x1f]", " ", f"{deployment.title}: {words}"), quote=False)
    subject = {"reference": f"Patient/{name}"} if _ID.fullmatch(name) else {}
    resource: dict[str, Any] = {
        "resourceType": "RiskAssessment",
        "text": {
            "status": "generated",
            "div": f'<div xmlns="http://www.w3.org/1999/xhtml">{narrative}</div>',
        },
        "status": "final" if not doubts else "preliminary" if is_high else "registered",
        "method": {"text": f"forewarn: {deployment.name}, version {deployment.id}"},
        "code": {"text": deployment.title},
        "subject": {**subject, "type": "Patient", "identifier": {"value": name}},
        "note": [{"text": words}],
    }
    if not is_told:
        return resource
    prediction: dict[str, Any] = {
        "outcome": {"text": deployment.title},
        "qualitativeRisk": {"coding": [_HIGH], "text": level} if is_high else {"text": level},
    }
    if row["risk"] is None:  # read strictly, the invariant ras-2 fails with no probability[x]
        prediction["probabilityRange"] = {"extension": [_NOT_APPLICABLE]}
    else:
        prediction["probabilityDecimal"] = float(f"{100 * row['risk']:.4g}")  # R4 has percent
    if isinstance(moment := monitor.feed.restore([row["risk_at"]])[0], datetime):
        resource["occurrenceDateTime"] = moment = moment.astimezone(UTC)
        if task := deployment.file.task:  # without a period, it would be a risk for life
            end = moment + timedelta(seconds=task.horizon)
            prediction["whenPeriod"] = {"start": moment, "end": end}
    return resource | {"prediction": [prediction]}


def _score(row: store.Row) -> str:
    total = None if row["points"] is None else counted(row["points"], "point")
    risk = None if row["risk"] is None else share(row["risk"])
    return ", from ".join(filter(None, [risk, total]))


def _doubts(db: store.Connection, monitor: Monitor, model: Deployment, row: store.Row) -> list[str]:
    """Each reason not to rely on the score."""
    doubts = [words for flag, words in _FLAGS.items() if row[flag]]
    if row["risk_at"] is None:
        doubts.append("None of the model's variables has arrived.")
    if model.needs_stays and row["admitted"] is None:
        doubts.append("The model needs the time of admission, and has none.")
    if faulty := sorted({each.name for each in inputs.standing(db)} & {*model.reader.variables}):
        doubts.append(f"The feed of {some_of(faulty)} has stopped or shifted.")
    status = monitor.status()
    if status["outage"]:
        doubts.append("No new data is reaching the monitor.")
    if not status["healthy"]:
        doubts.append("The monitor is failing.")
    return doubts
