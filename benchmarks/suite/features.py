"""What is timed: each feature as a Python call and as a command."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import forewarn


class Files(NamedTuple):
    """One input. A feature writes to `out`, with the suffix that it needs."""

    events: Path
    csv: Path
    labels: Path
    model: Path
    out: Path
    entity: str = "p0000000"


class Feature(NamedTuple):
    call: Callable[[Any], object] | None
    command: str  # with the fields of Files in braces
    compiling: bool = False  # timed from an empty cache of compiled code
    set_up: Callable[[Files], object] | None = None  # a quick call gets this, and is repeated

    def arguments(self, files: Files) -> list[str]:
        return [word.format(**files._asdict()) for word in shlex.split(self.command)]


def _html(files: Files) -> Path:
    return files.out.with_suffix(".html")


def _one_patient(files: Files) -> tuple[Any, Any]:
    import polars as pl

    return forewarn.load(files.model), pl.read_parquet(files.events).filter(entity=files.entity)


_BEFORE, _AFTER = "2024-01-01..2024-04-21", "2024-09-09..2024-12-29"
_RULE = "oxygen >= 130"
_FIT = "fit {events} --labels {labels} -o {out}.json"
_PREDICT = "predict {model} {events} --at {labels} -o {out}.parquet"
_EVALUATE = "evaluate {model} {events} --labels {labels} -o {out}.csv"
_CHANGES = "changes {events} -o {out}.parquet"
_LABEL = f"label {{events}} --outcomes '{_RULE}' --horizon 6h --every 6h -o {{out}}.parquet"

FEATURES = {
    "--help": Feature(None, "--help"),
    "fit, first run": Feature(None, _FIT, compiling=True),
    "predict, first run": Feature(None, _PREDICT, compiling=True),
    "changes, first run": Feature(None, _CHANGES, compiling=True),
    "compile": Feature(None, "compile", compiling=True),
    "predict CSV": Feature(None, _PREDICT.replace("{events}", "{csv}")),
    "evaluate CSV": Feature(None, _EVALUATE.replace("{events}", "{csv}")),
    "label CSV": Feature(None, _LABEL.replace("{events}", "{csv}")),
    "label": Feature(
        lambda f: forewarn.label(f.events, outcomes=_RULE, horizon="6h", every="6h"), _LABEL
    ),
    "revise": Feature(
        lambda f: forewarn.revise(f.model, f.events, f.labels, rising=["oxygen"]),
        "revise {model} {events} --labels {labels} --rising oxygen -o {out}.json",
    ),
    "recalibrate": Feature(
        lambda f: forewarn.recalibrate(f.model, f.events, f.labels),
        "recalibrate {model} {events} --labels {labels} -o {out}.json",
    ),
    "predict, one patient": Feature(
        lambda given: given[0].predict(given[1]), "{model}", set_up=_one_patient
    ),
    "evaluate --against": Feature(
        lambda f: forewarn.evaluate(f.model, f.events, f.labels, against=[f.model]),
        f"{_EVALUATE} --against {{model}}",
    ),
    "mine --report": Feature(
        lambda f: forewarn.mine(f.events, f.labels).report(_html(f)),
        "mine {events} --labels {labels} -o {out}.json --report {out}.html",
    ),
    "compare": Feature(
        lambda f: forewarn.compare(f.events, f.labels),
        "compare {events} --labels {labels} -o {out}.csv",
    ),
    "convert": Feature(lambda f: forewarn.convert(f.events), "convert {events} -o {out}.parquet"),
    "convert CSV": Feature(lambda f: forewarn.convert(f.csv), "convert {csv} -o {out}.parquet"),
    "mine": Feature(
        lambda f: forewarn.mine(f.events, f.labels),
        "mine {events} --labels {labels} -o {out}.json",
    ),
    "fit": Feature(lambda f: forewarn.fit(f.events, f.labels), _FIT),
    "fit, by a rule": Feature(
        lambda f: forewarn.fit(f.events, outcomes=_RULE, horizon="6h", every="2h"),
        f"fit {{events}} --outcomes '{_RULE}' --horizon 6h --every 2h -o {{out}}.json",
    ),
    "fit --preset paper": Feature(
        lambda f: forewarn.fit(f.events, f.labels, preset="paper"), f"{_FIT} --preset paper"
    ),
    "predict": Feature(lambda f: forewarn.load(f.model).predict(f.events, f.labels), _PREDICT),
    "predict --every 1h": Feature(
        lambda f: forewarn.load(f.model).predict(f.events, every="1h"),
        "predict {model} {events} --every 1h -o {out}.parquet",
    ),
    "explain": Feature(
        lambda f: forewarn.load(f.model).explain(f.events, f.entity),
        "explain {model} {events} --entity {entity} -o {out}.json",
    ),
    "evaluate": Feature(lambda f: forewarn.evaluate(f.model, f.events, f.labels), _EVALUATE),
    "evaluate --report": Feature(
        lambda f: forewarn.evaluate(f.model, f.events, f.labels, report=_html(f)),
        f"{_EVALUATE} --report {{out}}.html",
    ),
    "compare --folds 2": Feature(
        lambda f: forewarn.compare(f.events, f.labels, folds=2),
        "compare {events} --labels {labels} --folds 2 -o {out}.csv",
    ),
    "changes": Feature(lambda f: forewarn.find_changes(f.events), _CHANGES),
    "changes --live": Feature(
        lambda f: forewarn.find_changes(f.events, live=True), f"{_CHANGES} --live"
    ),
    "changes --method quality": Feature(
        lambda f: forewarn.find_changes(f.events, method="quality"), f"{_CHANGES} --method quality"
    ),
    "changes --model": Feature(
        lambda f: forewarn.find_changes(f.events, model=f.model), f"{_CHANGES} --model {{model}}"
    ),
    "changes --report": Feature(
        lambda f: forewarn.find_changes(f.events, report=_html(f)),
        f"{_CHANGES} --report {{out}}.html",
    ),
    "diff": Feature(
        lambda f: forewarn.diff(f.events, entity=f.entity, before=_BEFORE, after=_AFTER),
        f"diff {{events}} --entity {{entity}} --before {_BEFORE} --after {_AFTER} -o {{out}}.json",
    ),
    "novelty": Feature(lambda f: forewarn.novelty(f.events), "novelty {events} -o {out}.parquet"),
}
