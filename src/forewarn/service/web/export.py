"""The stored data, as `fit` and `recalibrate` take it."""

from fastapi import APIRouter

router = APIRouter()
