from datetime import timedelta

import pytest

from forewarn import ForewarnError
from forewarn.base.clock import TICKS, Clock
from forewarn.base.files import replacing
from forewarn.base.parallel import parallel_map
from forewarn.base.progress import progress_to


@pytest.mark.parametrize("written", ["90min", "1.5 Hours", "5400s", timedelta(minutes=90)])
def test_a_duration_in_any_spelling(written):
    assert Clock("timestamp").duration(written, "") == 5400 * TICKS
    assert Clock("number", "minutes").duration(written, "") == 90 * TICKS


@pytest.mark.parametrize(
    "written, message",
    [("6", "needs a unit"), ("6 moons", "not a unit"), ("-1h", "not a duration")],
)
def test_a_duration_that_means_nothing_is_refused(written, message):
    with pytest.raises(ForewarnError, match=message):
        Clock("timestamp").duration(written, "`horizon=`")


def test_results_keep_their_order_and_progress_is_told():
    told = []
    with progress_to(lambda *step: told.append(step)):
        assert list(parallel_map(abs, range(-99, 0), "stage")) == list(range(99, 0, -1))
    assert told == [("stage", done, 99) for done in range(100)]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyError), replacing(tmp_path / "file") as draft:
        draft.write_text("half")
        raise KeyError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_capital_m_is_not_taken_for_minutes():
    with pytest.raises(ForewarnError, match="minutes or months"):
        Clock("timestamp").duration("6M", "`horizon=`")
