import json
import logging
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from histories import frame_of, random_labels, random_rows, table

import forewarn
from forewarn import ForewarnError
from forewarn.patterns import miner


def texts(events, labels=None, **options):
    return {pattern.text for pattern in forewarn.mine(events, labels, keep="frequent", **options)}


def dense(entities=40, variables=30, length=40):
    entity, variable, step = np.indices((entities, variables, length)).reshape(3, -1)
    values = np.random.default_rng(0).integers(3, size=len(step)).astype(str)
    return pl.DataFrame(
        {
            "entity": entity,
            "time": step,
            "variable": variable.astype(str),
            "value": "s" + pl.Series(values),
        }
    )


def test_words_carry_real_cuts_and_say_how_recent():
    events = table(
        ("a", 0, "heparin", "on", 2), ("a", 1, "platelets", 250), ("a", 5, "platelets", 80),
        ("a", None, "sex", "f"),
    )  # fmt: skip
    options = {"ranges": {"platelets": [100, 150, 400, 600]}, "time_unit": "days"}
    assert texts(events, max_gap="3d", **options) >= {
        "heparin on, then platelets < 100 (gaps <= 3 d)",
        "sex f with heparin on (ever; gaps <= 3 d)",
        "platelets < 100, latest or within 3 d",
        "ever heparin on",
        "sex f",
    }
    assert "latest platelets < 100" in texts(events, max_gap=0, **options)


def test_a_reading_on_a_cut_is_above_it_in_any_float_type():
    events = pl.DataFrame({"entity": ["a"], "time": [0], "variable": ["x"], "value": [1.2]})
    for kind in (pl.Float32, pl.Float64):
        found = texts(events.cast({"value": kind}), max_gap=0, ranges={"x": [0.5, 1.2]})
        assert found == {"latest x >= 1.2"}


def test_states_that_overlap_get_a_track_each():
    events = table(("a", 0, "drug", "x", 9), ("a", 3, "drug", "y", 5), ("a", 4, "drug", "x", 6))
    patterns = forewarn.mine(events, max_gap=0)
    assert {(s.track, s.state) for pattern in patterns for s in pattern.states} == {
        ("drug: x", "x"),
        ("drug: y", "y"),
    }
    assert [pattern.relations for pattern in patterns if len(pattern.states) == 2] == [["c"]]


def test_cuts_come_only_from_what_the_instances_see():
    labels = pl.DataFrame({"entity": ["a"], "time": [9], "label": [1]})
    seen = [("a", t, "x", t) for t in range(10)]
    unseen = [("a", 10, "x", 999), ("b", 0, "x", 999), ("a", 3, "x", 999, None, 50)]
    assert texts(table(*seen), labels, max_gap=9) == texts(table(*seen, *unseen), labels, max_gap=9)


def test_the_same_file_at_any_thread_count_and_with_little_room(monkeypatch, tmp_path):
    events, labels = frame_of(random_rows(1, 400)), random_labels(1, 400)
    saved = []
    for threads, rows in [("1", 2**16), ("3", 1)]:
        monkeypatch.setenv("FOREWARN_THREADS", threads)
        monkeypatch.setattr(miner, "usual_rows", lambda *_, rows=rows: rows)
        forewarn.mine(
            events, labels, keep="frequent", max_gap=9, max_size=4, min_support=0.004
        ).save(tmp_path / "p.json")
        saved.append((tmp_path / "p.json").read_text())
    assert saved[0] == saved[1]
    assert (
        len(forewarn.load_patterns(tmp_path / "p.json"))
        == len(json.loads(saved[0])["patterns"])
        > 1024
    )


@pytest.mark.parametrize("memory, setting", [(0.0001, "fewer instances"), (0.05, "`min_support=`")])
def test_a_search_too_large_stops_and_names_the_setting(memory, setting):
    with pytest.raises(ForewarnError, match=f"{setting}.*`max_memory=`"):
        forewarn.mine(dense(), max_gap=2, max_size=4, max_memory=memory)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"min_support": 0}, "`min_support=`"),
        ({"max_size": 0}, "`max_size=`"),
        ({"max_gap": -1}, "`max_gap=`"),
        ({"max_gap": "6h"}, "`time_unit=`"),
        ({"keep": "predictive"}, "two or more classes"),
        ({"keep": "all"}, "`keep=`"),
        ({"ranges": {"y": [1, 2]}}, "'y'"),
        ({"ranges": {"x": [2, 1]}}, "rising"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ForewarnError, match=message):
        forewarn.mine(table(("a", 0, "x", 1)), **options)


def test_the_chosen_gap_is_said(caplog):
    with caplog.at_level(logging.INFO, "forewarn"):
        forewarn.mine(table(("a", 0, "x", 1), ("a", 48, "x", 2)), time_unit="hours")
    assert "Gap: 12 h" in caplog.text


ENDLESS = """
import sys, forewarn
from forewarn.base.progress import progress_to
with progress_to(lambda stage, done, total: stage == "Mining" and print(stage, flush=True)):
    forewarn.mine(sys.argv[1], sys.argv[2], max_gap=40, max_size=12, delta=0.69, max_memory=8)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_search_that_would_run_for_years(tmp_path):
    dense(entities=20, variables=12, length=12).write_parquet(tmp_path / "events.parquet")
    labels = pl.DataFrame({"entity": range(20), "time": 12, "label": [0, 1] * 10})
    labels.write_parquet(tmp_path / "labels.parquet")
    forewarn.mine(
        tmp_path / "events.parquet", labels, max_size=3
    )  # so that the child finds it compiled
    command = [
        sys.executable,
        "-c",
        ENDLESS,
        tmp_path / "events.parquet",
        tmp_path / "labels.parquet",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as search:
        try:
            assert search.stdout.readline() == "Mining\n"
            time.sleep(0.5)  # until the main thread is waiting on the workers
            search.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in search.communicate(timeout=60)[1]
        finally:
            search.kill()


def test_repeating_each_entitys_instance_adds_no_evidence():
    rows, once = random_rows(3, 60), random_labels(3, 60).unique("entity", maintain_order=True)

    def scores(repeats):
        later = [once.with_columns(pl.col("time") + (i + 1) / 100) for i in range(repeats)]
        mined = forewarn.mine(frame_of(rows), pl.concat(later), max_gap=5, delta=0.7)
        return {pattern.text: pattern.predicts for pattern in mined}

    assert scores(20) == scores(1) != {}
