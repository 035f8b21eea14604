"""Outcomes in, and figures and exports out, through a real server."""

import io
from zipfile import ZipFile


def test_a_missed_outcome_is_listed_and_exported(server, patient):
    name, client = "<i>missed</i>", server.client
    server.send(patient(name, platelets=240)).raise_for_status()
    target = client.put("/api/models/model/outcome", params={"horizon": "1h", "outcome": "Clot"})
    assert target.json() == {"outcome": "clot", "horizon": "1 h"}
    assert client.put("/api/models/other/outcome").status_code == 404
    rows = [{"entity": name, "time": "2024-03-01T12:00"}]
    assert client.post("/api/outcomes", json=rows).json()["stored"] == 1
    assert client.post("/api/outcomes", json=[{"entity": name}]).status_code == 422
    (outcome,) = server.get("/api/performance", fresh=True)["outcomes"]
    assert [case["entity"] for case in outcome["models"][0]["missed"]] == [name]
    for path in ("/performance", "/performance?model=1"):
        page = client.get(path).text
        assert "/entity?name=%3Ci%3Emissed" in page and name not in page
    for _ in range(2):
        with ZipFile(io.BytesIO(client.get("/api/export").content)) as files:
            assert name in files.read("outcomes-clot.csv").decode()
    actions = [each["action"] for each in server.get("/api/audit", limit=1000)["entries"]]
    assert actions.count("exported the events, stays and outcomes") == 2
    assert client.post("/api/outcomes/withdraw", json=rows).json()["withdrawn"] == 1
    assert "This is not a good result" in client.get("/performance").text
    with server.visitor() as visitor:
        assert visitor.get("/performance").headers["location"].startswith("/login")
