"""The pages, with two live models."""

import re

from service.calling import Caller

import forewarn
from forewarn.service.engine.models import NamedModel

CHART = 'name = "Pulse"\nalarm = 1\n[[rows]]\nvariable = "pulse"\ncuts = [130]\npoints = [0, 1]'


def test_neither_model_hides_the_other(embedded, model, patient, tmp_path):
    (tmp_path / "pulse.toml").write_text(CHART)
    monitor = embedded(model, models=[NamedModel("pulse", forewarn.load(tmp_path / "pulse.toml"))])
    monitor.send(patient("clotting"))
    pulses = [("clotting", "08:00", 150), ("racing", "08:00", 150), ("clotting", "09:00", 80)]
    for name, at, value in pulses:
        row = {"entity": name, "time": f"2024-03-04T{at}", "variable": "pulse", "value": value}
        monitor.send([row])
    client = Caller(monitor)

    # An alarm that has settled follows one that has not, whatever the other model says.
    assert re.findall(r'id="item-(\d)"', client.get("/").text) == ["1", "3", "2"]
    page = client.get("/entity?name=racing").text
    assert page.index("<b>Pulse</b>") < page.index("no score, since none of its variables")
    assert 'href="/ward?model=pulse&amp;show=high"' in client.get("/ward?model=pulse").text
    assert "<th>Risk</th>" in client.get("/ward").text
