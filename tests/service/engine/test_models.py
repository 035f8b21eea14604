import pytest

import forewarn
from forewarn.base.clock import Clock
from forewarn.service.engine import deploying
from forewarn.service.engine.models import NamedModel
from forewarn.service.engine.scoring import Deployment
from forewarn.service.store import models as stored

CHART = """name = "Low platelets"
alarm = 1
silence = "12h"
[[rows]]
variable = "{}"
cuts = [{}]
points = [1, 0]
"""


@pytest.fixture
def chart(tmp_path):
    def written(name, role="live", under=100, variable="platelets"):
        (path := tmp_path / "chart.toml").write_text(CHART.format(variable, under))
        return NamedModel(name, forewarn.load(path), role)

    return written


def count(value, hour=8, entity="p"):
    time = f"2024-03-04T{hour:02}:00"
    return [{"entity": entity, "time": time, "variable": "platelets", "value": value}]


def roles(monitor):
    with monitor.database.reading() as db:
        return [(each.name, each.role) for each in stored.versions(db)]


def logged(monitor, name):
    query = "SELECT points, alarm FROM score_log WHERE model = ? ORDER BY time"
    with monitor.database.reading() as db:
        return list(map(tuple, db.execute(query, [monitor.models.named(name).id])))


def test_each_live_model_raises_its_own_item_and_a_shadow_none(model, embedded, chart, patient):
    monitor = embedded(model, models=[chart("low"), chart("trial", "shadow")])
    monitor.send(patient("p"))
    assert [item.model for item in monitor.items()] == ["model", "low"]
    assert logged(monitor, "trial") == logged(monitor, "low") == [(0, 0), (1, 1)]
    assert monitor.risk("p", model="trial")["points"] == 1
    assert monitor.risk("p")["risk"] == model.predict(patient("p"))["risk"][0]


def test_the_board_shows_who_is_high_by_another_live_model(embedded, chart):
    monitor = embedded(models=[chart("a", under=20), chart("b"), chart("c", "shadow", 300)])
    monitor.send(count(200, entity="calm") + count(50, entity="ill"))
    flags = [(row["name"], row["high"], row["high_by_others"]) for row in monitor.listed()]
    assert flags == [("ill", 1, "b"), ("calm", 0, None)]


def test_a_promoted_shadow_alarms_for_whom_it_had_only_noted(embedded, chart):
    monitor = embedded(models=[chart("old", under=20), chart("new", "shadow")])
    monitor.send(count(50))
    deploying.set_role(monitor, "new", "live", replacing="old")
    assert not monitor.items() and roles(monitor) == [("old", "retired"), ("new", "live")]
    monitor.send(count(51, 9))
    assert [item.model for item in monitor.items()] == ["new"]


def test_a_replacement_keeps_the_history_and_repeats_no_alarm(embedded, chart):
    monitor = embedded(models=[chart("low")])
    monitor.send(count(50) + count(120, entity="q"))
    deploying.deploy(monitor, chart("low", under=150))
    assert [row["points"] for row in monitor.listed()] == [1, 1]
    monitor.send(count(50, 9) + count(120, 9, "q"))
    assert [(item.entity, item.model_id) for item in monitor.items()] == [("p", 1), ("q", 2)]
    assert monitor.case(1).evidence["rows"][0]["band"] == "< 100"


def test_a_restart_undoes_no_promotion_but_follows_a_new_command(embedded, chart):
    given = [chart("old", under=20), chart("new", "shadow")]
    deploying.set_role(embedded(models=given), "new", "live", replacing="old")
    assert roles(embedded(models=given)) == [("old", "retired"), ("new", "live")]
    given.append(chart("third", "shadow", 5))
    assert roles(embedded(models=given))[1:] == [("new", "live"), ("third", "shadow")]
    assert roles(embedded(models=[chart("new")]))[1:] == [("new", "live"), ("third", "retired")]


def test_a_shadow_that_fails_holds_up_nothing(embedded, chart, monkeypatch):
    monitor = embedded(models=[chart("live"), chart("trial", "shadow")])
    monkeypatch.setattr(monitor.models.named("trial"), "score", lambda *_: 1 / 0)
    assert monitor.send(count(50))["stored"] == 1 and len(monitor.items()) == 1
    assert monitor.status()["failing_models"] == ["trial"]
    with pytest.raises(forewarn.ForewarnError, match="failed to score"):
        deploying.set_role(monitor, "trial", "live")


def test_a_model_that_would_never_see_its_variable_is_refused(model, embedded, chart):
    monitor = embedded(model)
    with pytest.raises(forewarn.ModelError, match="'Platelets'.*'platelets'"):
        deploying.deploy(monitor, chart("other", variable="Platelets"))
    assert roles(monitor) == [("model", "live")] and len(monitor.models.running) == 1


def test_a_chart_gets_a_variable_that_first_came_in_another_spelling(embedded, chart):
    embedded().send(count(200))
    monitor = embedded(models=[chart("low", variable="Platelets")])
    monitor.send(count(50, 9))
    assert monitor.risk("p")["points"] == 1
    with pytest.raises(forewarn.ModelError, match="one name in both"):
        deploying.deploy(monitor, chart("other", "shadow"))


@pytest.mark.parametrize("time", [5, "2024-03-04T08:00Z"])
def test_a_chart_follows_the_feeds_clock_and_stays_one_version(model, embedded, chart, time):
    if time == 5:
        hours = {"kind": "number", "unit": "hours"}
        reading = {"remembered": {"clock": hours, "time_unit": "hours"}}
        model = forewarn.Model(
            model.file.model_copy(update={"time": Clock(**hours), "reading": reading})
        )
    given = [chart("low", "shadow")]
    embedded(model if time == 5 else None, models=given).send([count(50)[0] | {"time": time}])
    monitor = embedded(model if time == 5 else None, models=given)
    assert roles(monitor).count(("low", "shadow")) == 1 and logged(monitor, "low") == [(1, 1)]
    assert ("low", "retired") not in roles(monitor)


def test_a_shadow_does_not_change_how_the_feed_is_read(model, embedded, chart):
    reading = model.file.reading
    reading = {"remembered": reading["remembered"] | {"missing": ["50"], "entity_column": "mrn"}}
    shadow = forewarn.Model(model.file.model_copy(update={"reading": reading}))
    monitor = embedded(models=[chart("low"), NamedModel("trial", shadow, "shadow")])
    assert monitor.send(count(50))["stored"] == 1 and len(monitor.items()) == 1


def test_a_shadow_with_another_kind_of_time_is_refused(model, embedded, chart):
    in_hours = forewarn.Model(model.file.model_copy(update={"time": Clock("number", "hours")}))
    monitor = embedded(models=[chart("low")])
    with pytest.raises(forewarn.ModelError, match="time"):
        deploying.deploy(monitor, NamedModel("trial", in_hours, "shadow"))


def test_a_late_row_during_a_deployment_leaves_the_present_risk(embedded, chart, monkeypatch):
    monitor = embedded(models=[chart("low")])
    monitor.send(count(200, 6) + count(50, 10))
    catch_up = Deployment.catch_up

    def interrupted(*arguments):
        monitor.send(count(210, 7))
        return catch_up(*arguments)

    monkeypatch.setattr(Deployment, "catch_up", interrupted)
    deploying.deploy(monitor, chart("low", under=90))
    assert monitor.listed()[0]["points"] == 1


def test_a_promoted_model_stays_live_when_its_file_is_edited(embedded, chart):
    old = chart("old", under=20)
    deploying.set_role(embedded(models=[old, chart("new", "shadow")]), "new", "live", "old")
    assert roles(embedded(models=[old, chart("new", "shadow", 90)]))[-1] == ("new", "live")


def test_an_alarm_of_an_earlier_release_swallows_no_other_models(embedded, chart):
    monitor = embedded(models=[chart("first"), chart("second", under=20)])
    monitor.send(count(50))
    with monitor.database.writing() as db:
        db.execute("UPDATE items SET model = NULL")
    monitor.send(count(10, 22))
    assert [(item.model, item.repeats) for item in monitor.items()] == [(None, 1), ("second", 0)]


def test_evidence_is_the_same_whenever_it_is_drawn(model, embedded, patient):
    monitor = embedded(model)
    monitor.send(patient("p"))
    at_once = monitor.case(1).evidence
    monitor.send(count(45, 7))
    assert monitor.risk("p")["patterns"] != at_once["patterns"]
    deploying.retire(monitor, "model")
    monitor = embedded(model)
    assert monitor.case(1).evidence == at_once
    monitor.tick()
    with monitor.database.reading() as db:
        assert not db.execute("SELECT * FROM unexplained").fetchall()
    assert monitor.case(1).evidence == at_once


def test_models_over_http(server):
    client, chart = server.client, CHART.format("platelets", 1)
    put = client.put("/api/models/trial", content=chart).json()
    assert (put["name"], put["role"]) == ("trial", "shadow")
    assert client.put("/api/models/trial", content=chart).json() == put
    assert client.post("/api/models/trial/promote").json()["role"] == "live"
    assert client.post("/api/models/trial/demote").json()["role"] == "shadow"
    refused = client.put("/api/models/trial", content='{"format": 2}')
    assert refused.status_code == 422 and "The request's body" in refused.text
    assert client.post("/api/models/trial/promote?replacing=nobody").status_code == 404
    assert client.delete("/api/models/trial").json()["role"] == "retired"
    assert server.get("/api/status")["models"] == {"model": "live"}
    assert "retired: the model trial" in client.get("/api/audit?limit=1000").text
