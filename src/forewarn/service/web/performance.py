"""Outcomes, and how well each model foresaw them."""

from fastapi import APIRouter

router = APIRouter()
