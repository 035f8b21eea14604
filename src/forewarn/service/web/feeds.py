"""FHIR and HL7 v2 over HTTP."""

from fastapi import APIRouter

router = APIRouter()
