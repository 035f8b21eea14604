import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import polars as pl
import pytest

import forewarn


@pytest.fixture(scope="module")
def files(ward, ward_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    for name in ("events", "labels"):
        getattr(ward, name).write_csv(folder / f"{name}.csv")
    ward_model.save(folder / "model.json")
    return folder / "model.json", folder / "events.csv", folder / "labels.csv"


def test_fit_predict_and_explain_are_the_python_calls(cli, files, ward, ward_model, tmp_path):
    _, events, labels = files
    model, risks, why = (tmp_path / name for name in ("m.json", "risks.parquet", "why.json"))
    fitted = cli(
        "fit", events, "--labels", labels, "--range", "platelets=100,150,400,600", "-o", model
    )
    assert ward.planted in fitted.out
    assert cli("predict", model, events, "--at", labels, "-o", risks).code == 0
    predicted = pl.read_parquet(risks)
    assert predicted.equals(ward_model.predict(ward.events, ward.labels))
    entity, time, risk, *_ = predicted.top_k(1, by="risk").row(0)
    assert ward.planted in cli("explain", model, events, "--entity", entity, "--at", time).out
    cli("explain", model, events, "--entity", entity, "--at", time, "-o", why)
    assert json.loads(why.read_text())["risk"] == risk


def test_mine_and_evaluate_print_tables_or_write_files(cli, files, tmp_path):
    model, events, labels = files
    mined = cli("mine", events, "--labels", labels, "--max-gap", "4d")
    assert "heparin on, then platelets" in mined.out and "is for the label 1." in mined.err
    cli("mine", events, "--max-size", 1, "-o", tmp_path / "patterns.json")
    assert "ever heparin on" in [
        pattern.text for pattern in forewarn.load_patterns(tmp_path / "patterns.json")
    ]
    judged = cli("evaluate", model, events, "--labels", labels, "--by", "sex")
    assert "AUROC" in judged.out and "sex male" in judged.out and "also trained on" in judged.err
    assert "(sensitivity)" in judged.out and "(PPV)" in judged.out


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("fit {events} -o {out}.json", "--labels"),
        ("fit {events} --labels {labels} -o {out}.csv", "must end in .json"),
        ("fit {events} --labels {labels} --range platelets -o {out}.json", "NAME=LOW,HIGH"),
        ("fit {events} --outcomes {labels} --horizon 0 -o {out}.json", "--horizon is zero"),
        ("predict {events} {events} -o {out}.csv", "not JSON"),
        ("predict {out}.json {events}", "Cannot read"),
        ("predict {model} {events} --at {labels} --every 1h -o {out}.csv", "not both"),
        ("explain {model} {events} --entity p0001 --at soon", "--at"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, files, tmp_path, arguments, message):
    names = dict(zip(("model", "events", "labels"), files, strict=True), out=tmp_path / "out")
    ran = cli(*(word.format(**names) for word in arguments.split()))
    assert (ran.code, ran.err.count("Error: ")) == (2, 1)
    assert message in ran.err
    assert not list(tmp_path.iterdir())


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "forewarn", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in ran.stdout
    assert not {"polars", "numpy", "numba"} & set(ran.stderr.split())


def test_help_is_whole_and_in_sections(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]
    fit = cli("fit", "--help").out
    assert "fit [OPTIONS] EVENTS" in fit and not re.search(r"<\w|x>=", fit)
    sections = dict(re.findall(r"^(\w.*):\n((?: .*\n)+)", fit, re.M))
    assert "--delta" in sections["Only with --preset paper"]
    assert "--max-rows" in sections["The chart"] and "--sheet" in sections["Reading the files"]
    assert "--preset" not in cli("mine", "--help").out


def test_stale_risks_are_explained(cli, files, ward, tmp_path):
    model = files[0]
    some = ward.events.filter(pl.col("entity").is_in(["p0001", "p0002", "p0003"]))
    unread = (pl.col("entity") == "p0003") & pl.col("variable").is_in(["platelets", "heparin"])
    some.filter(~unread).write_csv(events := tmp_path / "events.csv")
    told = cli("predict", model, events, "--every", "1d").err
    assert "no fresh reading (heparin, platelets), so a low one is no reassurance" in told
    assert "Of the stale ones, 2 came before the entity's first fresh reading" in told

    empty = json.loads(model.read_text()) | {"rows": [], "patterns": [], "tracks": []}
    (model := tmp_path / "empty.json").write_text(json.dumps(empty | {"alarm": None}))
    ran = cli("predict", model, events, "-o", tmp_path / "risks.csv")
    assert "The model is empty" in ran.err and "3 of 3" not in ran.err
    assert pl.read_csv(tmp_path / "risks.csv")["stale"].all()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_and_users_text_stays_text(ward, tmp_path):
    markup = "<script>$\\x$</script>"
    rename = {"entity": markup + pl.col("entity")}
    events = ward.events.with_columns(pl.col("variable").replace("heparin", markup), **rename)
    labels = ward.labels.with_columns(
        **rename, site=markup + (pl.int_range(500) % 2).cast(pl.String)
    )
    model = forewarn.fit(events, labels, ranges=ward.ranges)
    forewarn.evaluate(model, events, labels, by="site", report=tmp_path / "report.html")
    report = Page((tmp_path / "report.html").read_text())
    for page in (report, Page(model._repr_html_())):
        assert f"{markup} on, then platelets < 100" in page.text
        assert "script" not in page.tags
    assert all(link.startswith(("#", "data:")) for link in report.links)
    for words in (
        "also trained on",
        f"site {markup}1",
        "not a certified",
    ):
        assert words in report.text


def test_the_demo_recovers_its_pattern_and_spares_a_users_files(cli, files, tmp_path):
    ran = cli("demo", tmp_path)
    assert ran.out.count("heparin on, then platelets < 100") >= 2
    assert {"model.json", "risk.html", "changes.html"} <= {path.name for path in tmp_path.iterdir()}
    assert "might replace" in cli("demo", files[0].parent).err
