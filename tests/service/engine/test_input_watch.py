"""Inputs that stop or shift."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from service.calling import Caller

import forewarn
from forewarn.service.engine.input_stops import latest_gap
from forewarn.service.engine.models import NamedModel
from forewarn.service.engine.outbox import PagingOptions
from forewarn.service.store import outbox

START, HOURS = datetime(2024, 3, 4), np.arange(22 * 24)  # from a Monday
USUAL = {"pulse": 80, "sodium": 140, "urea": 6}
ROWS = "".join(f'[[rows]]\nvariable = "{name}"\ncuts = [900]\npoints = [0, 1]\n' for name in USUAL)


@pytest.fixture
def charted(embedded, tmp_path):
    (tmp_path / "chart.toml").write_text(f'name = "Chart"\nalarm = 3\n{ROWS}')
    chart = forewarn.load(tmp_path / "chart.toml")
    return lambda role="live", **options: embedded(
        models=[NamedModel("chart", chart, role)], changes=False, silent_after="never", **options
    )


def play(monitor, hours, usual=USUAL, patients=12):
    """Each patient has each variable at each of these hours, within a few per cent of usual."""
    rng = np.random.default_rng(hours[0])
    rows = [
        (f"p{patient}", START + timedelta(hours=hour), name, level * rng.normal(1, 0.03))
        for hour in hours
        for patient in range(patients)
        for name, level in usual.items()
    ]
    monitor.send(pl.DataFrame(rows, ["entity", "time", "variable", "value"], orient="row"))
    monitor.tick()
    return [(item.summary, item.status) for item in monitor.items("input")]


def first_stop(arrived, active=30):
    """The hour in which it would be raised."""
    active, usual = active + 0 * HOURS, HOURS >= 0
    gaps = (
        (now, latest_gap(arrived[: now + 1], active[: now + 1], usual[: now + 1])) for now in HOURS
    )
    return next((now for now, gap in gaps if gap and gap.is_stop), None)


def test_a_stop_is_noticed_as_soon_as_the_variables_rhythm_allows():
    before, mornings = HOURS < 15 * 24, 30 * (HOURS % 24 == 6)
    assert first_stop(30 * before) == 15 * 24 + 1
    assert first_stop(np.where(before, 30, 1)) == 15 * 24 + 1  # a trickle goes on
    assert first_stop(mornings * before) == 15 * 24 + 10
    assert first_stop(before * (HOURS % 3 == 0)) == 15 * 24 + 60  # the twentieth is overdue


def test_an_outage_a_late_round_and_a_known_closure_are_no_stop():
    running = (HOURS < 200) | (HOURS > 400)
    assert first_stop(30 * running, 30 * running) is None
    assert first_stop(30 * (np.where(HOURS < 15 * 24, 6, 9) == HOURS % 24)) is None
    assert first_stop(1 * (HOURS < 100)) is None  # one patient's, who has left
    weekdays, always = 30 * (HOURS % 168 < 120), HOURS >= 0
    assert not latest_gap(weekdays[:335], 30 * always[:335], always[:335]).is_stop


def test_a_laboratory_that_stops_is_one_item_which_ends_when_it_resumes(charted):
    paging = PagingOptions(("http://127.0.0.1:1/never-started",))
    assert play(charted(), range(60)) == []
    monitor = charted(paging=paging)
    assert play(monitor, range(200, 203)) == []  # after an outage of the whole feed
    assert play(monitor, range(203, 207), {"pulse": 80}) == [
        ("sodium, urea stopped arriving", "open")
    ]
    assert len(play(monitor, range(207, 230), {"pulse": 80})) == 1

    client = Caller(monitor)
    item = client.get("/api/inbox/1").json()
    assert item["entity"] is None and client.get("/api/inbox").json()["items"][0]["kind"] == "input"
    assert "missing since 2024-03-12 11:00" in item["evidence"]["faults"][0]["words"]
    for path in ("/", "/ward", "/items/1"):
        assert "Risks may be wrong" in client.get(path).raise_for_status().text
    assert "The feed of sodium, urea" in client.get("/api/entities/p1/risk-assessment").text
    with monitor.database.reading() as db:
        body = monitor.outbox._body(db, outbox.next_due(db, 1), "")
    assert (body["kind"], body["ward"], body["summary"]) == ("input", None, item["summary"])

    assert play(monitor, [230], {"pulse": 80, "urea": 6}) == [("sodium stopped arriving", "open")]
    assert play(monitor, [230], {"sodium": 140})[0][1] == "ended"
    assert "Risks may be wrong" not in client.get("/ward").text
    # The first stop has not made a second one usual.
    assert play(monitor, range(231, 235), {"pulse": 80, "urea": 6})[1][1] == "open"
    monitor.decide(monitor.items()[1], "dismiss")
    assert "Risks may be wrong" not in client.get("/ward").text


def test_results_that_always_come_late_have_not_stopped(charted):
    monitor = charted()
    play(monitor, range(60))
    for hour in (60, 61, 62, 63):
        play(monitor, [hour], {"pulse": 80})
        assert play(monitor, [hour - 5], {"sodium": 140, "urea": 6}) == []


def test_a_shadows_inputs_raise_nothing_and_the_ward_is_told_of_no_alarms(charted):
    monitor = charted("shadow")
    play(monitor, range(60))
    assert play(monitor, range(60, 70), {"pulse": 80}) == []
    client = Caller(monitor)
    assert all("No alarm is being raised" in client.get(path).text for path in ("/", "/ward"))
    monitor.models.running[0].failing = True
    assert "failed to score: chart" in client.get("/ward").text


def test_a_shift_is_raised_after_three_days_and_ends_when_it_passes(charted):
    monitor, days = charted(), range(0, 50 * 24, 24)
    assert play(monitor, days[:30]) == []
    ((summary, status),) = play(monitor, days[30:34], USUAL | {"urea": 6.6})
    assert summary.startswith("urea has shifted from about 6") and "since 2024-04-03" in summary
    assert play(monitor, days[34:36], USUAL | {"urea": 6.6}) == [(summary, "open")]
    assert play(monitor, days[36:43]) == [(summary, "ended")]


def test_a_written_chart_learns_its_ranges_but_never_from_a_fault(charted):
    monitor, days = charted(), range(0, 20 * 24, 24)
    assert play(monitor, days[:3]) == play(monitor, [days[3]], {"sodium": 0}) == []
    ((summary, _),) = play(monitor, days[3:4], USUAL | {"urea": 2.1})
    assert summary.startswith("urea may be in another unit")
    assert play(monitor, days[4:18], USUAL | {"urea": 2.1}) == [(summary, "open")]
    assert play(monitor, days[18:]) == [(summary, "ended")]


def test_another_unit_is_raised_at_once_where_the_model_knows_the_range(embedded, model):
    monitor = embedded(model, changes=False)

    def send(hour, platelets):
        for name in "abcdef":  # one at a time, or the batch would be refused
            at = START + timedelta(hours=hour)
            monitor.send(
                [{"entity": name, "time": at, "variable": "platelets", "value": platelets}]
            )
        monitor.tick()
        return [item.status for item in monitor.items("input")]

    assert [send(1, 250), send(2, 250_000), send(3, 250)] == [[], ["open"], ["ended"]]
    assert "platelets may be in another unit" in monitor.items("input")[0].summary


def test_the_pages_name_a_variable_that_has_never_arrived(charted):
    monitor, others = charted(), {"pulse": 80, "sodium": 140}
    play(monitor, [0], others, patients=20)
    assert not monitor.inputs.never_arrived
    play(monitor, [1], others, patients=60)
    assert "reads urea, which the feed has never sent" in Caller(monitor).get("/ward").text
    play(monitor, [2], patients=1)
    (monitor := charted()).tick()
    assert not monitor.inputs.never_arrived
