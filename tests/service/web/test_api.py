"""The real server's API."""

import io
import re

import polars as pl
import pytest


@pytest.mark.parametrize(
    "change, message",
    [
        ({"time": "soon"}, "row 3: 'soon'"),
        ({"entity": None}, "row 3: no entity"),
        ({"variable": " "}, "row 3: no variable"),
        ({"time": None}, "row 3: no time"),
        ({"end": "2020-01-01T00:00"}, "row 3: the end is before the start"),
    ],
)
def test_one_bad_row_rejects_its_batch_and_is_named(server, patient, change, message):
    *good, last = patient("refused")
    answer = server.send([*good, last | change])
    assert answer.status_code == 422 and message in answer.json()["detail"]
    assert server.client.get("/api/entities/refused/risk").status_code == 404
    assert "refused" not in server.log.read_text() and "soon" not in server.log.read_text()


def test_csv_gives_what_json_does_and_names_a_bad_line(server, patient):
    server.send(patient("json"))
    text = pl.DataFrame(patient("007"), strict=False).write_csv(separator=";")
    assert server.client.post("/api/events", content=text).json()["stored"] == 3
    risks = [server.get(f"/api/entities/{name}/risk") for name in ("json", "007")]
    assert risks[0]["patterns"] == risks[1]["patterns"] != []
    bad = server.client.post("/api/events", content=text + ";2024-03-05T08:00;platelets;9;\n")
    assert "line 5: no entity" in bad.json()["detail"]


def test_a_key_stores_once_and_only_for_the_same_rows(server, patient):
    before, key = server.get("/api/status")["events"], {"Idempotency-Key": "once"}
    assert [server.send(patient("once"), **key).json()["repeated"] for _ in "ab"] == [False, True]
    assert server.send(patient("other"), **key).status_code == 409
    assert server.send([]).json()["stored"] == 0
    assert server.get("/api/status")["events"] == before + 3


def test_polling_gives_each_item_once(server):
    raised = [server.alarm_for(f"polled {number}")["id"] for number in range(3)]
    cursor, seen = raised[0] - 1, []
    for _ in range(50):
        page = server.get("/api/inbox", after=cursor, limit=2)
        cursor, seen = page["cursor"], seen + page["items"]
    assert [row["id"] for row in seen if row["kind"] == "alarm"] == raised


def test_the_latest_decisions_export_as_labels(server):
    decisions = {"=1+1": ["dismiss", "confirm"], "no": ["dismiss"], "later": ["snooze"]}
    for name, made in decisions.items():
        item = server.alarm_for(name)["id"]
        for decision in made:
            body = {"reviewer": "R", "decision": decision, "note": "@note"}
            server.client.post(f"/api/inbox/{item}/reviews", json=body).raise_for_status()
        assert [row["decision"] for row in server.get(f"/api/inbox/{item}")["reviews"]] == made
    labels = {row["entity"]: row["label"] for row in server.get("/api/labels")}
    assert [labels.get(name) for name in decisions] == [1, 0, None]
    saved = pl.read_csv(io.BytesIO(server.client.get("/api/labels?format=csv").content))
    assert saved.filter(entity="'=1+1").select("label", "note").rows() == [(1, "'@note")]


def test_metrics_and_logs_name_nobody(server, patient):
    server.send(patient("hidden-name", platelets="hidden 5 value")).raise_for_status()
    server.get("/api/entities/hidden-name/risk")
    server.client.get("/api/entities/hidden-name/risk?at=hidden")
    metrics = server.client.get("/metrics").text
    assert 'route="/api/entities/{entity}/risk",status="200"' in metrics
    assert "answered with 422" in server.log.read_text()
    assert "hidden" not in metrics + server.log.read_text()


def test_the_charset_of_a_request_is_honoured(server):
    rows = "entity,time,variable,value\nŁódź,2024-03-01T08:00,platelets,250".encode("iso-8859-2")
    headers = {"Content-Type": "text/csv; charset=ISO-8859-2"}
    server.client.post("/api/events", content=rows, headers=headers).raise_for_status()
    assert server.get("/api/entities/Łódź/risk")["entity"] == "Łódź"


def test_the_board_finds_names_and_keeps_to_a_ward(server, patient):
    names = {"Zoë 12": "East", "zoe 1": "West", "ZOE 123": None}
    for name, ward in names.items():
        server.send(patient(name, 250 if name == "zoe 1" else 50)).raise_for_status()
        stay = {"entity": name, "start": "2024-03-01T07:00", "ward": ward, "bed": ward and 4}
        server.client.post("/api/stays", json=[stay]).raise_for_status()

    def listed(page):
        return [name for name in re.findall(r'class="row".*?>(.*?)<', page.text) if name in names]

    found = server.client.get("/ward", params={"search": "ZOÉ 1"})
    assert listed(found) == ["zoe 1", "ZOE 123", "Zoë 12"] and "West, bed 4" in found.text
    with server.visitor(headers=server.client.headers) as nurse:
        csrf = re.search(r'name="csrf" value="([^"]+)"', nurse.get("/ward").text)[1]
        nurse.post("/ward", data={"csrf": csrf, "ward": "West"})
        assert listed(nurse.get("/ward")) == ["ZOE 123", "zoe 1"]
        assert listed(nurse.get("/ward?show=high")) == ["ZOE 123"]
        assert {"ZOE 123", "Zoë 12"} & set(listed(nurse.get("/"))) == {"ZOE 123"}
