"""The real server's calls and guards."""

import io
import re
import sys

import polars as pl
import pytest

from forewarn.service.web import access
from forewarn.service.web.app import LARGEST_BODY


def csrf_of(page):
    return re.search(r'name="csrf" value="([^"]+)"', page.text)[1]


def log_in(visitor, token, **more):
    form = {"csrf": csrf_of(visitor.get("/login")), "reviewer": "R", "token": token}
    return visitor.post("/login", data=form | more)


def test_every_call_but_health_needs_the_token(server):
    paths = server.get("/openapi.json")["paths"]
    assert len(paths) > 10
    with server.visitor(headers={"Authorization": "Bearer wrong"}) as visitor:
        for path, methods in paths.items():
            for method in methods:
                answer = visitor.request(method, re.sub(r"\{.*?\}", "1", path))
                assert answer.status_code == (200 if path == "/health" else 401), path
        for path in ("/", "/ward", "/entity?name=x", "/items/1", "/labels.csv", "/openapi.json"):
            assert visitor.get(path).headers["location"].startswith("/login")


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
    *good, last = patient("rejected")
    answer = server.send([*good, last | change])
    assert answer.status_code == 422 and message in answer.json()["detail"]
    assert server.client.get("/api/entities/rejected/risk").status_code == 404
    assert "rejected" not in server.log.read_text() and "soon" not in server.log.read_text()


def test_csv_gives_what_json_does_and_names_a_bad_line(server, patient):
    server.send(patient("json"))
    text = pl.DataFrame(patient("007"), strict=False).write_csv(separator=";")
    assert server.client.post("/api/events", content=text).json()["stored"] == 3
    risks = [server.get(f"/api/entities/{name}/risk") for name in ("json", "007")]
    assert risks[0]["patterns"] == risks[1]["patterns"] != []
    bad = server.client.post("/api/events", content=text + ";2024-03-05T08:00;platelets;9;\n")
    assert "line 5: no entity" in bad.json()["detail"]


def test_a_key_stores_once_and_only_its_own_rows(server, patient):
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
    assert [own["id"] for own in seen if own["kind"] == "alarm"] == raised


def test_the_latest_decisions_export_as_labels(server):
    decisions = {"=1+1": ["dismiss", "confirm"], "no": ["dismiss"], "later": ["snooze"]}
    for name, made in decisions.items():
        item = server.alarm_for(name)["id"]
        for decision in made:
            body = {"reviewer": "R", "decision": decision, "note": "@note"}
            server.client.post(f"/api/inbox/{item}/reviews", json=body).raise_for_status()
        assert [own["decision"] for own in server.get(f"/api/inbox/{item}")["reviews"]] == made
    labels = {own["entity"]: own["label"] for own in server.get("/api/labels")}
    assert [labels.get(name) for name in decisions] == [1, 0, None]
    saved = pl.read_csv(io.BytesIO(server.client.get("/api/labels?format=csv").content))
    assert saved.filter(entity="'=1+1").select("label", "note").rows() == [(1, "'@note")]


def test_a_decision_needs_a_login_and_its_own_form(server):
    item = server.alarm_for("guarded")["id"]
    with server.visitor() as visitor:
        assert (
            visitor.post("/login", data={"reviewer": "R", "token": server.token}).status_code == 403
        )
        assert log_in(visitor, "wrong").status_code == 401
        entered = log_in(visitor, server.token, next="//elsewhere.invalid")
        assert entered.headers["location"] == "/" and "httponly" in entered.headers["set-cookie"]
        form = {"decision": "confirm", "csrf": csrf_of(visitor.get(f"/items/{item}"))}
        assert visitor.post(f"/items/{item}", data=form | {"csrf": "x"}).status_code == 403
        assert visitor.delete("/api/entities/guarded").status_code == 401
        assert server.get(f"/api/inbox/{item}")["status"] == "open"
        assert visitor.post(f"/items/{item}", data=form).status_code == 303
        assert server.get(f"/api/inbox/{item}")["status"] == "confirmed"


def test_foreign_hosts_and_huge_or_deep_bodies_are_refused(server):
    post = server.client.post
    assert server.client.get("/health", headers={"Host": "other.invalid"}).status_code == 400
    assert post("/api/events", content=b" " * (LARGEST_BODY + 1)).status_code == 413
    for deep in (b"[" * 100_000, b'{"}":' * 1000, b'{"\\"}":' * 1000):
        assert "nests deeper" in post("/api/events", content=deep).json()["detail"]
    assert "limit of 200,000 rows" in post("/api/events", content=b"a\n" * 300_000).text


def test_wrong_tokens_are_limited_without_shutting_out_the_right_one(start_server, tmp_path):
    with start_server(tmp_path) as server, server.visitor() as visitor:
        codes = [visitor.get("/api/status").status_code for _ in range(access.REFUSALS.amount + 1)]
        assert set(codes[:-1]) == {401} and codes[-1] == 429
        assert server.get("/api/status")["events"] == 0


def test_metrics_and_logs_name_nobody(server, patient):
    server.send(patient("secret-name", platelets="secret 5 value")).raise_for_status()
    server.get("/api/entities/secret-name/risk")
    server.client.get("/api/entities/secret-name/risk?at=secret")
    metrics = server.client.get("/metrics").text
    assert 'route="/api/entities/{entity}/risk",status="200"' in metrics
    assert "answered with 422" in server.log.read_text()
    assert "secret" not in metrics + server.log.read_text()


def test_replay_sends_everything_once(server, cli, ward, model, tmp_path, monkeypatch):
    events, stays = (own.filter(pl.col("entity") <= "p0005") for own in (ward.events, ward.stays))
    events.write_csv(tmp_path / "events.csv")
    stays.write_csv(tmp_path / "stays.csv")
    command = [
        "replay",
        tmp_path / "events.csv",
        "--to",
        server.url,
        "--stays",
        tmp_path / "stays.csv",
    ]
    monkeypatch.setenv("FOREWARN_TOKEN", "wrong")
    assert "token was refused" in cli(*command).err
    monkeypatch.setenv("FOREWARN_TOKEN", server.token)
    before = server.get("/api/status")["events"]
    assert cli(*command, "--speed", 1e8).code == 0
    assert f"had {events.height:,} of them already" in cli(*command, "--speed", 1e8).out
    assert server.get("/api/status")["events"] == before + events.height
    for entity, time, risk, *_ in model.predict(events).iter_rows():
        assert server.get(f"/api/entities/{entity}/risk", at=time.isoformat())["risk"] == risk
    assert "p0001" not in server.client.get("/ward").text
    assert "discharged" in server.client.get("/ward?search=p0001").text


@pytest.mark.parametrize(
    "options, token, message",
    [
        (["--host", "0.0.0.0"], "", "in the clear"),
        (["--allow-host", "*"], "", "Give one name"),
        (["--silent-after", "soon"], "", "not a duration"),
        ([], "short", "at least 16 characters"),
    ],
)
def test_unsafe_or_wrong_options_stop_it_at_once(
    cli, tmp_path, monkeypatch, options, token, message
):
    monkeypatch.setenv("FOREWARN_TOKEN", token)
    ran = cli("serve", "--db", tmp_path / "live.db", "--port", 0, *options)
    assert ran.code == 2 and message in ran.err


def test_without_the_extra_serve_says_how_to_install_it(cli, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "forewarn.service.server", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    ran = cli("serve", "--db", tmp_path / "live.db")
    assert ran.code == 2 and "pip install '.[server]'" in ran.err
