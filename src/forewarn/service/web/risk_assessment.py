"""A risk as a FHIR RiskAssessment."""

from fastapi import APIRouter

router = APIRouter()
