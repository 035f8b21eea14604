"""Times every feature, and prints the tables of docs/benchmarks/speed.md."""

import argparse
import json
import re
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from .features import FEATURES
from .processes import FOREWARN, Cost, Failed, run, run_warm
from .serving import Server
from .shapes import HTTP, PYTHON, SHAPES, Places
from .tables import Costs, table


class Case(NamedTuple):
    shape: str
    feature: str
    door: str
    size: str

    def __str__(self) -> str:
        return "/".join(self)


def chosen(name: str, filters: list[str]) -> list[Case]:
    shape = SHAPES[name]
    cases = (Case(name, *own) for own in product(shape.features, shape.doors, shape.sizes))
    return [own for own in cases if all(re.search(each, str(own), re.I) for each in filters)]


def in_worker(step: str, places: Places, *arguments: object) -> tuple[Any, Cost]:
    request = json.dumps([step, places, *arguments], default=str)
    cost = run_warm([sys.executable, "-m", "benchmarks.suite.worker", request])
    return json.loads((places.work / "answer.json").read_text()), cost


def measure(case: Case, places: Places) -> dict[str, Cost]:
    """The cost of a feature or, for the monitor, of each kind of request."""
    files = places.files(case.shape, case.size)
    if case.door == HTTP:
        with Server(files.model) as server:
            times, _ = in_worker("visit", places, case.shape, case.size, server.address)
        return {name: Cost(wall, cpu, server.cost.peak) for name, (wall, cpu) in times.items()}
    if case.door == PYTHON:
        (wall, cpu), whole = in_worker("call", places, case.shape, case.feature, case.size)
        return {case.feature: Cost(wall, cpu, whole.peak)}
    feature = FEATURES[case.feature]
    command = FOREWARN + feature.arguments(files)
    if not feature.compiling:
        return {case.feature: run_warm(command)}
    with tempfile.TemporaryDirectory() as empty:
        return {case.feature: run(command, NUMBA_CACHE_DIR=empty)[0]}


def run_shape(name: str, cases: list[Case], places: Places, clock: str) -> bool:
    """Prints the shape's table, and returns whether every case ran."""
    features = list({case.feature for case in cases})
    sizes = [size for size in SHAPES[name].sizes if any(case.size == size for case in cases)]
    try:
        about, _ = in_worker("prepare", places, name, features, sizes)
    except Failed as error:
        print(f"{name}: {error}", file=sys.stderr)
        print(f"### {SHAPES[name].title}\n\nMaking the input **failed**.\n", flush=True)
        return False
    costs: Costs = {}
    for case in cases:
        print(case, file=sys.stderr)
        try:
            for row, cost in measure(case, places).items():
                costs.setdefault((row, case.door), {})[case.size] = cost
        except Failed as error:
            print(error, file=sys.stderr)
            costs.setdefault((case.feature, case.door), {})[case.size] = None
    print(table(SHAPES[name].title, about, costs, clock), flush=True)
    return all(all(own.values()) for own in costs.values())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.suite", description=__doc__)
    parser.add_argument(
        "only",
        nargs="*",
        help="regular expressions that a case's shape/feature/door/size must match",
    )
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--cpu", action="store_true", help="show CPU time, for a busy machine")
    given = parser.parse_args()
    filters = " ".join(given.only).split()
    names = [name for name, shape in SHAPES.items() if given.data or not shape.real]
    if not (cases := {name: own for name in names if (own := chosen(name, filters))}):
        parser.error("No case matches. They have names like ward/fit/Python/usual.")
    with tempfile.TemporaryDirectory() as work:
        places = Places(Path(work), given.data and given.data.resolve())
        ran = [run_shape(*own, places, "cpu" if given.cpu else "wall") for own in cases.items()]
    sys.exit(not all(ran))


if __name__ == "__main__":
    main()
