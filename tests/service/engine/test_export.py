"""An export is what was sent, and the other commands take it as it is."""

import io
from zipfile import ZipFile

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from service.conftest import payload

import forewarn
from forewarn.base.errors import ForewarnError
from forewarn.events import read_events
from forewarn.service.engine import export, outcomes

ODD = b'''entity,time,variable,value,end,available,device
007,,age,61,,,
007,2024-03-30T08:00+01:00,lactate,0.30000000000000004,,,=cmd()
007,2024-03-30T08:00+01:00,lactate,4.1,,2024-03-30T11:00+01:00,"a,""b"""
007,2024-03-31T08:00+02:00,heparin,on,2024-04-01T08:00+02:00,,
=1+1,2024-03-31T09:00+02:00,@note,-see below,,,01
=1+1,2024-03-31T09:00:00.25+02:00,fall,,,,
'''


def test_corrections_attributes_zones_and_text_come_back(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(export.export, "_PIECE", 2)
    monitor = embedded()
    monitor.send(ODD, "text/csv")
    (sent := tmp_path / "sent.csv").write_bytes(ODD)
    (file,) = export.to_folder(monitor.database.path, tmp_path / "out")
    back, expected = read_events(file), read_events(sent)
    assert_frame_equal(
        back.to_frame(), expected.to_frame(), check_row_order=False, check_exact=True
    )
    assert (
        back.row_count == 6 and b"'=cmd()" in file.read_bytes() and b"\n=" not in file.read_bytes()
    )
    for db, words in [
        (monitor.database.path, "not empty"),
        (sent, "Cannot read"),
        (file / "x", "no file"),
    ]:
        with pytest.raises(ForewarnError, match=words):
            export.to_folder(db, tmp_path / "out")


def test_a_model_is_recalibrated_on_an_export_as_on_what_was_sent(embedded, model, ward, tmp_path):
    monitor, folder = embedded(model), tmp_path / "out"
    monitor.send(ward.events)
    monitor.send_stays(ward.stays)
    outcomes.receive(monitor, payload(ward.outcomes), "../Clot")
    pieces = export.zipped(monitor.database)
    archive = next(pieces)
    export.to_folder(monitor.database.path, folder)
    monitor.send_stays([{"entity": "too late", "start": "2024-03-01T08:00"}])
    with ZipFile(io.BytesIO(archive + b"".join(pieces))) as files:
        assert files.namelist() == ["events.csv", "stays.csv", "outcomes-clot.csv"]
        assert all(files.read(path.name) == path.read_bytes() for path in folder.iterdir())
    events, stays, onsets = (folder / name for name in files.namelist())
    refitted, expected = (
        forewarn.recalibrate(model, events, outcomes=onsets, stays=stays, horizon="24h").file
        for events, stays, onsets in [
            (events, stays, onsets),
            (ward.events, ward.stays, ward.outcomes),
        ]
    )
    assert (refitted.intercept, refitted.alarm) == (expected.intercept, expected.alarm)
    points = ward.labels.head(20).select("entity", "time")
    risks = [monitor.risk(name, at.isoformat())["risk"] for name, at in points.rows()]
    assert model.predict(events, points)["risk"].to_list() == pytest.approx(risks)
    assert pl.Series(risks).n_unique() > 1
