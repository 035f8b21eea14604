"""`forewarn replay` against the real server."""

import polars as pl


def test_replay_sends_everything_once(server, cli, ward, model, tmp_path, monkeypatch):
    events, stays = (
        table.filter(pl.col("entity") <= "p0005") for table in (ward.events, ward.stays)
    )
    events.write_csv(tmp_path / "events.csv")
    stays.write_csv(tmp_path / "stays.csv")
    command = [
        "replay",
        tmp_path / "events.csv",
        "--to",
        server.url,
        "--stays",
        tmp_path / "stays.csv",
    ]
    monkeypatch.setenv("FOREWARN_TOKEN", "wrong")
    assert "token was refused" in cli(*command).err
    monkeypatch.setenv("FOREWARN_TOKEN", server.token)
    before = server.get("/api/status")["events"]
    assert cli(*command, "--speed", 1e8).code == 0
    assert f"had {events.height:,} of them already" in cli(*command, "--speed", 1e8).out
    assert server.get("/api/status")["events"] == before + events.height
    for entity, time, risk, *_ in model.predict(events).iter_rows():
        assert server.get(f"/api/entities/{entity}/risk", at=time.isoformat())["risk"] == risk
    assert "p0001" not in server.client.get("/ward").text
    assert "discharged" in server.client.get("/ward?search=p0001").text
