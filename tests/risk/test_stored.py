import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from histories import diffuse
from scipy.special import expit

import forewarn
from forewarn import ModelError

FORMAT_1 = Path(__file__).with_name("format-1.json")


def test_a_format_1_file_still_opens():
    model = forewarn.load(FORMAT_1)
    events = pl.DataFrame(
        {
            "entity": "a",
            "time": [0, 30, 60, None],
            "end": [24, None, None, None],
            "variable": ["heparin", "platelets", "platelets", "age"],
            "value": ["on", "240", "80", "81"],
        }
    )
    predicted = model.predict(events, pl.DataFrame({"entity": "a", "time": [30, 60, 61]}))
    np.testing.assert_allclose(predicted["risk"], expit([-4, -4 + 3 + 0.5, -4 + 3 + 0.5]))
    assert predicted["alarm"].to_list() == [False, True, False]


def spoiled(content, path, value):
    *parents, last = path
    place = content
    for key in parents:
        place = place[key]
    place[last] = value
    return json.dumps(content)


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda content: json.dumps(content)[:200], "damaged"),
        (lambda content: "[" * 100_000, "damaged"),
        (lambda content: "[]", "not a model"),
        (lambda content: spoiled(content, ["format"], 3), "newer forewarn"),
        (lambda content: spoiled(content, ["intercept"], float("nan")), "intercept"),
        (lambda content: spoiled(content, ["tracks"], []), "no track"),
        (lambda content: spoiled(content, ["patterns", 0, "relations"], ["bb"]), "relations"),
        (lambda content: spoiled(content, ["patterns", 0, "gap"], -1), "gap"),
        (lambda content: spoiled(content, ["tracks", 0, "cuts"], [3, 2, 1]), "cuts"),
    ],
)
def test_a_damaged_or_newer_file_gets_one_clear_message(spoil, message, tmp_path):
    content = json.loads(FORMAT_1.read_text())
    (tmp_path / "model.json").write_text(spoil(content))
    with pytest.raises(ModelError, match=f"model.json.*{message}"):
        forewarn.load(tmp_path / "model.json")


@pytest.mark.parametrize("name", ["ward_model", "warning_model", "paper_model"])
def test_format_2_comes_back_as_it_was_saved(name, request, tmp_path):
    model, first, second = request.getfixturevalue(name), tmp_path / "1.json", tmp_path / "2.json"
    model.save(first)
    loaded = forewarn.load(first)
    loaded.save(second)
    assert loaded.file.model_dump() == model.file.model_dump()
    assert second.read_text() == first.read_text()
    assert json.loads(first.read_text())["format"] == 2


def test_a_files_rows_give_its_weights_and_may_not_be_edited(tmp_path):
    forewarn.fit(*diffuse(0, 600)[:2]).save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    weights = {pattern["text"]: pattern["weight"] for pattern in content["patterns"]}
    place, row = next((i, row) for i, row in enumerate(content["rows"]) if "bands" in row)
    lows, highs = ([band[edge] for band in row["bands"]] for edge in ("low", "high"))
    assert lows[0] is highs[-1] is None and lows[1:] == highs[:-1] == sorted(lows[1:])
    for band in row["bands"]:
        assert weights.get(band["pattern"], 0) == pytest.approx(band["points"] * content["point"])
    for field, value in [("points", 99), ("low", lows[1] - 0.01)]:
        path.write_text(spoiled(deepcopy(content), ["rows", place, "bands", 1, field], value))
        with pytest.raises(ModelError, match="was edited"):
            forewarn.load(path)


def test_a_copy_with_fewer_patterns_matches_only_those():
    file = forewarn.load(FORMAT_1).file
    fewer = file.model_copy(update={"patterns": file.patterns[1:]})
    assert fewer.scorecard().patterns == file.scorecard().patterns[1:]
