from datetime import timedelta

import polars as pl
import pytest

import forewarn
from forewarn.api.holding_out import HoldOut

INSTANCES = pl.DataFrame(
    {"entity": list("aabbbcc"), "time": [0, 1, 5, 8, 12, 10, 11], "site": list("XXXXYYY")}
)


@pytest.mark.parametrize(
    "held, training, testing",
    [
        (HoldOut("10", since=10), [0, 1, 5], [10, 11]),  # at 8, the horizon passes the date
        (HoldOut("site=Y", fact="site", values=("Y",)), [0, 1], [12, 10, 11]),
    ],
)
def test_no_entity_is_on_both_sides(held, training, testing):
    assert INSTANCES.filter(held.training(None, INSTANCES, 3))["time"].to_list() == training
    assert INSTANCES.filter(held.testing(None, INSTANCES))["time"].to_list() == testing


def test_a_mistyped_site_is_refused():
    with pytest.raises(forewarn.OptionError, match="never 'y'. Its values are X, Y"):
        HoldOut("site=y", fact="site", values=("y",)).training(None, INSTANCES, 0)


def test_the_test_set_leaves_no_trace_and_is_all_that_is_tested(ward, tmp_path):
    cut = ward.labels["time"].quantile(0.7).date() + timedelta(1)
    earlier = ward.labels.filter(pl.col("time") < cut)
    model = forewarn.fit(ward.events, ward.labels, hold_out=cut, max_rows=3, seed=7)
    known = ward.events.filter(pl.col("entity").is_in(earlier["entity"].implode()))
    assert model.file.rows == forewarn.fit(known, earlier, max_rows=3, seed=7).file.rows
    evaluation = forewarn.evaluate(model, ward.events, ward.labels, report=tmp_path / "card.html")
    assert evaluation["entities"] == len(ward.labels) - len(earlier) and not evaluation.trained_on
    card = (tmp_path / "card.html").read_text()
    for words in ("no entity is on both sides", "seed 7", f"polars {pl.__version__}", "Ethics"):
        assert words in card
