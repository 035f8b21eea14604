"""The same results from a Dask cluster on the loopback address, also when a worker dies."""

import gzip
import os
import signal
import socket
import time
from functools import partial

import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import forewarn
from forewarn.api import predicting
from forewarn.events.formats import files
from forewarn.events.shards import pieces, regrouping


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", protocol="tcp",
            dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        yield client


@pytest.fixture
def reads_nothing(monkeypatch):
    """Call it, and this process may no longer read a file's rows. The workers still may."""

    def forbid():
        monkeypatch.setattr(pieces.Piece, "open", None)
        monkeypatch.setattr(files, "_read", None)

    return forbid


@pytest.mark.parametrize("layout", ["in files", "by time"])
def test_workers_read_their_own_shards(layout, client, ward, ward_model, stored, reads_nothing):
    path, before = stored(ward.events, layout), client.cluster.scheduler.n_tasks
    expected = ward_model.predict(path, every="1d")
    reads_nothing()
    assert_frame_equal(ward_model.predict(path, every="1d", scheduler=client), expected)
    assert client.cluster.scheduler.n_tasks - before >= 6


def test_a_model_is_the_same_and_its_notes_are_told(
    client, ward, ward_model, stored, reads_nothing, caplog
):
    path = stored(ward.events)
    reads_nothing()
    model = forewarn.fit(path, ward.labels, ranges=ward.ranges, scheduler=client)
    assert model.file == ward_model.file
    too_early = ward.outcomes.with_columns(pl.col("time").dt.offset_by("-9y"))
    with pytest.raises(forewarn.DataError, match="No instance is positive"):
        forewarn.fit(path, outcomes=too_early, horizon="1d", scheduler=client)
    assert "already present at entry" in caplog.text


def test_changes_by_address_from_the_command_line(client, mail, stored, cli, tmp_path, monkeypatch):
    stored(mail)
    monkeypatch.chdir(tmp_path)  # which is not where the workers are
    address = client.scheduler.address
    assert not cli("changes", "events.parquet", "-o", "found.parquet", "--scheduler", address).code
    assert_frame_equal(pl.read_parquet("found.parquet"), forewarn.find_changes(mail))


def test_a_frame_and_a_csv_file(client, ward, ward_model, tmp_path, reads_nothing, caplog):
    expected = ward_model.predict(ward.events)
    mixed = ward.events.sort("time", maintain_order=True)
    assert_frame_equal(ward_model.predict(mixed, scheduler=client), expected)
    ward.events.write_csv(tmp_path / "events.csv")
    reads_nothing()
    assert_frame_equal(ward_model.predict(tmp_path / "events.csv", scheduler=client), expected)
    assert "one worker reads it whole" in caplog.text


@pytest.mark.parametrize("packed", [False, True])
def test_workers_share_a_large_csv_unless_it_needs_a_copy(
    packed, client, mail, tmp_path, streaming, reads_nothing, caplog
):
    content, path = mail.write_csv().encode(), tmp_path / "events.csv"
    path.write_bytes(gzip.compress(content) if packed else content)
    expected = forewarn.find_changes(path)
    streaming(20_000)
    reads_nothing()
    assert_frame_equal(forewarn.find_changes(path, scheduler=client), expected)
    assert ("one worker reads it whole" in caplog.text) == packed


def test_a_bad_row_is_named_from_a_worker(client, mail, stored):
    time = mail["time"].cast(pl.String).scatter(9000, "soon")
    with pytest.raises(forewarn.ForewarnError, match="row 9001: 'soon'"):
        forewarn.find_changes(stored(mail.with_columns(time)), scheduler=client)


def test_warnings_come_before_the_error_that_they_explain(client, ward, caplog):
    events = ward.events.filter(pl.col("entity") < "p0040")
    told = []
    for scheduler in (None, client):
        caplog.clear()
        with pytest.raises(forewarn.ForewarnError, match="Too few"):
            forewarn.fit(events, outcomes=ward.outcomes, horizon="2d", scheduler=scheduler)
        told.append([note.message for note in caplog.records if note.name == "forewarn"])
    assert told[0] == told[1] and len(told[0]) > 1


def test_a_closed_client_is_refused(client, mail):
    with Client(client.scheduler.address, set_as_default=False) as closed:
        pass
    with pytest.raises(forewarn.ForewarnError, match="client is closed"):
        forewarn.find_changes(mail, scheduler=closed)


def test_workers_must_share_the_folder_to_regroup_in(client, mail, stored, monkeypatch):
    def elsewhere(*arguments):
        return regrouping.regroup(*arguments[:-2], arguments[-2] / "not there", arguments[-1])

    monkeypatch.setattr("forewarn.events.shards.opening.regroup", elsewhere)
    events = pl.concat(mail.with_columns(pl.col("entity") + suffix) for suffix in "abcdefgh")
    with pytest.raises(forewarn.ForewarnError, match="Set TMPDIR"):
        forewarn.find_changes(stored(events, "by time"), scheduler=client)


def test_a_scheduler_that_is_not_there(cli, mail, stored, monkeypatch):
    monkeypatch.setattr("forewarn.base.cluster._CONNECT_TIMEOUT", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        ran = cli("changes", stored(mail), "--scheduler", address)
    assert ran.code == 2 and f"no Dask scheduler answers at {address}" in ran.err


def test_a_worker_killed_in_mid_run_changes_nothing(
    client, ward, ward_model, stored, tmp_path, monkeypatch
):
    def dying(answer, grave, *arguments):
        """The first task to get the last patient kills its own worker, with the work half done."""
        if "p0500" in arguments[3].entities and not grave.exists():
            grave.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(60)
        return answer(*arguments)

    path, grave = stored(ward.events, "by time"), tmp_path / "grave"
    expected = ward_model.predict(path, every="1d")
    workers = set(client.run(os.getpid).values())
    monkeypatch.setattr(predicting, "_answer", partial(dying, predicting._answer, grave))
    assert_frame_equal(ward_model.predict(path, every="1d", scheduler=client), expected)
    assert int(grave.read_text()) in workers - set(client.run(os.getpid).values())


def test_labels_are_the_same_streamed_and_on_a_cluster(client, ward, stored, streaming):
    task = {
        "outcomes": "platelets falls 50% within 10d after heparin or temperature > 38 for 12h",
        "where": "age >= 50", "horizon": "2d", "every": "visit",
        "censored": ward.stays.select("entity", time="end"),
    }  # fmt: skip
    expected, path = forewarn.label(ward.events, **task), stored(ward.events, "by time")
    streaming(40_000)
    for scheduler in (None, client):
        made = forewarn.label(path, **task, scheduler=scheduler)
        assert_frame_equal(made.table, expected.table)
        assert_frame_equal(made.flow, expected.flow)
