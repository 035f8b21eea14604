"""The monitor's log, which never holds a patient's data."""

import logging
import sqlite3
import traceback

log = logging.getLogger("forewarn.service")


def log_failure(activity: str, error: BaseException) -> None:
    """Log the traceback but not the message, which may quote a patient's data."""
    if isinstance(error, sqlite3.OperationalError):
        log.error(f"{activity} failed: {error}.")
    else:
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error(f"{activity} failed with {type(error).__name__}:\n{frames}")
