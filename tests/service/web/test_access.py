"""Tokens, logins and limits."""

import re

from forewarn.service.web import api, pages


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
        assert visitor.post(f"/items/{item}", data=form).status_code == 303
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


def test_only_health_and_the_login_are_public():
    routes = [*api.router.routes, *pages.router.routes]
    assert {route.path for route in routes if not route.dependencies} == {"/health", "/login"}
