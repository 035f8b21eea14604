"""The feeds over the wire, with the `hl7` library's client as the sender."""

import asyncio
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hl7.client import MLLPClient
from hl7_messages import obx, oru

from forewarn.service import mllp


@pytest.fixture(scope="module")
def hospital(start_server, tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("mllp"), "--mllp-port", 0) as server:
        port = re.search(r"MLLP listens on 127.0.0.1, port (\d+)", server.log.read_text())[1]
        server.mllp = "127.0.0.1", int(port)
        yield server


def test_mllp_and_http_share_what_they_have_stored(hospital):
    before, result = (
        hospital.get("/api/status")["events"],
        oru("é", 2, obx("K", 4, 1), control="c1"),
    )
    with MLLPClient(*hospital.mllp) as client:
        ack = client.send_message(result)
        assert re.fullmatch(
            rb"\vMSH\|\^~\\&\|forewarn\|\|LAB\|H\|.*\|ACK\^R01\^ACK\|.*\rMSA\|AA\|c1\r\x1c\r", ack
        )
        assert b"MSA|AR||" in client.send_message("hello")
    batch = "BHS|^~\\&|\r" + result + oru("é", 3, obx("K", "x", 2), control="c2") + "BTS|2"
    media = {"Content-Type": "text/plain; charset=utf-16"}
    answer = hospital.client.post("/api/hl7", content=batch.encode("utf-16"), headers=media)
    assert re.findall(r"MSA\|(..)\|(c.)", answer.text) == [("AA", "c1"), ("AE", "c2")]
    assert hospital.get("/api/status")["events"] == before + 1
    assert hospital.client.post("/api/hl7", content="{}").status_code == 422
    assert hospital.visitor().post("/api/hl7", content=result).status_code == 401


def test_nothing_is_read_after_a_bad_frame(hospital):
    before, frame = hospital.get("/api/status")["events"], f"\v{oru('b', 2, obx('K', 4, 1))}\x1c\r"
    with socket.create_connection(hospital.mllp, 30) as connection:
        connection.sendall(f"POST / HTTP/1.1\r\n\r\n\x1c\r{frame}".encode())
        assert b"MSA|AR|" in connection.makefile("rb").read()
    assert hospital.get("/api/status")["events"] == before


def test_fhir_is_answered_in_fhir(hospital):
    def post(client=hospital.client, **body):
        answer = client.post("/api/fhir", **body)
        assert answer.headers["content-type"] == "application/fhir+json"
        return answer.status_code, answer.json()

    good = {"resourceType": "Patient", "id": "f", "gender": "male"}
    bad = {"resourceType": "Observation", "status": "entered-in-error"}
    both = {"resourceType": "Bundle", "entry": [{"resource": good}, {"resource": bad}]}
    for (status, outcome), expected in [
        (post(hospital.visitor(), json=good), (401, "error", "login")),
        (post(content="{"), (400, "error", "structure")),
        (post(json=bad), (422, "error", "invalid")),
        (post(json=both | {"type": "transaction"}), (422, "error", "invalid")),
        (post(json=both | {"type": "collection"}), (200, "warning", "invalid")),
        (post(json=both | {"entry": [{}] * 10_001}), (413, "error", "too-long")),
    ]:
        assert (status, outcome["issue"][0]["severity"], outcome["issue"][0]["code"]) == expected
    _, answer = post(json=both | {"type": "batch"})
    assert [each["response"]["status"] for each in answer["entry"]] == ["200", "422"]


def test_limits_of_size_connections_and_idle_time(embedded, monkeypatch):
    for name, limit in {"LONGEST_MESSAGE": 50, "MOST_CONNECTIONS": 2, "IDLE_SECONDS": 0.5}.items():
        monkeypatch.setattr(mllp, name, limit)

    async def converse(listener):
        server = mllp.MllpServer(listener, SimpleNamespace(monitor=embedded(), ingesting=None))
        await server.start()
        idle, long, third = [await asyncio.open_connection(*listener.getsockname()) for _ in "123"]
        assert await third[0].read() == b""
        long[1].write(b"\v" + b"x" * 60)
        assert b"MSA|AR||an MLLP frame is past the limit" in await long[0].read()
        assert await idle[0].read() == b""
        await server.stop()

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, asyncio.wait_for(converse(listener), 30)).result()
