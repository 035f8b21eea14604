"""Every call gives from shards what it gives from the whole."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import forewarn

LAYOUTS = ["by entity", "backwards", "by time", "in files"]


def same(call, path, streaming, caplog, cells=20_000):
    """The result, once it and its warnings have been seen to be the same both ways."""
    whole, told = call(path), [message for message in caplog.messages if "Compiling" not in message]
    caplog.clear()
    streaming(cells)
    cut = call(path)
    assert caplog.messages == told
    if isinstance(whole, pl.DataFrame):
        assert_frame_equal(cut, whole, check_exact=True)
    else:
        assert cut == whole
    return whole


@pytest.mark.parametrize("layout", LAYOUTS)
def test_risks_at_points_keep_their_order(layout, ward_model, new_ward, stored, streaming, caplog):
    stranger = new_ward.labels.head(1).with_columns(entity=pl.lit("a stranger"))
    points = pl.concat([new_ward.labels, stranger]).sample(fraction=1, shuffle=True, seed=0)
    path = stored(new_ward.events, layout)
    risks = same(lambda source: ward_model.predict(source, points), path, streaming, caplog)
    assert risks["entity"].equals(points["entity"]) and risks["risk"].n_unique() > 1


@pytest.mark.parametrize("layout", ["backwards", "by time"])
@pytest.mark.parametrize("call", ["predict", "matches"])
@pytest.mark.parametrize("every", [None, "1d"])
def test_risks_through_stays(
    layout, call, every, warning_model, new_ward, stored, streaming, caplog
):
    facts_alone = new_ward.events.head(1).with_columns(entity=pl.lit("p0150b"), time=None)
    path = stored(pl.concat([new_ward.events, facts_alone], how="vertical_relaxed"), layout)
    ask = getattr(warning_model, call)
    found = same(
        lambda source: ask(source, every=every, stays=new_ward.stays[5:]), path, streaming, caplog
    )
    assert found.height > 20


def test_a_shard_may_have_no_usable_row(ward_model, new_ward, stored, streaming, caplog):
    lost = pl.col("entity").is_between(pl.lit("p0100"), pl.lit("p0250"))
    events = new_ward.events.with_columns(variable=pl.when(~lost).then("variable"))
    same(ward_model.predict, stored(events), streaming, caplog)


def with_gaps(ward):
    """Some entities have a row dated years too early, and one has only a fixed fact."""
    events = ward.events
    early = events.drop_nulls("time").unique("entity", keep="first", maintain_order=True)[::40]
    early = early.with_columns(pl.col("time", "available").dt.offset_by("-3y"))
    alone = events.head(1).with_columns(entity=pl.lit("p0150b"), time=None)
    return pl.concat([events, early, alone], how="vertical_relaxed")


@pytest.mark.parametrize("task", ["rule", "table", "visits"])
def test_labels_and_their_flow(task, new_ward, stored, streaming, caplog):
    options = {
        "rule": {"outcomes": "temperature >= 38.5 or age > 500", "where": "temperature < 37.5"},
        "table": {"outcomes": new_ward.outcomes, "stays": new_ward.stays[5:]},
        "visits": {"outcomes": new_ward.outcomes, "every": "visit", "where": "age >= 60"},
    }[task]

    def made(path):
        labels = forewarn.label(path, horizon="1d", **options)
        return labels.table.rows(), labels.flow.rows()

    rows, _ = same(made, stored(with_gaps(new_ward), "backwards"), streaming, caplog)
    assert len(rows) > 500 and ("Stretches of over" in caplog.text) == (task == "rule")


def test_an_evaluation_with_a_rival_and_its_card(
    ward_model, warning_model, ward, stored, streaming, caplog, tmp_path
):
    stranger = ward.labels.head(1).with_columns(entity=pl.lit("a stranger"))
    labels = pl.concat([ward.labels[:250], stranger])

    def judged(path):
        found = forewarn.evaluate(
            ward_model, path, labels, by="age", against=warning_model, stays=ward.stays,
            report=tmp_path / "card.html",
        )  # fmt: skip
        assert found.trained_on == 1
        tables = found.metrics, found.comparison, found.by_time, found.predictors
        return [table.rows() for table in tables], (tmp_path / "card.html").read_text()

    same(judged, stored(ward.events, "by time"), streaming, caplog, 60_000)


def test_a_converted_table_keeps_its_order(stored, streaming, caplog, tmp_path):
    row = pl.int_range(300)
    events = pl.select(
        entity=row % 7, time=row, variable=pl.format("v{}", row % 3),
        value=pl.format("a note that goes on and on, {}", row % 5), end=row + (row == 290) / 2,
    )  # fmt: skip

    def saved(path):
        converted = forewarn.convert(path)
        files = [tmp_path / f"tidy.{suffix}" for suffix in ("csv", "json", "jsonl", "parquet")]
        for file in files:
            converted.save(file)
        assert pl.read_parquet(files.pop()).equals(converted.table)
        return str(converted), converted.variables.rows(), [file.read_text() for file in files]

    words, variables, _ = same(saved, stored(events), streaming, caplog, 400)
    assert words == "300 rows, 7 entities, 3 variables, from 0 to 299."
    assert variables[0][-1].endswith("and 2 more")


def test_an_explanation(ward_model, new_ward, stored, streaming, caplog):
    path = stored(new_ward.events, "by time")
    name = new_ward.truth.filter(story="heparin, then fall")["entity"][-1]
    assert same(lambda source: ward_model.explain(source, name), path, streaming, caplog)[
        "patterns"
    ]


def test_a_model_is_the_same(ward, ward_model, stored, streaming):
    streaming(40_000)
    model = forewarn.fit(stored(ward.events, "by time"), ward.labels, ranges=ward.ranges)
    assert model.file == ward_model.file


@pytest.mark.parametrize("layout", LAYOUTS)
def test_changes_statuses_and_outages(layout, mail, stored, streaming, caplog):
    def tables(path):
        found = forewarn.survey_changes(path, live=layout == "by time", attribute="size")
        return [table.rows() for table in (found.changes, found.entities, found.outages)]

    changes, entities, outages = same(tables, stored(mail, layout), streaming, caplog, 10_000)
    assert {row[0] for row in changes} >= {"u0", "u3", "u6"} and len(outages) == 1
    assert [row[0] for row in entities] == sorted(set(mail["entity"]))


def test_times_with_offsets_and_days_away(mail, stored, streaming, caplog):
    offset = pl.when(pl.col("entity") < "u5").then(pl.lit("+00:00")).otherwise(pl.lit("-05:00"))
    events = mail.with_columns(pl.col("time").dt.to_string("%FT%T") + offset)
    away = [{"entity": "u3", "start": "2024-05-20T00:00:00Z", "end": None}]
    found = same(
        lambda source: forewarn.find_changes(source, away=away),
        stored(events),
        streaming,
        caplog,
        10_000,
    )
    assert dict(found.select("entity", pl.col("time").dt.hour()).rows()) == {"u0": 0, "u6": 5}


def test_a_report(mail, stored, streaming, caplog, tmp_path):
    def page(path):
        forewarn.find_changes(path, entity=["zed", "u6", "u1"], report=tmp_path / "page.html")
        return (tmp_path / "page.html").read_text()

    assert "u6" in same(page, stored(mail, "backwards"), streaming, caplog, 10_000)


def test_novelty(mail, stored, streaming, caplog):
    assert same(forewarn.novelty, stored(mail, "backwards"), streaming, caplog, 10_000).height


def test_a_watched_model(ward_model, new_ward, stored, streaming, caplog, tmp_path):
    def page(path):
        forewarn.find_changes(path, model=ward_model, report=tmp_path / "page.html")
        return (tmp_path / "page.html").read_text()

    assert "across the cohort" in same(page, stored(new_ward.events), streaming, caplog)


def test_a_late_word_does_not_change_what_an_attribute_was_live(mail):
    bigger = (pl.col("entity") == "u1") & (pl.col("time") > pl.datetime(2024, 5, 1))
    size = (pl.col("size").cast(pl.Int64) + 2000 * bigger).cast(pl.String)
    events, until = mail.with_columns(size=size), pl.col("time") < pl.datetime(2024, 9, 1)
    spoilt = events.with_columns(size=pl.when(until).then("size").otherwise(pl.lit("07 large")))
    before, after = (
        forewarn.find_changes(source, live=True, attribute="size").filter(
            pl.col("detected") < pl.datetime(2024, 9, 1)
        )
        for source in (events, spoilt)
    )
    assert "size" in before["facet"]
    assert_frame_equal(after, before)


def test_the_first_pass_may_merge_its_totals_many_times(
    ward_model, new_ward, stored, streaming, caplog, monkeypatch
):
    monkeypatch.setattr("forewarn.events.shards.first_pass._SLACK", -(10**9))
    assert same(ward_model.predict, stored(new_ward.events), streaming, caplog).height
