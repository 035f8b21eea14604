from itertools import pairwise
from pathlib import Path

import pytest

import forewarn
from forewarn.risk.stored import ModelFile

POINT = 0.1


def _chart(rows, **fields):
    """A model in hours, from rows of variable, transform, cuts, points and "not measured"."""
    stored = {"rows": [], "tracks": [], "patterns": []}

    def score(track, state, points):
        text = f"{track} {state}" if points else None
        if points:
            stored["patterns"].append(
                {"text": text, "states": [{"track": track, "state": state}], "relations": [],
                 "gap": 0, "counts": {"0": 9, "1": 1}, "predicts": {}, "weight": POINT * points}
            )  # fmt: skip
        interval = [points - 12, points + 12] if points else None
        return {"points": points, "pattern": text, "interval": interval}

    for variable, transform, cuts, points, missing in rows:
        name, states = f"{transform} {variable}", [f"band {n}" for n in range(len(points))]
        signal = {"variable": variable, "kind": "number", "transform": transform, "window": 24}
        stored["tracks"] += [
            {"name": name, "cuts": cuts, "states": states, **signal},
            {"name": f"no {name}", "cuts": [], "states": ["not measured"], **signal},
        ]
        bands = [
            {"low": low, "high": high, **score(name, state, scored)}
            for (low, high), state, scored in zip(
                pairwise([None, *cuts, None]), states, points, strict=True
            )
        ]
        stored["rows"].append(
            {"text": name, "variables": [variable], "track": name, "bands": bands, "chosen": 0.45,
             "variable_chosen": 1, "not_measured": score(f"no {name}", "not measured", missing)}
        )  # fmt: skip
    alarm = {"threshold": 0.25, "silence": 0, "rate": 0.1, "per": "instance", "sensitivity": 0.5}
    file = {
        "format": 2, "time": {"kind": "number", "unit": "hours"}, "classes": {"0": 900, "1": 100},
        "point": POINT, "preset": "default", "positive": "1", "intercept": -3, "lookback": 24,
        "fresh_for": 12, "alarm": alarm, "task": None, "stays": False, "entities": 1000,
        "fingerprints": "", "twins": [], "reading": {"remembered": {"time_unit": "hours"}},
    }  # fmt: skip
    return forewarn.Model(ModelFile.model_validate(file | stored | fields))


@pytest.fixture(scope="session")
def chart_of():
    return _chart


@pytest.fixture(scope="session")
def card():
    return _chart(
        [
            ("GCS", "latest", [6, 13], [14, 9, 0], 0),
            ("lactate", "highest", [2, 4], [0, 3, 8], -1),
            ("GCS", "fall", [3], [0, 5], 0),
            ("BUN", "count", [1, 4], [-2, 0, 1], 0),
        ],
        name="death in hospital",
    )


@pytest.fixture(scope="session")
def old_model():
    return forewarn.load(Path(__file__).parents[1] / "risk" / "format-1.json")
