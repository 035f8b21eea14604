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
# The simulation's thromboses come two to five days after the fall in platelets that alarms.
RISK_OF, _HORIZON = "thrombosis within 5 days", "5d"

# Some patients are ill by then, and the email users' changes can be detected.
_PRESENT = datetime(2024, 9, 26, 8)
_HISTORY = timedelta(weeks=10)  # of patients who have left, so that there are outcomes to count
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
    stays = ward.stays.filter(pl.col("end") > _PRESENT - _HISTORY)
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
    gone = set(stays.filter(pl.col("end") <= _PRESENT)["entity"])
    Thread(target=_follow_up, args=(MonitorClient(url, token), outcomes, gone), daemon=True).start()
    replay(events, client, SPEED, read_stays(stays, events, {}), paced_from=present)


def _follow_up(client: MonitorClient, outcomes: pl.DataFrame, gone: set[str]) -> None:
    """Send each outcome when the feed reaches it, and review the items of those who have gone."""
    cases, cursor = set(outcomes["entity"]), 0
    while not outcomes.is_empty():
        time.sleep(0.5)
        new = client.call("GET", "/api/inbox", 30, params={"after": cursor})
        cursor = new["cursor"]
        for item in (item for item in new["items"] if item["entity"] in gone):
            decision = "confirm" if item["entity"] in cases else "dismiss"
            review = {"reviewer": "The simulation", "decision": decision}
            client.call("POST", f"/api/inbox/{item['id']}/reviews", 30, json=review)
        if now := client.call("GET", "/api/status", 30)["now"]:
            is_due = outcomes["time"] <= datetime.fromisoformat(now)
            if is_due.any():
                client.post("/api/outcomes", outcomes.filter(is_due))
            outcomes = outcomes.filter(~is_due)
