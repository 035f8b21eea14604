"""Kills, full disks, backups, erasure and old files."""

import asyncio
import os
import random
import sqlite3
import stat
from contextlib import closing
from threading import Timer

import httpx
import pytest

from forewarn import ForewarnError
from forewarn.service.store import database
from forewarn.service.web.app import create_app


def query(path, statement):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(statement).fetchall()


def test_twenty_kills_lose_nothing_acknowledged_and_repeat_nothing(
    start_server, model_file, tmp_path, patient
):
    def batch(number):
        filler = {"entity": f"p{number}", "time": "2024-03-04T08:00", "variable": "heart rate"}
        return patient(f"p{number}") + [filler | {"value": value} for value in range(197)]

    rng, acknowledged = random.Random(0), 0
    for kill in range(21):
        with start_server(tmp_path, "--model", model_file) as server:
            # The batch in flight at the kill is there whole or not at all.
            assert server.get("/api/status")["events"] / 200 - acknowledged in (0, 1)
            server.send(
                batch(acknowledged), **{"Idempotency-Key": str(acknowledged)}
            ).raise_for_status()
            acknowledged += 1
            if kill == 20:
                alarms = [item["entity"] for item in server.get("/api/inbox", limit=1000)["items"]]
                assert server.get("/api/status")["events"] == 200 * acknowledged
                break
            Timer(rng.uniform(0, 0.12), server.process.kill).start()
            with pytest.raises(httpx.TransportError):
                for _ in range(1000):
                    key = {"Idempotency-Key": str(acknowledged)}
                    server.send(batch(acknowledged), **key).raise_for_status()
                    acknowledged += 1
    assert alarms == [f"p{number}" for number in range(acknowledged)]
    assert query(server.db, "SELECT count(*) FROM events") == [(200 * acknowledged,)]
    assert query(server.db, "PRAGMA integrity_check") == [("ok",)]


def test_a_full_disk_gives_an_error_and_no_damage(start_server, model_file, tmp_path, patient):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs prlimit")
    with start_server(tmp_path, "--model", model_file) as server:
        server.send(patient("before")).raise_for_status()
        # From here the kernel refuses to let any of its files grow much, as a full disk would.
        room = os.path.getsize(f"{server.db}-wal") + 10_000
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, limits[1]))
        rows, key = patient("after") * 1000, {"Idempotency-Key": "k"}
        refused = server.send(rows, **key)
        assert refused.status_code in (503, 507) and "disk" in refused.json()["detail"]
        assert server.client.get("/health").status_code == 503
        assert server.get("/api/status")["events"] == 3
        assert server.get("/api/entities/before/risk")["alarm"]

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        assert server.send(rows, **key).json() == {
            "stored": 3000,
            "rejected": 0,
            "repeated": False,
            "warnings": [],
        }
        assert server.get("/health") == {"status": "ok"}
        assert [item["entity"] for item in server.get("/api/inbox")["items"]] == ["before", "after"]
    assert query(server.db, "PRAGMA integrity_check") == [("ok",)]


def test_a_backup_of_a_running_monitor_opens_as_it_stood(server, cli, tmp_path, embedded, model):
    item = server.alarm_for("backed up")
    assert cli("backup", server.db, tmp_path / "copy.db").code == 0
    assert "exists already" in cli("backup", server.db, tmp_path / "copy.db").err
    for path in [tmp_path / "copy.db", *server.db.parent.glob("live.db*")]:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    copy = embedded(model, "copy.db")
    assert copy.status()["events"] == server.get("/api/status")["events"]
    assert item["id"] in [copied.id for copied in copy.items()]


def test_deletion_leaves_no_trace_in_the_files(server):
    def traces():
        content = b"".join(path.read_bytes() for path in server.db.parent.iterdir())
        return [word for word in (b"erased/7", b"private note", b"rare text") if word in content]

    item, before = server.alarm_for("erased/7"), server.get("/api/status")["events"]
    row = {"entity": "erased/7", "variable": "sex", "value": "rare text"}
    server.send([row], **{"Idempotency-Key": "erased/7"})
    server.client.post("/api/events?bad_rows=keep-aside", json=[row | {"time": "soon"}])
    decision = {"reviewer": "R", "decision": "confirm", "note": "private note"}
    server.client.post(f"/api/inbox/{item['id']}/reviews", json=decision).raise_for_status()
    assert len(traces()) == 3
    assert server.client.delete("/api/entities/erased%2F7").json() == {"deleted": 4, "erased": True}
    assert traces() == []
    assert server.get("/api/status")["events"] == before - 3
    assert server.client.get(f"/api/inbox/{item['id']}").status_code == 404
    assert server.alarm_for("erased/7")["id"] > item["id"]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE reviews SET note = 'x'",
        "DELETE FROM reviews",
        "UPDATE audit SET who = 'x'",
        "DELETE FROM audit",
    ],
)
def test_reviews_and_the_audit_log_are_append_only(model, embedded, patient, statement):
    monitor = embedded(model)
    monitor.send(patient("p"))
    monitor.decide(monitor.items()[0], "confirm")
    with pytest.raises(sqlite3.IntegrityError), monitor.database.writing() as db:
        db.execute(statement)


def test_a_file_upgrades_and_is_then_refused_by_an_older_release(embedded, patient, monkeypatch):
    embedded().send(patient("p"))
    with monkeypatch.context() as patch:
        patch.setattr(
            database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE items ADD COLUMN x"]
        )
        assert embedded().status()["events"] == 3
    with pytest.raises(ForewarnError, match="newer forewarn"):
        embedded()


def test_a_file_of_the_first_release_loses_nothing(embedded, model, patient, tmp_path):
    day = 86400 * 10**6
    with closing(sqlite3.connect(path := tmp_path / "live.db")) as db:
        db.executescript(f"""{database.MIGRATIONS[0]};
            PRAGMA application_id = {database.APPLICATION_ID}; PRAGMA user_version = 1;
            INSERT INTO settings VALUES ('clock', '{{"kind": "timestamp"}}');
            INSERT INTO batches VALUES (1, 'key', 'digest', 1e9, 0, 2);
            INSERT INTO entities (name, events, first, last, awaited)
            VALUES ('p', 2, {day}, {day}, 1);
            INSERT INTO variables (name) VALUES ('platelets'), ('heparin');
            INSERT INTO events (entity, time, seq, variable, value, utc_offset)
            VALUES (1, {day}, 0, 1, 250, 0), (1, {day}, 1, 1, 240, 0);
            INSERT INTO activity VALUES (1, 1, 2);
            INSERT INTO stays VALUES (1, 0, NULL);
            INSERT INTO items (entity, kind, time, raised, summary, status)
            VALUES (1, 'silence', 0, 1e9, 'Quiet', 'confirmed'),
                (1, 'alarm', 0, 1e9, 'Ill', 'open');
            INSERT INTO evidence VALUES (1, 'facts', 'drawing');
            INSERT INTO reviews VALUES (1, 1, 1e9, 'A', 'confirm', 'other', 'seen', NULL);""")
    tables = ["variables", "events", "activity", "stays", "items", "evidence", "reviews"]
    before = {table: query(path, f"SELECT * FROM {table}") for table in tables}
    monitor = embedded(model)
    for table, rows in before.items():
        kept = query(path, f"SELECT * FROM {table}")[: len(rows)]
        assert [row[: len(rows[0])] for row in kept] == rows
    assert query(path, "SELECT key, digest, stored FROM batches") == [("key", "digest", 2)]
    assert query(path, "PRAGMA user_version") == [(3,)]
    (row,) = monitor.listed()
    assert row["risk"] > 0 and not row["silent"] and monitor.status()["outage"]
    monitor.send([{"entity": "p", "time": "1970-01-02T00:00", "variable": "sodium", "value": 140}])
    assert query(path, "SELECT seq FROM events") == [(0,), (1,), (2,)]


def test_files_of_other_programs_are_left_alone(embedded, tmp_path):
    query(tmp_path / "other.db", "CREATE TABLE accounts (name)")
    (tmp_path / "events.csv").write_text("entity,time,variable\n" * 20)
    for name, message in [("other.db", "another program's"), ("events.csv", "not a database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ForewarnError, match=message):
            embedded(db=name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(ForewarnError, match="Another monitor"):
        database.Database(embedded().database.path)


def test_sqlites_full_disk_error_gives_507(embedded, patient):
    monitor, token = embedded(), "sixteen-or-more-characters"
    with monitor.database.writing() as db:
        db.execute("PRAGMA max_page_count = 1")  # no more than it has
    app = create_app(monitor, token, ["localhost"], https=False)

    async def send():
        client = httpx.AsyncClient(
            transport=httpx.ASGITransport(app), headers={"Authorization": f"Bearer {token}"}
        )
        async with app.router.lifespan_context(app), client:
            return await client.post("http://localhost/api/events", json=patient("p") * 1000)

    assert asyncio.run(send()).status_code == 507
    assert embedded().status()["events"] == 0


def test_an_old_sqlite_is_refused_before_a_file_is_made(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    ran = cli("serve", "--db", tmp_path / "live.db", "--port", 0)
    assert ran.code == 2 and "has SQLite 3.34.1, and the monitor needs 3.35" in ran.err
    assert not list(tmp_path.glob("live.db*"))
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 35, 0))
    database.Database(tmp_path / "live.db").close()


def test_a_commit_is_flushed_through_the_drives_cache(embedded):
    with embedded().database.writing() as db:
        assert db.execute("PRAGMA fullfsync").fetchone()[0] == 1
        assert db.execute("PRAGMA synchronous").fetchone()[0] == 2  # FULL
