import json
import re
import ssl
from datetime import UTC, datetime
from functools import partial

import httpx
import pytest
from service.launching import launch

import forewarn
from forewarn.service.engine.clock import Feed
from forewarn.service.engine.decoders import Payload, decode_table
from forewarn.service.engine.models import NamedModel
from forewarn.service.engine.monitor import Monitor, MonitorOptions
from forewarn.service.engine.rendering import as_json
from forewarn.service.store import inbox, rejected, reviews
from forewarn.simulate import simulate_ward

TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="session")
def ward():
    return simulate_ward(300, seed=1)


@pytest.fixture(scope="session")
def model(ward):
    return forewarn.fit(ward.events, ward.labels, ranges=ward.ranges)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    model.save(path)
    return path


def patient(name, platelets=50):
    """Heparin, and then a count that raises an alarm if it is low."""
    row = partial(dict, entity=name)
    return [
        row(time="2024-03-01T08:00", variable="platelets", value=250),
        row(time="2024-03-01T09:00", variable="heparin", value="on", end="2024-03-03T09:00"),
        row(time="2024-03-04T08:00", variable="platelets", value=platelets),
    ]


@pytest.fixture(name="patient", scope="session")
def patient_fixture():
    return patient


def payload(rows, content_type=""):
    if not isinstance(rows, bytes):
        rows = as_json(rows if isinstance(rows, list) else rows.to_dicts())
    return Payload(rows, content_type)


class Embedded(Monitor):
    """A monitor in this process, whose time passes only when a test ticks it."""

    def send(self, rows, content_type="", keep_aside=False):
        return self.ingest(payload(rows, content_type), decode_table, None, keep_aside)

    def send_stays(self, rows):
        return self.put_stays(payload(rows), decode_table)

    def items(self, kind=None):
        with self.database.reading() as db:
            found = inbox.after(db, self.feed.restore, 0, 10**6)
        return [item for item in found if kind in (None, item.kind)]

    def case(self, item):
        with self.database.reading() as db:
            return inbox.case(db, self.feed.restore, item, self.evidence(db, item).facts)

    def decide(self, item, decision, **more):
        with self.database.writing() as db:
            made = reviews.Decision(**{"reviewer": "R", "decision": decision, **more})
            return reviews.decide(db, item.id, made, "R")

    def listed(self, flag=None, ward=""):
        with self.database.reading() as db:
            return [dict(row) for row in self.board().listed(db, ward, flag, 1000, 0)]

    def rejected(self):
        with self.database.reading() as db:
            return rejected.after(db, 0, 10**6)


@pytest.fixture
def embedded(tmp_path):
    """Opening another closes the last, as a restart does."""
    opened = []

    def start(model=None, db="live.db", risk_of=None, models=(), **options):
        while opened:
            opened.pop().database.close()
        models = [NamedModel("model", model, risk_of=risk_of), *models] if model else models
        opened.append(
            Embedded(tmp_path / db, models, MonitorOptions(**{"clock": "feed", **options}))
        )
        return opened[0]

    yield start
    while opened:
        opened.pop().database.close()


@pytest.fixture
def wall(monkeypatch):
    """Set the wall clock, to a time or some hours later."""

    def set_to(*moment, later=0):
        ticks = round(datetime(*moment, tzinfo=UTC).timestamp() + 3600 * later) * 10**6
        monkeypatch.setattr(Feed, "wall_now", lambda _: ticks)

    return set_to


class Server:
    """The real command, in a process of its own."""

    token = TOKEN

    def __init__(self, folder, *options, trust=None):
        self.trust = trust or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.db, self.log = folder / "live.db", folder / "log.txt"
        self.log.write_text("")
        arguments = ["--db", self.db, "--port", 0, "--clock", "feed", *options]
        self.process = launch(arguments, TOKEN, self.log)
        for _ in range(10_000):
            if (found := re.search(r"https?://[\d.]+:\d+", self.log.read_text())) or self.ended(
                0.02
            ):
                break
        assert found, self.log.read_text()
        self.url = found[0]
        self.client = self.visitor(headers={"Authorization": f"Bearer {TOKEN}"})

    def ended(self, within):
        self.process.join(within)
        return not self.process.is_alive()

    def visitor(self, **options):
        options = {"timeout": 120, "trust_env": False, "verify": self.trust, **options}
        return httpx.Client(base_url=self.url, **options)

    def send(self, rows, **headers):
        return self.client.post("/api/events", content=json.dumps(rows), headers=headers)

    def get(self, path, **params):
        return self.client.get(path, params=params).raise_for_status().json()

    def alarm_for(self, name):
        self.send(patient(name)).raise_for_status()
        items = self.get("/api/inbox", limit=1000)["items"]
        (item,) = [item for item in items if (item["entity"], item["kind"]) == (name, "alarm")]
        return item

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
        self.client.close()


@pytest.fixture(scope="session")
def start_server():
    return Server


@pytest.fixture(scope="session")
def server(model_file, tmp_path_factory):
    """Shared, so each test names different entities."""
    with Server(tmp_path_factory.mktemp("server"), "--model", model_file) as running:
        yield running
