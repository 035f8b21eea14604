import sqlite3
from datetime import UTC

import pytest
from hl7_messages import adt, at, merge, message, obx, oru, segment

import forewarn
from forewarn.service import store
from forewarn.service.engine import feeds, hl7_feed

CHART = """
name = "Potassium"
alarm = 3
[[rows]]
variable = "K [mM]"
cuts = [4, 6]
points = [0, 1, 3]
"""


@pytest.fixture
def chart(tmp_path):
    (tmp_path / "chart.toml").write_text(CHART)
    return forewarn.load(tmp_path / "chart.toml")


@pytest.fixture
def monitor(embedded, chart):
    return embedded(chart)


def k(value, time, status="F", unit="mM"):
    return obx("K^Potassium", value, time, status, unit=unit)


def send(monitor, *messages):
    """The code of each ACK."""
    acks = (hl7_feed.receive(monitor, each.encode().strip()).ack.decode() for each in messages)
    return " ".join(ack.partition("\rMSA|")[2][:2] for ack in acks)


def points(monitor, entity="a"):
    return monitor.risk(entity)["points"]


def stays(monitor, entity):
    with monitor.database.reading() as db:
        return [
            (*monitor.feed.restore(stay[:2]), *stay[2:4])
            for stay in store.stays.of_entity(db, entity)
        ]


def test_corrections_and_deletions_outlive_a_restart_and_mark_their_alarm(embedded, chart):
    monitor = embedded(chart)
    original = oru("a", 2, k(7, 1.5))
    assert send(monitor, oru("a", 1, k(5, 0.5)), original) == "AA AA"
    monitor, seen = embedded(chart), []
    for each in (
        oru("a", 2, k(3, 1.5, "C")),
        oru("a", 2, k(7, 1.5)),
        oru("a", 3, k(7, 1.5)),
        oru("a", 3, k(6, 1.5, "P")),
        oru("a", 4, k("", 1.5, "D", "")),
    ):
        assert send(monitor, each) == "AA"
        seen.append(points(monitor))
    assert seen == [0, 0, 0, 0, 1]
    assert monitor.risk("a", "2024-03-01 02:00:00")["points"] == 3
    assert "was 7, and is corrected to 3." in monitor.items("alarm")[0].corrected


def test_a_row_that_came_as_a_table_can_be_deleted(monitor):
    monitor.send([{"entity": "a", "time": at(1), "variable": "K [mM]", "value": 7}])
    assert send(monitor, oru("a", 1, k("", 1, "W", ""))) == "AA"
    assert points(monitor) == 0
    assert monitor.items("alarm")[0].corrected.endswith("was 7, and is withdrawn.")


def test_a_resent_message_is_stored_once_and_a_reused_control_id_loses_nothing(monitor):
    first, second = oru("a", 1, k(5, 1), control="7"), oru("a", 2, k(3, 2), control="7")
    admission, cancelled = adt("A01", "a", 1, "East", admitted=1), adt("A11", "a", 2)
    restamped = admission.replace("010000||ADT", "030000||ADT")
    assert send(monitor, first, second, first, admission, cancelled, restamped) == "AA " * 5 + "AA"
    assert (monitor.status()["events"], stays(monitor, "a")) == (2, [])
    monitor.delete("a", "R")
    send(monitor, first)
    assert monitor.status()["events"] == 1


def test_what_cannot_be_read_is_kept_and_hides_nothing_else(embedded, chart):
    monitor = embedded(chart)
    partly = oru("a", 2, obx("Na", "x", 1), k(7, 1), k(200, 2, unit="mg/L"), obx("Cl", 99, "0"))
    ack = hl7_feed.receive(monitor, partly.encode()).ack.decode()
    assert "\rMSA|AE|" in ack
    assert "\rERR||OBX^1^5|102^Data type error^HL70357|E|" in ack and "\rERR||OBX^3|102" in ack
    others = message("ORM^O01", 2, segment("PID", f3="a")), "hello", oru("", 2, k(4, 1))
    assert send(monitor, partly, *others) == "AE AR AR AE"
    assert (points(monitor), monitor.status()["events"]) == (3, 2)
    kept = monitor.rejected()
    assert [each.entity for each in kept] == ["a", "a", None, None]
    assert kept[0].row["message"] == partly and "The model needs 'K [mM]'" in kept[0].reason


def test_a_correction_that_is_refused_still_withdraws(monitor):
    assert send(monitor, oru("a", 1, k(7, 1)), oru("a", 2, k(160, 1, "C", "mg/L"))) == "AA AE"
    assert points(monitor) == 0


def test_nothing_is_acknowledged_or_remembered_while_the_disk_fails(monitor, monkeypatch):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    result = oru("a", 1, k(7, 1))
    with monkeypatch.context() as patch:
        patch.setattr(feeds.messages, "save_results", fail)
        assert send(monitor, result) == "AR"
    assert monitor.status()["events"] == 0
    assert (send(monitor, result), points(monitor)) == ("AA", 3)


def test_a_merge_moves_everything_and_later_messages_follow(monitor):
    send(monitor, adt("A01", "old", 0, "ED"), oru("old", 2, k(7, 2)), oru("old", 2, k(3, 1)))
    send(monitor, adt("A01", "a", 1, "ICU^^2"), oru("a", 1, k(5, 1)))
    assert (
        send(monitor, merge("old", "a", 3), merge("old", "a", 4), merge("old", "b", 5))
        == "AA AA AE"
    )
    assert [(row["name"], row["points"], row["events"]) for row in monitor.listed()] == [
        ("a", 3, 2)
    ]
    assert [item.entity for item in monitor.items("alarm")] == ["a"]
    assert stays(monitor, "a") == [(at(0), None, "ICU", "2")]
    with monitor.database.reading() as db:
        assert store.events.daily_activity(db, 0, 10**6) == [(19783, 1, 2)]
    send(monitor, oru("old", 5, k("", 2, "D")), adt("A03", "old", 6))
    assert (points(monitor), stays(monitor, "a")[0][1]) == (1, at(6))
    monitor.send([{"entity": "old", "time": at(6), "variable": "K [mM]", "value": 3}])
    assert (points(monitor), points(monitor, "old"), monitor.status()["entities"]) == (0, 0, 1)
    assert send(monitor, merge("a", "old", 7)) == "AA"
    assert [item.entity for item in monitor.items("alarm")] == ["old"]
    monitor.delete("old", "R")
    with monitor.database.reading() as db:
        for table in ("results", "messages", "merged_ids"):
            assert not db.execute(f"SELECT * FROM {table}").fetchall()


def test_a_merge_of_strangers_makes_no_patient(monitor):
    assert send(monitor, merge("x", "y", 1), merge("y", "a", 1)) == "AA AA"
    assert monitor.status()["entities"] == 0
    monitor.send([{"entity": "x", "time": at(1), "variable": "K [mM]", "value": 5}])
    assert [row["name"] for row in monitor.listed()] == ["a"]


def test_a_message_in_hand_counts_now_whatever_its_header_says(embedded, chart, wall):
    monitor = embedded(chart, clock="wall")
    wall(2024, 3, 1, 2)
    one, two = (at(hour).replace(tzinfo=UTC) for hour in (1, 2))
    assert (
        send(monitor, adt("A01", "a", one, "East"), oru("a", "20240301+0000", k(7, two))) == "AA AA"
    )
    assert points(monitor) == 3
    tomorrow = at(30).replace(tzinfo=UTC)
    assert (
        send(monitor, adt("A01", "a", one, "West", admitted=tomorrow), oru("a", 2, k(3, 2)))
        == "AE AE"
    )
    assert stays(monitor, "a") == [(one, None, "East", None)]


def test_limits(monitor):
    assert send(monitor, oru("a", 1, "NTE" + "|" * 100_001)) == "AE"
    probes = (obx("T", 37, 1, "C", f4=str(number)) for number in range(202))
    assert send(monitor, oru("a", 1, *probes)) == "AE"
    with pytest.raises(forewarn.LimitError, match="1,000 messages"):
        hl7_feed.pieces_of(oru("a", 1).encode() * 1001)


def test_a_merge_keeps_a_result_that_was_withdrawn_and_filed_anew(monitor):
    moved = oru("a", 2, k(7, 1)), oru("a", 3, k(7, 1, "D")), oru("b", 4, k(7, 1))
    assert send(monitor, *moved, merge("b", "a", 5)) == "AA AA AA AA"
    assert points(monitor) == 3
    assert send(monitor, oru("b", 6, k(7, 1, "D"))) == "AA" and points(monitor) == 0


def test_a_merge_repeats_no_alarm(monitor):
    send(monitor, oru("a", 1, k(3, 0.5)), oru("b", 2, k(7, 1.5)))
    monitor.decide(monitor.items()[0], "confirm")
    send(monitor, merge("b", "a", 3))
    assert points(monitor) == 3 and len(monitor.items()) == 1
