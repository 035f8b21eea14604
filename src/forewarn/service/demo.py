"""The feed of `demo --serve`: a simulated ward, and simulated users of email."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.events import read_events, read_times
from forewarn.service.replay import MonitorClient, replay
from forewarn.service.store.database import Database
from forewarn.simulate import simulate_people, simulate_ward

SPEED = 3600  # an hour in each second

_PRESENT = datetime(2024, 9, 16, 8)  # late enough for the email users' changes to be detected
_EARLIER = timedelta(weeks=53)  # mail is simulated in the year after the ward


def fresh_database(folder: Path) -> Path:
    """Delete the database of an earlier demonstration, and return the path for a new one."""
    Database(folder / "monitor.db").close()  # refuses if another is running on it
    for name in ("monitor.db", "monitor.db-wal", "monitor.db-shm"):
        (folder / name).unlink(missing_ok=True)
    return folder / "monitor.db"


def feed_ward(url: str, token: str) -> None:
    ward = simulate_ward(seed=3)
    stays = ward.stays.filter(pl.col("end") > _PRESENT)
    mail = simulate_people(["steady", "volume", "time_of_day", "weekday", "silence"], seed=1).events
    mail = mail.with_columns(pl.col("time") - _EARLIER)
    patients = ward.events.join(stays, on="entity", how="semi")
    events = read_events(pl.concat([patients, mail], how="diagonal_relaxed"))
    present = round(_PRESENT.replace(tzinfo=UTC).timestamp()) * TICKS
    replay(
        events,
        MonitorClient(url, token),
        SPEED,
        read_times(stays, events, "stays"),
        paced_from=present,
    )
