"""The review, in real Chromium."""

import shutil
import sqlite3
import ssl
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from urllib.parse import quote

import pytest
from browsing import cut_text
from playwright.sync_api import expect
from service.web import proxying

from forewarn.simulate import simulate_people

MARKUP = """<img src=x onerror="alert(1)">'&amp;{{7*7}}</td></svg></title>"""

expect.set_options(timeout=30_000)


@pytest.fixture
def fresh_server(start_server, model_file, tmp_path):
    with start_server(tmp_path, "--model", model_file) as server:
        yield server


@pytest.fixture
def visit(browser):
    """Opens a tablet at an address and, given a name, logs in by the link printed at start."""
    contexts, faults = [], []

    def open_page(url, name=None, token=None):
        size = {"width": 768, "height": 1024}
        contexts.append(
            browser.new_context(viewport=size, has_touch=True, ignore_https_errors=True)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent))
        page.goto(f"{url}/login#{token}" if name else url)
        if name:
            page.get_by_label("Your name").fill(name)
            page.keyboard.press("Enter")
            page.wait_for_url(f"{url}/")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(visit, fresh_server):
    page = visit(fresh_server.url, MARKUP, fresh_server.token)
    expect(page.get_by_text("No events have arrived yet")).to_be_visible()
    return page


def press(page, name):
    """Once the form has settled from its last answer."""
    expect(page.locator("[aria-busy]")).to_have_count(0)
    page.get_by_role("button", name=name).click()


def check_sound(page):
    """The markup shows as text, made no element, and does not widen the page."""
    expect(page.locator("main")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def check_fits_a_phone(page):
    tablet = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 844})
    assert cut_text(page) == []
    page.set_viewport_size(tablet)


def test_an_alarm_appears_and_is_confirmed_by_keyboard(page, fresh_server):
    item = fresh_server.alarm_for(MARKUP)
    expect(page.locator("a.row")).to_have_text(MARKUP)  # with no reload
    check_sound(page)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url("**/items/*")
    expect(page.get_by_role("img", name="Risk over time")).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.type(f"wi {MARKUP}")  # letters that are shortcuts outside the form
    for key in ["Tab", "ArrowDown", "Tab", "Enter"]:
        page.keyboard.press(key)
    page.get_by_role("link", name="To the inbox").tap()
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()

    (review,) = fresh_server.get(f"/api/inbox/{item['id']}")["reviews"]
    made = [review[name] for name in ("reviewer", "decision", "action", "note")]
    assert made == [MARKUP, "confirm", "adaptation", f"wi {MARKUP}"]
    bad = [{"entity": MARKUP, "time": MARKUP, "variable": "x"}]
    fresh_server.client.post("/api/events?bad_rows=keep-aside", json=bad).raise_for_status()
    for path in ["/rejected", "/audit"]:
        page.goto(fresh_server.url + path)
        check_sound(page)
        check_fits_a_phone(page)
    for path in ["/?show=closed", f"/items/{item['id']}", "/ward"]:
        page.goto(fresh_server.url + path)
        check_sound(page)
        check_fits_a_phone(page)
        expect(page.locator("main")).to_contain_text(f"{item['points']} points")
    page.locator("a.row").tap()
    expect(page.get_by_role("heading", name="Latest readings")).to_be_visible()
    check_sound(page)
    page.get_by_text("The readings behind it").tap()
    check_fits_a_phone(page)
    page.evaluate("document.querySelector('h1').textContent = 'to be refreshed'")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    expect(page.locator("table.readings")).to_be_visible()

    fresh_server.client.delete(f"/api/entities/{quote(MARKUP, safe='')}").raise_for_status()
    expect(page.locator("main")).to_contain_text("This patient was deleted")
    assert "onerror" not in page.title() + page.locator("main").inner_html()


def test_a_transition_shows_its_trees_and_is_snoozed_by_touch(page, fresh_server):
    events = simulate_people(["weekday"], days=280, pace=0.5, seed=1).events
    events = events.with_columns(events["variable"].cast(str).replace("read", MARKUP))
    fresh_server.client.post("/api/events", content=events.write_csv()).raise_for_status()
    page.locator("a.row").first.tap()
    expect(page.get_by_text("Tree before")).to_be_visible()
    check_sound(page)
    page.get_by_role("button", name="Snooze").tap()
    page.get_by_role("link", name="To the inbox").tap()
    page.get_by_role("link", name="Snoozed").tap()
    expect(page.get_by_text("snoozed until")).to_be_visible()

    page.get_by_role("link", name="API").tap()
    expect(page.get_by_text("Store Events")).to_be_visible()
    page.goto(fresh_server.url)
    page.get_by_role("button", name="Log out").tap()
    page.wait_for_url("**/login")
    page.goto(f"{fresh_server.url}/ward")
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_no_decision_is_lost_or_made_twice(visit, fresh_server, start_server, model_file):
    server, page = fresh_server, visit(fresh_server.url, "Bea", fresh_server.token)
    item = server.alarm_for("first")["id"]
    path = f"/api/inbox/{item}"

    def made():
        return [(one["decision"], one["note"]) for one in server.get(path)["reviews"]]

    # The list stays still under the pointer, though a new row belongs above.
    expect(page.locator("tbody")).to_contain_text("new")
    page.locator("a.row").hover()
    server.alarm_for("second")
    expect(page.get_by_text("The list has changed")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    page.wait_for_url(f"**/items/{item}")

    # Someone else is first.
    page.locator("#note").fill("mine")
    server.client.post(f"{path}/reviews", json={"reviewer": "Al", "decision": "confirm"})
    expect(page.locator("#history")).to_contain_text("Confirmed by Al")
    page.get_by_role("button", name="Dismiss").dblclick()
    expect(page.locator("#outcome")).to_contain_text("someone was first. Confirmed by Al")
    expect(page.locator("#note")).to_have_value("mine")
    assert made() == [("confirm", "")]

    # The session has expired, and the page has not found out yet.
    page.route(
        "**/items/*",
        lambda route: route.fallback() if route.request.method == "POST" else route.abort(),
    )
    with closing(sqlite3.connect(server.db)) as db, db:
        db.execute("UPDATE sessions SET expires = expires - 12 * 3600")
    press(page, "Dismiss")
    expect(page.locator("main")).to_contain_text("Your session has ended")
    assert "first" not in page.title() + page.locator("main").inner_html()
    page.unroute_all()
    page.get_by_role("link", name="Log in again").click()
    page.get_by_label("Your name").fill("Bea")
    page.get_by_label("Your password").fill(server.token)
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("Saved. Dismissed by Bea")
    press(page, "Undo")
    expect(page.locator("#standing")).to_contain_text("confirmed")

    # The monitor is down.
    server.process.kill()
    expect(page.get_by_text("This page is out of date")).to_be_visible()
    page.locator("#note").fill("later")
    press(page, "Save the note")
    expect(page.locator("#outcome")).to_contain_text("Not saved yet")
    port = server.url.rpartition(":")[2]
    with start_server(server.db.parent, "--model", model_file, "--port", port) as server:
        expect(page.locator("#outcome")).to_contain_text("Saved. Noted by Bea")
        assert made() == [("confirm", ""), ("dismiss", "mine"), ("undo", ""), ("note", "later")]


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("openssl"), reason="needs 127.0.0.2 and openssl"
)
def test_a_long_outage_seen_over_https_and_through_a_proxy(
    visit, start_server, model_file, tmp_path, patient
):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    made = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(["openssl", *request.split(), *made], check=True, capture_output=True)
    options = [
        "--model", model_file, "--clock", "wall", "--certificate", certificate, "--key", key,
        "--behind-proxy", "--proxy-address", proxying.ADDRESS, "--user-header", "X-User",
    ]  # fmt: skip
    trust = ssl.create_default_context(cafile=certificate)

    def shifted(rows, ago):
        shift = datetime.now() - ago - datetime.fromisoformat(rows[-1]["time"])
        return [
            row
            | {
                name: str(datetime.fromisoformat(row[name]) + shift)
                for name in row.keys() & {"time", "end"}
            }
            for row in rows
        ]

    with (
        start_server(tmp_path, *options, trust=trust) as server,
        proxying.proxy_to(server, certificate, key) as proxy,
    ):
        server.send(shifted(patient("ill"), timedelta(days=5))).raise_for_status()
        server.send(shifted(patient("old", 250), timedelta(days=30))).raise_for_status()
        page = visit(server.url, "Boss", server.token)
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        risk = f"{server.get('/api/inbox')['items'][0]['risk']:.0%}"
        for path in ["/", "/ward", "/entity?name=ill", "/items/1", "/accounts"]:
            page.goto(server.url + path)
            expect(page.get_by_text("No new data for 5 d")).to_be_in_viewport()
            if path != "/accounts":
                expect(page.locator(".high.held .score b")).to_have_text(risk)
        page.get_by_label("Name").fill("Zoe")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("Saved Zoe")).to_be_visible()
        check_fits_a_phone(page)

        with server.visitor(
            headers={"X-User": "Zoe", "X-Forwarded-For": proxying.ADDRESS}
        ) as direct:
            assert direct.get("/ward").status_code == 303
        proxy.user = "Zoe"
        page = visit(proxy.url)
        page.locator("a.row").tap()
        press(page, "Confirm")
        expect(page.locator("#outcome")).to_contain_text("Saved. Confirmed by Zoe")
        server.send(shifted(patient("other", 250), timedelta())).raise_for_status()
        expect(page.get_by_text("No new data")).to_have_count(0)
        proxy.user = "Nobody"
        expect(page.locator("main")).to_contain_text("Your session has ended")
        page.reload()
        expect(page.locator("main")).to_contain_text("Nobody has no account here")
