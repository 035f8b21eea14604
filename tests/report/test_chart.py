"""What a printed model says."""

import pytest

import forewarn
from forewarn.report.chart import Chart
from forewarn.risk.stored import ModelFile


def changed(model, **fields):
    return forewarn.Model(ModelFile.model_validate(model.file.model_dump() | fields))


def words(model):
    return " ".join(str(model).split())


def test_rows_of_a_variable_stand_together_and_no_value_is_in_two_bands(card):
    cells = {row.text: [cell.label for cell in row.cells] for row in Chart(card.file).rows}
    assert list(cells.items()) == [
        ("latest GCS", ["< 6", "6 to <13", ">= 13", "not measured"]),
        ("fall GCS", ["< 3", ">= 3", "not measured"]),
        ("highest lactate", ["< 2", "2 to <4", ">= 4", "not measured"]),
        ("count BUN", ["0", "1 to 3", ">= 4"]),
    ]
    assert "chosen 45% (100%) +14 ±12 +9 ±12 0 0" in words(card)
    assert "45% (100%) means that 45% do, and that 100% use its variables" in words(card)


def test_the_scale_starts_the_alarm_at_the_least_total_that_raises_it(card):
    steps = {step.total: step for step in Chart(card.file).scale(19)}
    assert steps[0].risk == pytest.approx(0.0474, abs=1e-4)
    assert (steps[19].alarms, steps[20].alarms) == (False, True)  # 24.97% and 26.9%
    assert "At a total of 20 or more" in words(card)


@pytest.mark.parametrize(
    "fields, title",
    [
        ({}, "Risk of death in hospital"),
        ({"name": None}, "Risk of the outcome"),
        ({"name": None, "classes": {"B": 9, "C": 1}, "positive": "C"}, "Risk of the outcome 'C'"),
        (
            {"task": {"horizon": 6, "every": 1, "rule": None}},
            "Risk of death in hospital in the next 6 h",
        ),
    ],
)
def test_the_title_names_the_outcome_and_horizon(card, fields, title):
    assert str(changed(card, **fields)).splitlines()[0] == title


def test_it_gives_the_price_of_readability_and_what_was_left_out(card):
    sizes = [{"rows": 10, "auroc": 0.82}, {"rows": 25, "auroc": 0.83}]
    validation = {"auroc": 0.81, "sizes": sizes, "trees": 0.85, "would_add": {"clock": 0.02}}
    text = words(changed(card, validation=validation))
    assert "4 rows (this chart) 0.810, 10 rows 0.820, 25 rows 0.830, boosted trees 0.850" in text
    assert "(time since entry) +0.020" in text


def test_a_revision_says_what_changed_and_that_its_alarm_was_not_held_out(card):
    alarm = card.file.alarm.model_dump() | {"held_out": False, "budget": {"rate": 0.15}}
    revision = {"command": "revise", "changes": ["dropped latest pH"], "entities": 700}
    text = words(changed(card, alarm=alarm, revisions=[revision] * 2))
    for part in ("not held out", "at most 0.15 per", "700 entities; dropped latest pH"):
        assert part in text
    assert "were positive; dropped latest pH" in text  # the latest is told in full
    assert "not held out" not in words(card)


def test_an_old_model_is_grouped_by_variable(old_model):
    lines = [" ".join(line.split()) for line in str(old_model).splitlines()]
    after = lines[lines.index("heparin") + 1]
    assert after == "+3.00 9.7% 88% heparin on, then platelets < 100 (gaps <= 48 h)"


@pytest.mark.parametrize(
    "weight, track, cautioned",
    [
        (2, {"kind": "text", "cuts": [], "states": ["on"]}, True),
        (2, {"cuts": [1]}, True),
        (0.5, {"kind": "text", "cuts": [], "states": ["on"]}, False),
        (2, {"kind": "text", "cuts": [], "states": ["on"], "fixed": False}, False),
        (2, {}, False),
    ],
)
def test_a_strong_untimed_code_gets_a_caution(old_model, weight, track, cautioned):
    file = old_model.file.model_dump()
    file["tracks"][0] |= track
    file["patterns"][1]["weight"] = weight
    model = changed(old_model, **file)
    for shown in (words(model), model._repr_html_()):
        assert ("rests on age, which has no time" in shown) == cautioned


def test_a_name_cannot_send_codes_to_the_terminal(card):
    assert "\x1b" not in str(changed(card, name="death\x1b[2J"))


def test_a_row_on_an_absent_sign_is_no_double_negative(chart_of):
    stored, text = chart_of([("BUN", "count", [1], [3, 0], 0)]).file.model_dump(), "no BUN"
    stored["patterns"][0]["text"] = text
    stored["rows"] = [{"text": text, "variables": ["BUN"], "points": 3}]
    (row,) = Chart(ModelFile.model_validate(stored)).rows
    assert row.text == "BUN measured within 24 h"
    assert {cell.label: cell.points for cell in row.cells} == {"yes": 0, "no": 3}


def test_a_fits_page_repeats_its_warnings(ward, tmp_path):
    named = ward.labels.with_columns(label=ward.labels["label"].replace_strict({0: "ok", 1: "ill"}))
    forewarn.fit(ward.events, named, max_rows=1).report(tmp_path / "chart.html")
    assert "the rarer class" in (tmp_path / "chart.html").read_text()
