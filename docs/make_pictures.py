"""Make the manual's pictures again: `python docs/make_pictures.py [TUTORIALS]`.

Each page's own examples are run in the demo's folder, and the reports that they write are
photographed with Chromium. Two tutorials need real data: follow them in one folder, and give that
folder as TUTORIALS to make their pictures too.
"""

import io
import re
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright

import forewarn

DOCS = Path(__file__).parent
WIDTH, MARGIN = 900, 12  # in CSS pixels


class Shot(NamedTuple):
    """The part of a report from the top of one element to the foot of another."""

    report: str
    top: str
    foot: str
    within: str = "body"
    width: int = WIDTH


def change_of(entity, report, foot):
    return Shot(report, "summary", foot, f"details.entity:has(summary b:text-is('{entity}'))")


PAGES = {
    "risk.md": {"warning": Shot("warning.html", "h1", ".scale")},
    "chart.md": {
        "chart": Shot("chart.html", "h1", ".scale"),
        "explanation": Shot("patient.html", "h1", ".scale"),
    },
    "evaluating.md": {"card": Shot("card.html", "h2", ".plots")},
    "mining.md": {"patterns": Shot("patterns.html", "thead", "tbody tr:visible >> nth=3")},
    "changes.md": {"changes": change_of("user06", "changes.html", ".columns")},
    "changes-values.md": {"values": change_of("patient4", "values.html", "figure")},
    "diff.md": {"diff": Shot("diff.html", "h1", ".columns")},
    "drift.md": {"drift": Shot("drift.html", "h3", "figure")},
    "tutorial-changes.md": {"mondays": change_of("user2", "changes.html", ".columns")},
}
TUTORIALS = {
    "death-chart": Shot("death.html", "table.points", ".scale", ".sheet >> nth=-1"),
    "death-card": Shot("death.html", ".plots", ".plots"),
    "sepsis-alarms": Shot("medical.html", ".tradeoff", ".tradeoff", width=560),
}


def follow(page, folder):
    """Run a page's examples, as far as the last one that writes a report."""
    text = (DOCS / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```(python|console)\n(.*?)```", text, re.S)
    last = max(at for at, (_, code) in enumerate(blocks) if "--report" in code)
    for language, code in blocks[: last + 1]:
        typed = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.M))
        command = [sys.executable, "-c", code] if language == "python" else ["sh", "-ec", typed]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def photograph(tab, folder, shots):
    for name, shot in shots.items():
        tab.goto((folder / shot.report).resolve().as_uri())
        part = tab.locator(shot.within)
        part.evaluate("element => element.open = true")
        top, foot = (part.locator(each).first.bounding_box() for each in (shot.top, shot.foot))
        height = foot["y"] + foot["height"] - top["y"]
        clip = {"x": 0, "y": top["y"] - MARGIN / 2, "width": shot.width, "height": height + MARGIN}
        save(name, io.BytesIO(tab.screenshot(clip=clip, full_page=True)))


def draw_instances(folder):
    """The labels of two of the demo's stays: one without the outcome, and one with it."""
    stays, outcomes = folder / "stays.csv", folder / "outcomes.csv"
    labels = forewarn.label(
        folder / "events.csv", outcomes=outcomes, stays=stays, horizon="2d", every="12h"
    ).table
    stays, outcomes = (pl.read_csv(each, try_parse_dates=True) for each in (stays, outcomes))
    figure = Figure(figsize=(9, 2.3), dpi=150, layout="constrained")
    axes, day = figure.subplots(), timedelta(days=1)
    for entity in ("p0001", "p0007"):
        _, start, end = stays.filter(entity=entity).row(0)
        axes.plot([0, (end - start) / day], [entity] * 2, color="#ddd", linewidth=12)
        for _, time, label in labels.filter(entity=entity).iter_rows():
            axes.plot((time - start) / day, entity, "o", color="#d9730d" if label else "#2b6cb0")
        for time in outcomes.filter(entity=entity)["time"]:
            onset = (time - start) / day
            axes.plot(onset, entity, "X", color="black", markersize=10)
            axes.text(onset + 0.15, 1.3, "thrombosis")
            axes.annotate("", (onset - 2, 1.25), (onset, 1.25), arrowprops={"arrowstyle": "<->"})
            axes.text(onset - 1, 1.35, "2 days", ha="center")
    axes.set(xlabel="Days since admission", ylim=(-0.4, 1.7))
    axes.set_title("Each dot is an instance: blue is negative, and orange is positive", loc="left")
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(png := io.BytesIO())
    save("instances", png)


def save(name, png):
    picture = Image.open(png).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(DOCS / "pictures" / f"{name}.png", optimize=True)


def main(tutorials=None):
    with TemporaryDirectory() as temporary, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        # A tall window, since a report draws only the entities that are in view.
        tab = browser.new_page(viewport={"width": WIDTH, "height": 4000}, device_scale_factor=1.5)
        demo = Path(temporary, "demo")
        forewarn.demo(demo)
        draw_instances(demo)
        for page, shots in PAGES.items():
            folder = shutil.copytree(demo, Path(temporary, page))
            follow(page, folder)
            photograph(tab, folder, shots)
        if tutorials:
            photograph(tab, Path(tutorials), TUTORIALS)


if __name__ == "__main__":
    main(*sys.argv[1:])
