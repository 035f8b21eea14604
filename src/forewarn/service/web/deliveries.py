"""How notifications are faring."""

from fastapi import APIRouter

router = APIRouter()
