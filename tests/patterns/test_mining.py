import json
import logging
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from histories import frame_of, random_labels, random_rows, table

import forewarn
from forewarn import ForewarnError
from forewarn.api.inputs import read_labelled
from forewarn.base.clock import TICKS
from forewarn.events import read_events
from forewarn.patterns import miner
from forewarn.states.bands import paper_tracks, states_of
from forewarn.states.grouping import read_records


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


def test_pairs_of_many_columns_are_mined_in_less_room_than_all_their_sets_take(tmp_path):
    events = dense(entities=30, variables=200, length=6)  # 24,000 intervals of 192 bytes
    for name, memory in [("roomy", 4), ("tight", 0.004)]:
        found = forewarn.mine(events, max_gap=0, min_support=0.33, max_memory=memory)
        found.save(tmp_path / name)
    assert (tmp_path / "roomy").read_text() == (tmp_path / "tight").read_text()
    assert sum(len(pattern.states) == 2 for pattern in found) > 50


def prepared(seed):
    events = read_events(frame_of(random_rows(seed, 200)))
    labelled = read_labelled(random_labels(seed, 200), events, {})
    records = read_records(events)
    states = states_of(paper_tracks(records, labelled.instances, {}))
    return records, states, labelled.instances, labelled.labels


@pytest.mark.parametrize("size, delta", [(2, None), (3, None), (3, 0.3)])
def test_the_commonest_patterns_are_those_that_a_full_search_would_rank_first(size, delta):
    given, search = prepared(1), miner.Search(9 * TICKS, 0.01, size, delta)
    every = miner.mine_patterns(*given, search)
    support = (every.found.counts / np.bincount(given[-1])).max(axis=1).tolist()
    ranked = sorted(range(len(every)), key=lambda row: -support[row])
    few = miner.mine_patterns(*given, replace(search, most_patterns=25))
    assert len(every) > 50
    assert few.patterns() == [every.pattern(row) for row in sorted(ranked[:25])]


def test_several_gaps_at_once_give_what_each_gives_alone():
    given, searches = prepared(2), [miner.Search(gap * TICKS, 0.02, 3, None) for gap in (0, 9)]
    together = miner.mine_at_gaps(*given, searches[0], [each.gap for each in searches], None)
    alone = [miner.mine_patterns(*given, search) for search in searches]
    assert [each.patterns() for each in together] == [each.patterns() for each in alone]
    assert len(alone[0]) < len(alone[1])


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
