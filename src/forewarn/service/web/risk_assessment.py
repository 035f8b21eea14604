"""The current risk as a FHIR resource."""

from fastapi import APIRouter, Response

from forewarn.service.engine.rendering import as_json
from forewarn.service.engine.risk_assessment import risk_assessment
from forewarn.service.web.access import TOKEN, CurrentMonitor, CurrentUser

router = APIRouter()


@router.get("/api/entities/{entity:path}/risk-assessment", dependencies=TOKEN)
def read_risk_assessment(
    entity: str, monitor: CurrentMonitor, user: CurrentUser, model: str | None = None
) -> Response:
    """The risk on the ward board as a FHIR R4 RiskAssessment, in percent. One that cannot be
    relied on has no prediction, unless it is high. By default, the first live `model`'s.
    """
    resource = risk_assessment(monitor, entity, user.name, model)
    return Response(as_json(resource), media_type="application/fhir+json")
