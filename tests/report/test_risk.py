"""Reports in real Chromium, on a phone and on A4."""

import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from browsing import cut_text

import forewarn

A4_WIDTH = 718  # CSS pixels between margins of 10 mm
CUTS = [1000, 1500, 2300, 2700, 3800, 10500]


@pytest.fixture(scope="module")
def crowded(chart_of):
    """25 rows, each with the most bands, wide cuts and a long name."""
    return chart_of(
        [
            (f"urine output by catheter {n} [mL]", "total", CUTS, [-12, -5, 0, 2, 4, 9, 18], 1)
            for n in range(25)
        ]
    )


@pytest.fixture(scope="module")
def report(crowded, tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("report") / "report.html"
    rows = [
        (entity, hour, row.variables[0], rng.uniform(0, 300))
        for entity in range(12)
        for hour in range(20)
        for row in crowded.file.rows[1:]
    ]
    events = pl.DataFrame(rows, ["entity", "time", "variable", "value"], orient="row")
    labels = [
        {"entity": n, "time": 19 + 99 * (n == 0), "label": n % 2, "site": f"St Elsewhere {n % 3}"}
        for n in range(12)
    ]
    forewarn.evaluate(crowded, events, labels, by="site", report=path)
    return path


def printed(browser, path):
    """The text of each sheet."""
    if not shutil.which("pdftotext"):
        pytest.skip("Poppler is not installed")
    page = browser.new_page()
    page.goto(path.as_uri())
    pdf = page.pdf(prefer_css_page_size=True)
    text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True).stdout
    return text.decode().split("\f")[:-1]


@pytest.mark.parametrize("width, media", [(390, "screen"), (A4_WIDTH, "print")])
def test_no_label_or_digit_is_cut(browser, report, width, media):
    page = browser.new_page(viewport={"width": width, "height": 900})
    page.emulate_media(media=media)
    page.goto(report.as_uri())
    assert cut_text(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.add_style_tag(content=".band { flex: 0 0 9px !important; min-width: 0 }")
    assert cut_text(page)


@pytest.mark.parametrize("cuts", [CUTS, [1, 2, 3, 4, 5, 6]])
def test_25_rows_print_on_one_sheet(browser, crowded, chart_of, tmp_path, cuts):
    rows = [(f"sign {n}", "latest", cuts, [-3, -1, 0, 2, 4, 9, 18], 1) for n in range(25)]
    (crowded if cuts == CUTS else chart_of(rows)).report(tmp_path / "chart.html")
    (sheet,) = printed(browser, tmp_path / "chart.html")
    assert sheet.count("+18") == 25 and "medical device" in sheet


def test_a_longer_table_repeats_its_header(browser, chart_of, tmp_path):
    rows = [(f"sign {n}", "latest", [1], [0, 7], 0) for n in range(60)]
    chart_of(rows).report(tmp_path / "chart.html")
    sheets = [sheet for sheet in printed(browser, tmp_path / "chart.html") if "+7" in sheet]
    assert len(sheets) > 1 and all("Points for each row" in sheet for sheet in sheets)


def test_an_evaluation_gives_its_warnings_and_tells_test_from_training(report):
    text = re.sub(r"<style>.*?</style>", "", report.read_text(), flags=re.S)
    for words in ("lacks variables", "1 of 12 risks are stale", "On test data", "from training"):
        assert words in text
