"""Webhooks, posted to receivers on loopback."""

import hmac
import json
import logging
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Event, Thread

import pytest
from service.calling import Caller

from forewarn.base.errors import OptionError
from forewarn.service.engine import outbox as sending
from forewarn.service.engine import webhooks
from forewarn.service.engine.outbox import PagingOptions
from forewarn.service.store import inbox, outbox


class Pager(ThreadingHTTPServer):
    """Gives these answers in turn, and then 200. "drip" never finishes its headers."""

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), Answering)
        self.answers, self.posts, self.closing = list(answers), Queue(), Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def next(self):
        return json.loads(self.posts.get(timeout=30)[2])


class Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.answers.pop(0) if self.server.answers else 200
        self.server.posts.put((self.path, self.headers, body))
        with suppress(OSError):
            if answer == "drip":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
                while not self.server.closing.wait(0.01):
                    self.wfile.write(b"x")
                return
            self.send_response(answer)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def pager():
    made = []
    yield lambda *answers: made.append(Pager(*answers)) or made[-1]
    for each in made:
        each.closing.set()
        each.shutdown()
        each.server_close()


@pytest.fixture
def paging(embedded, model, monkeypatch):
    """Restart the monitor with these receivers. It posts only if `sends`."""
    monkeypatch.setattr(sending, "_POLL", 0.005)
    monkeypatch.setattr(sending, "_FIRST_WAIT", 0.005)
    opened = []

    def start(*urls, sends=True, **options):
        while opened:
            opened.pop().outbox.stop()
        opened.append(embedded(model, paging=PagingOptions(urls, **options)))
        if sends:
            opened[0].outbox.start("http://127.0.0.1:8000")
        return opened[0]

    yield start
    while opened:
        opened.pop().outbox.stop()


def receivers(monitor):
    with monitor.database.reading() as db:
        return outbox.receivers(db)


def owed(monitor):
    with monitor.database.reading() as db:
        return [tuple(row) for row in db.execute("SELECT item, event FROM outbox ORDER BY id")]


def until(holds):
    for _ in range(3000):
        if holds():
            return
        time.sleep(0.01)
    pytest.fail("It never held.")


def stay(name, **more):
    return [{"entity": name, "start": "2024-03-01T07:00", "ward": "East", "bed": "4", **more}]


def test_the_signature_is_the_one_that_the_reference_libraries_test_for():
    keys = webhooks.keys_of("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    headers = webhooks.signed_headers(
        keys * 2, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}'
    )
    signature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
    assert headers["webhook-signature"] == f"{signature} {signature}"


def test_an_alarm_is_signed_and_retried_under_one_id_and_tells_no_secret(
    paging, pager, patient, caplog
):
    caplog.set_level(logging.DEBUG)
    receiver = pager(503, 307)
    url = receiver.url.replace("//", "//ann:hushed@") + "/hushed?key=hushed"
    monitor = paging(url, public_url="https://ward.example.org/")
    monitor.send_stays(stay("Ada"))
    monitor.send(patient("Ada"))
    posts = [receiver.posts.get(timeout=30) for _ in range(3)]
    key = b64decode(monitor.outbox.made_secret.removeprefix("whsec_"))
    for path, headers, body in posts:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = b64encode(hmac.digest(key, signed, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{digest}"
        assert b64decode(headers["authorization"].split()[1]) == b"ann:hushed"
        assert path == "/hushed?key=hushed" and body == posts[0][2]
    told = json.loads(body)
    assert told.pop("id") == headers["webhook-id"] and told.pop("timestamp")
    assert told == {
        "type": "item.raised", "item": 1, "kind": "alarm", "escalated": False, "status": "open",
        "model": "model", "ward": "East", "bed": "4", "discharged": False,
        "link": "https://ward.example.org/items/1",
    }  # fmt: skip
    until(lambda: not owed(monitor))
    assert [(one.delivered, one.failures, one.failing) for one in receivers(monitor)] == [(1, 2, 0)]
    with monitor.database.reading() as db:
        assert "hushed" not in caplog.text + "".join(db.iterdump())


def test_a_drip_fed_answer_meets_the_deadline(paging, pager, patient, monkeypatch):
    monkeypatch.setattr(webhooks, "DEADLINE", 0.3)
    slow = pager("drip")
    paging(slow.url).send(patient("Ada"))
    assert slow.next() == slow.next()


def test_a_hung_receiver_holds_up_nobody_and_is_served_after_a_restart(
    paging, pager, patient, monkeypatch
):
    monkeypatch.setattr(webhooks, "DEADLINE", 3600)
    slow, quick = pager("drip"), pager()
    monitor = paging(slow.url, quick.url)
    monitor.send_stays(stay("Ada"))
    monitor.send(patient("Ada"))
    first, secret = slow.next(), monitor.outbox.made_secret
    monitor.send(patient("Bea"))
    assert [quick.next()["item"] for _ in range(2)] == [1, 2]
    monitor.send_stays(stay("Ada", end="2024-03-04T08:00"))

    monitor = paging(slow.url, quick.url, details=True)
    again = slow.next()
    assert again["id"] == first["id"] and monitor.outbox.made_secret == secret
    assert (first["bed"], again["bed"], again["discharged"]) == ("4", None, True)
    assert again["entity"] == "Ada" and again["risk"] > 0 and slow.next()["entity"] == "Bea"


def test_a_notification_stands_and_falls_with_its_item(paging, pager, patient):
    monitor = paging(pager().url, sends=False)
    with pytest.raises(ZeroDivisionError), monitor.writing():
        monitor.send(patient("Ada"))
        assert owed(monitor) == [(1, "raised")]
        raise ZeroDivisionError
    assert not owed(monitor)
    monitor.send(patient("Ada"))
    monitor.delete("Ada", "R")
    assert not owed(monitor)


def test_what_stays_open_is_escalated_once(paging, pager, patient, monkeypatch):
    monitor = paging(pager().url, sends=False)
    for name in ("left", "confirmed", "snoozed"):
        monitor.send(patient(name))
    _, confirmed, snoozed = monitor.items()
    monitor.decide(confirmed, "confirm")
    monitor.decide(snoozed, "snooze", snooze_hours=0.5)
    with monitor.database.writing() as db:
        inbox.add(db, 1, "silence", 0, "", {}, "")
        inbox.end_silences(db, [(1,)])
    raised, start = owed(monitor), time.time()

    def after(minutes):
        monkeypatch.setattr(time, "time", lambda: start + 60 * minutes)
        monitor.outbox.escalate()
        return owed(monitor)[len(raised) :]

    assert len(raised) == 4 and after(14) == []
    assert after(16) == after(31) == [(1, "escalated")]
    monitor.tick()
    assert after(47) == [(1, "escalated"), (3, "reopened"), (3, "escalated")]
    assert [bool(item.escalated) for item in monitor.items()] == [True, False, True, False]


def test_receivers_are_added_changed_and_removed_with_nothing_lost(paging, pager, patient):
    first, second = pager(), pager()
    paging(sends=False).send(patient("before any"))
    paging(f"{first.url}/mistyped", sends=False).send(patient("Ada"))
    monitor = paging(first.url, sends=False)
    assert [(one.id, one.waiting) for one in receivers(monitor)] == [(1, 1)]
    monitor = paging(first.url, second.url, sends=False)
    assert [one.waiting for one in receivers(monitor)] == [1, 0]

    monitor = paging(second.url)
    client = Caller(monitor)
    assert "Notifications are not getting through" in client.get("/ward").text
    page = client.get("/deliveries").text
    assert "started without it" in page and "secret" not in page.partition("</style>")[2]
    assert f'failing{{origin="{first.url}",receiver="1"}} 1.0' in client.get("/metrics").text
    for path, code in [("2", 409), ("9", 404), ("1?to=1", 409), ("1?to=9", 404), ("1?to=x", 422)]:
        assert client.delete(f"/api/deliveries/{path}").status_code == code
    assert client.post("/deliveries").status_code == 403
    assert client.delete("/api/deliveries/1?to=2").json() == {"handed_over": 1}
    assert second.next()["item"] == 2 and first.posts.empty()
    assert "not getting through" not in client.get("/ward").text
    assert "handed 1 notification of receiver 1" in client.get("/api/audit").text
    assert client.get("/api/deliveries/secret").json()["secret"].startswith("whsec_")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"webhooks": ("http://pager.invalid/hushed",)}, "in the clear"),
        ({"webhooks": ("http://localhost:hushed@pager.invalid",)}, "in the clear"),
        ({"webhooks": ("https://ann:hushed/@pager.invalid",)}, "not a URL"),
        ({"webhooks": ("pager.invalid/hushed",)}, "not a URL"),
        ({"secret": "hushed"}, "base64"),
        ({"public_url": "https://ann:hushed@ward.invalid"}, "no password"),
        ({"escalate_after": "15"}, "needs a unit"),
        ({"escalate_after": "0min"}, "is zero"),
    ],
)
def test_bad_options_are_refused_and_not_quoted(options, words):
    with pytest.raises(OptionError, match=words) as refusal:
        PagingOptions(**options)
    assert "hushed" not in str(refusal.value)


def test_what_was_left_open_with_no_receiver_is_escalated_later(
    paging, pager, patient, monkeypatch
):
    url = pager().url
    paging(url, sends=False).send(patient("posted"))
    monitor = paging(sends=False)
    for name in ("unposted", "gone", "confirmed"):
        monitor.send(patient(name))
    monitor.decide(monitor.items()[-1], "confirm")
    monitor.send_stays([{"entity": "gone", "start": "2024-03-01T07:00", "end": "2024-03-04T08:00"}])
    monitor.send([{"entity": "later", "time": "2024-03-05T09:00", "variable": "visitor"}])
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    for _ in range(2):
        (monitor := paging(url, sends=False)).outbox.escalate()
        assert sorted(owed(monitor)) == [(1, "escalated"), (1, "raised"), (2, "escalated")]
