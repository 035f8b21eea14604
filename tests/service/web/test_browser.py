"""The review, in real Chromium."""

import pytest
from browsing import cut_text
from playwright.sync_api import expect

from forewarn.simulate import simulate_people

MARKUP = """<img src=x onerror="alert(1)">'&amp;{{7*7}}</td></svg></title>"""

expect.set_options(timeout=30_000)


@pytest.fixture
def fresh_server(start_server, model_file, tmp_path):
    with start_server(tmp_path, "--model", model_file) as server:
        yield server


@pytest.fixture
def page(browser, fresh_server):
    """A tablet, logged in by the link that is printed at start."""
    context = browser.new_context(viewport={"width": 768, "height": 1024}, has_touch=True)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda sent: sent.url.startswith((fresh_server.url, "data:")) or faults.append(sent),
    )
    page.goto(f"{fresh_server.url}/login#{fresh_server.token}")
    page.get_by_label("Your name").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No events have arrived yet")).to_be_visible()
    yield page
    context.close()
    assert not faults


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
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()

    (review,) = fresh_server.get(f"/api/inbox/{item['id']}")["reviews"]
    made = [review[name] for name in ("reviewer", "decision", "action", "note")]
    assert made == [MARKUP, "confirm", "adaptation", f"wi {MARKUP}"]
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
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("table.readings")).to_be_visible()

    fresh_server.process.kill()
    expect(page.get_by_text("This page is out of date")).to_be_visible()


def test_a_transition_shows_its_trees_and_is_snoozed_by_touch(page, fresh_server):
    events = simulate_people(["weekday"], days=280, pace=0.5, seed=1).events
    events = events.with_columns(events["variable"].cast(str).replace("read", MARKUP))
    fresh_server.client.post("/api/events", content=events.write_csv()).raise_for_status()
    page.locator("a.row").first.tap()
    expect(page.get_by_text("Tree before")).to_be_visible()
    check_sound(page)
    page.get_by_role("button", name="Snooze").tap()
    page.get_by_role("link", name="Snoozed").tap()
    expect(page.get_by_text("snoozed until")).to_be_visible()

    page.get_by_role("link", name="API").tap()
    expect(page.get_by_text("Store Events")).to_be_visible()
    page.goto(fresh_server.url)
    page.get_by_role("button", name="Log out").tap()
    page.wait_for_url("**/login")
    page.goto(f"{fresh_server.url}/ward")
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
