"""The real command, killed in the middle of an HL7 feed while its pager is failing."""

import json
import random
import re
import sqlite3
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Thread, Timer

import pytest
from hl7.client import MLLPClient
from hl7_messages import obx, oru

CHART = 'alarm = 1\n[[rows]]\nvariable = "K [mM]"\ncuts = [6]\npoints = [0, 1]\n'


@pytest.fixture
def pager():
    class Answering(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), pager.status
            with suppress(OSError):  # the monitor was killed
                self.send_response(status)
                self.end_headers()
            if status == 200:
                pager.taken.put(json.loads(body))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Answering) as pager:
        pager.status, pager.taken = 503, Queue()
        Thread(target=pager.serve_forever, args=(0.01,), daemon=True).start()
        yield pager
        pager.shutdown()


def send(client, number):
    """A result that alarms, and another. False unless they were acknowledged."""
    results = obx("K", 7, 1, unit="mM"), obx("Na", 140, 1)
    with suppress(OSError):
        return b"MSA|AA|" in client.send_message(
            oru(f"p{number}", 2, *results, control=f"m{number}")
        )
    return False


def test_ten_kills_lose_no_acknowledged_message_and_no_notification(start_server, pager, tmp_path):
    (chart := tmp_path / "potassium.toml").write_text(CHART)
    webhook = f"http://127.0.0.1:{pager.server_port}/"
    rng, acknowledged = random.Random(0), 0
    for kill in range(11):
        pager.status = 200 if kill == 10 else 503
        with start_server(tmp_path, "--model", chart, "--webhook", webhook, "--mllp-port", 0) as up:
            # The message in flight at the kill is there whole or not at all, and is sent again.
            assert up.get("/api/status")["events"] / 2 - acknowledged in (0, 1)
            port = re.search(r"MLLP listens on 127.0.0.1, port (\d+)", up.log.read_text())[1]
            with MLLPClient("127.0.0.1", int(port)) as client:
                assert send(client, acknowledged)
                acknowledged += 1
                if kill < 10:
                    Timer(rng.uniform(0, 0.1), up.process.kill).start()
                    while send(client, acknowledged):
                        acknowledged += 1
                    continue
            items, told = up.get("/api/inbox", limit=1000)["items"], {}
            while len(told) < acknowledged:
                notification = pager.taken.get(timeout=90)
                told[notification["id"]] = notification["item"]
    assert [item["entity"] for item in items] == [f"p{number}" for number in range(acknowledged)]
    assert sorted(told.values()) == [item["id"] for item in items]
    with closing(sqlite3.connect(up.db)) as db:
        assert db.execute("SELECT count(*) FROM events").fetchall() == [(2 * acknowledged,)]
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
