"""The feed of `demo --serve`: a simulated ward, and simulated users of email."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Thread

import polars as pl

from forewarn.base.clock import TICKS
from forewarn.events import read_events
from forewarn.service.engine.intake import read_stays
from forewarn.service.replay import MonitorClient, replay
from forewarn.service.store.database import Database
from forewarn.simulate import simulate_people, simulate_ward

SPEED = 600  # ten minutes in each second
RISK_OF, _HORIZON = "thrombosis within a day", "24h"

# Some patients are ill by then, and the email users' changes can be detected.
_PRESENT = datetime(2024, 9, 26, 8)
_BEDS = 40  # in each ward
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
    number = pl.col("start").rank("ordinal") - 1
    stays = stays.with_columns(
        ward=pl.when(number % 2 == 0).then(pl.lit("East")).otherwise(pl.lit("West")),
        bed=(number // 2 % _BEDS + 1).cast(pl.String),
    )
    mail = simulate_people(["steady", "volume", "time_of_day", "weekday", "silence"], seed=1).events
    mail = mail.with_columns(pl.col("time") - _EARLIER)
    patients = ward.events.join(stays, on="entity", how="semi")
    events = read_events(pl.concat([patients, mail], how="diagonal_relaxed"))
    present = round(_PRESENT.replace(tzinfo=UTC).timestamp()) * TICKS
    client, outcomes = MonitorClient(url, token), ward.outcomes.join(stays, "entity", "semi")
    client.call("PUT", "/api/models/model/outcome", 30, params={"horizon": _HORIZON})
    Thread(target=_send_outcomes, args=(MonitorClient(url, token), outcomes), daemon=True).start()
    replay(events, client, SPEED, read_stays(stays, events, {}), paced_from=present)


def _send_outcomes(client: MonitorClient, outcomes: pl.DataFrame) -> None:
    """Each when the feed has reached it."""
    while not outcomes.is_empty():
        time.sleep(1)
        if now := client.call("GET", "/api/status", 30)["now"]:
            is_due = outcomes["time"] <= datetime.fromisoformat(now)
            if is_due.any():
                client.post("/api/outcomes", outcomes.filter(is_due))
            outcomes = outcomes.filter(~is_due)
