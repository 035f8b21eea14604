"""Tokens, logins and limits."""

import re
import time

from forewarn.service.web import accounts, api, pages


def csrf_of(page):
    return re.search(r'name="csrf" value="([^"]+)"', page.text)[1]


def log_in(visitor, token, **more):
    form = {"csrf": csrf_of(visitor.get("/login")), "reviewer": "R", "token": token}
    return visitor.post("/login", data=form | more)


def post(visitor, path, **form):
    return visitor.post(path, data=form | {"csrf": csrf_of(visitor.get("/login"))})


def test_every_call_but_health_needs_the_token(server):
    paths = server.get("/openapi.json")["paths"]
    assert len(paths) > 10
    with server.visitor(headers={"Authorization": "Bearer wrong"}) as visitor:
        for path, methods in paths.items():
            for method in methods:
                answer = visitor.request(method, re.sub(r"\{.*?\}", "1", path))
                assert answer.status_code == (200 if path == "/health" else 401), path
        for path in (
            "/",
            "/ward",
            "/entity?name=x",
            "/items/1",
            "/labels.csv",
            "/openapi.json",
            "/rejected",
            "/audit",
            "/accounts",
        ):
            assert visitor.get(path).headers["location"].startswith("/login")


def test_a_decision_needs_a_login_and_a_csrf_token(server):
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
        assert visitor.post(f"/items/{item}", data=form).status_code == 200
        assert server.get(f"/api/inbox/{item}")["status"] == "confirmed"


def test_foreign_hosts_and_huge_or_deep_bodies_are_refused(server):
    post = server.client.post
    assert server.client.get("/health", headers={"Host": "other.invalid"}).status_code == 400
    assert post("/api/events", content=b" " * (16 * 2**20 + 1)).status_code == 413
    for deep in (b"[" * 100_000, b'{"}":' * 1000, b'{"\\"}":' * 1000):
        assert "nests deeper" in post("/api/events", content=deep).json()["detail"]
    assert "limit of 200,000 rows" in post("/api/events", content=b"a\n" * 300_000).text


def test_wrong_tokens_are_limited_without_shutting_out_the_right_one(start_server, tmp_path):
    with start_server(tmp_path) as server, server.visitor() as visitor:
        codes = [visitor.get("/api/status").status_code for _ in range(61)]
        assert set(codes[:-1]) == {401} and codes[-1] == 429
        assert server.get("/api/status")["events"] == 0
        assert log_in(visitor, "a guess").status_code == 429


def test_only_health_and_the_login_are_public():
    routes = [*api.router.routes, *pages.router.routes, *accounts.router.routes]
    assert {route.path for route in routes if not route.dependencies} == {"/health", "/login"}


def test_roles_sessions_and_the_audit_log(server, patient):
    item, password = f"/items/{server.alarm_for('audited')['id']}", "a long password"
    with server.visitor() as boss, server.visitor() as nurse:
        log_in(boss, server.token)
        assert (
            post(boss, "/accounts", name="Ann", role="viewer", password="short").status_code == 422
        )
        assert post(boss, "/accounts", name="Ann", role="viewer").status_code == 422
        post(boss, "/accounts", name="Ann", role="viewer", password=password).raise_for_status()
        assert log_in(nurse, "another password", reviewer="Ann").status_code == 401
        assert log_in(nurse, password, reviewer="ann").status_code == 303
        assert "Your decision" not in nurse.get(item).raise_for_status().text
        assert post(nurse, item, decision="confirm").status_code == 403
        post(boss, "/accounts", name="Ann", role="reviewer")
        assert "Confirmed by Ann " in post(nurse, item, decision="confirm", reviewer="Bob").text
        assert nurse.get("/audit").status_code == 403
        assert post(nurse, "/accounts", name="Ann", role="administrator").status_code == 403

        with server.visitor(cookies=nurse.cookies) as elsewhere:
            assert elsewhere.get("/ward").status_code == 200
            post(nurse, "/password", old=password, new="a newer password")
            assert elsewhere.get("/ward").status_code == 303
        log_in(nurse, "a newer password", reviewer="Ann")
        assert nurse.get("/ward").status_code == 200
        post(boss, "/accounts/remove", name="Ann")
        assert nurse.get("/ward").status_code == 303
        with server.visitor(cookies=boss.cookies) as copied:
            post(boss, "/logout")
            assert copied.get("/ward").status_code == 303

    entries = server.get("/api/audit", limit=1000)["entries"]
    acts = [(entry["action"], entry["entity"]) for entry in entries if entry["who"] == "Ann"]
    assert {("gave a wrong password", None), ("confirmed", "audited")} < set(acts)
    assert acts.count(("saw an item", "audited")) == 1
    assert not any(password.encode() in path.read_bytes() for path in server.db.parent.iterdir())


def test_a_senders_token_only_sends(server, patient):
    with server.visitor() as boss:
        log_in(boss, server.token)
        made = post(boss, "/accounts", name="lab", role="sender")
        token = re.search(r'id="new-token">([^<]+)', made.text)[1]
        with server.visitor(headers={"Authorization": f"Bearer {token}"}) as lab:
            assert lab.post("/api/events", json=patient("from the lab")).json()["stored"] == 3
            for path, methods in server.get("/openapi.json")["paths"].items():
                sends = re.fullmatch(r"/api/(events|stays|fhir|hl7|outcomes(/withdraw)?)", path)
                for method in () if sends or path == "/health" else methods:
                    assert lab.request(method, re.sub(r"\{.*?\}", "1", path)).status_code == 403
            assert lab.get("/ward").status_code == 303
            assert log_in(lab, token, reviewer="lab").status_code == 401
            post(boss, "/accounts/remove", name="lab")
            assert lab.post("/api/events", json=[]).status_code == 401


def test_a_form_that_outlasts_its_senders_account_is_refused(server):
    password = "a long password"
    with server.visitor() as boss, server.visitor() as leaver:
        log_in(boss, server.token)
        post(boss, "/accounts", name="Leaver", role="administrator", password=password)
        log_in(leaver, password, reviewer="Leaver")
        csrf = re.search(r'name="csrf" value="([^"]+)"', leaver.get("/accounts").text)[1]

        def slow_form():
            yield f"csrf={csrf}&name=Spare".encode()
            time.sleep(0.3)  # so that the server has admitted the request
            post(boss, "/accounts/remove", name="Leaver")
            yield b"&role=administrator&password=another+long+password"

        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        leaver.post("/accounts", content=slow_form(), headers=kind)
        assert "Spare" not in boss.get("/accounts").text
