"""Rows from the future."""

import pytest


def reading(entity, time):
    return {"entity": entity, "time": time, "variable": "platelets", "value": 250}


@pytest.mark.parametrize("stray", ["2034-03-01T08:00", "2024-03-09T08:00"])
@pytest.mark.parametrize("column", ["time", "available"])
def test_a_stray_row_mutes_and_silences_nobody(model, embedded, patient, stray, column):
    monitor, (*earlier, low) = embedded(model), patient("p")
    monitor.send([*earlier, *(reading(name, "2024-03-04T07:00") for name in "abc")])
    assert monitor.send([reading("p", "2024-03-04T07:30") | {column: stray}])["rejected"] == 1
    monitor.send([reading("q", "2099-01-01T00:00")])  # another stray does not bear it out
    monitor.send([low])
    monitor.tick()
    assert [(item.entity, item.kind) for item in monitor.items()] == [("p", "alarm")]
    assert [row.entity for row in monitor.rejected()] == ["p", "q"]


def test_a_stray_row_in_the_first_batch_is_kept_aside(model, embedded, patient):
    answer = embedded(model).send([*patient("p"), reading("p", "2034-03-01T08:00")])
    assert (answer["stored"], answer["rejected"]) == (3, 1)


def test_a_feed_that_really_resumes_after_a_gap_loses_no_row(model, embedded, patient):
    monitor = embedded(model)
    monitor.send([reading("a", "2023-01-01T08:00")])
    assert [monitor.send([row])["rejected"] for row in patient("p")] == [1, 1, 0]
    assert monitor.status()["events"] == 4 and not monitor.rejected()
    assert monitor.risk("p")["risk"] == model.predict(patient("p"))["risk"].item()
