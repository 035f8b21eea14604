import re
import subprocess
import sys
from pathlib import Path


def test_the_suite_times_a_feature_through_both_doors():
    printed = subprocess.run(
        [sys.executable, "-m", "benchmarks.suite", "^ward/convert/ small"],
        cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True,
    ).stdout  # fmt: skip
    assert "Small: 57,600 events of 200." in printed
    doors = re.findall(r"^\| convert \| (\w+) \| [\d.]+ m?s \| \d+ \|$", printed, re.MULTILINE)
    assert doors == ["Python", "command"]
