"""Write api.md from the package's signatures and docstrings. `make docs` runs this."""

import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_type_hints

import forewarn
from forewarn.api.convert import Converted
from forewarn.api.demo import Demo
from forewarn.api.labelling import Labels
from forewarn.api.mining import Patterns
from forewarn.changes.survey import Survey
from forewarn.events import ReadOptions
from forewarn.patterns.stored import StoredPattern
from forewarn.report.evaluation import Evaluation
from forewarn.simulate import Ward, simulate_people, simulate_ward
from forewarn.simulate.people import People
from forewarn.sklearn import PatternClassifier, PatternTransformer

PAGE = Path(__file__).with_name("api.md")

_NAMESAKES = (
    "compare",
    "compile",
    "convert",
    "demo",
    "diff",
    "evaluate",
    "fit",
    "label",
    "mine",
    "novelty",
    "recalibrate",
    "revise",
)
# The command that is a shell over each call.
COMMANDS = {
    "Model.explain": "explain",
    "Model.predict": "predict",
    "Model.predict_meds": "predict --meds",
    "find_changes": "changes",
    "survey_changes": "changes",
    **{own: own for own in _NAMESAKES},
}
RESULTS = (Converted, Demo, Evaluation, Labels, Patterns, StoredPattern, Survey, Ward, People)
# Members that the package's own layers share, and that may change in any release.
INTERNAL = {
    forewarn.Model: {"course", "opened", "read", "scorecard", "scorer"},
    Converted: {"shards"},
    Survey: {"by_day", "event_log", "findings", "options", "unexamined", "with_unexamined"},
}
OPERATORS = {"__len__": "len(...)", "__iter__": "iter(...)", "__getitem__": "[{}]"}

INTRODUCTION = """\
# Python reference

<!-- Made from the code by `make docs`. Edit the docstrings, or docs/make_api.py. -->

Each command is one of these calls, and its options are the call's keywords: `--max-gap` is
`max_gap`, and `--range` is `ranges`. `serve`, `replay`, `backup` and `export` are commands only.
Tables come back as Polars frames or, if you pass any as pandas, as pandas frames with your types of
entity and time. Notes and warnings go to the logger `forewarn`.

| Argument | Takes |
|---|---|
| `events`, `labels`, `outcomes`, `stays` and other [tables](data.md) | A path, a glob, a Polars \
or pandas frame, or a list of dicts |
| `horizon`, `every`, `max_gap` and other durations | Text such as `"6h"` or `"2w"`, a \
`timedelta`, or a number where time is one |
| `report` | The path of an HTML page to write as well |
| `scheduler` | The address of a [Dask scheduler](scale.md#on-a-dask-cluster), or a `Client` |
| `seed` | A whole number that settles every random choice |
| `**reading` | The [reading options](#reading-options) |"""


def page() -> str:
    return "\n\n".join(filter(None, _parts())) + "\n"


def _parts() -> Iterator[str]:
    exported = [getattr(forewarn, name) for name in forewarn.__all__]
    yield INTRODUCTION
    yield "## Functions"
    for function in filter(inspect.isfunction, exported):
        yield from _call(function, "forewarn.")
    for kind in filter(inspect.isclass, exported):
        yield from (f"## {kind.__name__}", _words(kind))
        members = _members(kind)
        methods = {name: own for name, own in members.items() if inspect.isfunction(own)}
        yield _table({name: own for name, own in members.items() if name not in methods})
        for method in methods.values():
            yield from _call(method, "model.")
    yield "## scikit-learn"
    yield "In `forewarn.sklearn`. [Early warning](risk.md#scikit-learn) has an example."
    yield _shown("PatternClassifier", PatternClassifier.__init__)
    yield _words(PatternClassifier.__init__)
    for kind in (PatternClassifier, PatternTransformer):
        yield from _class(kind)
    yield "## Simulated data"
    for function in (simulate_ward, simulate_people):
        yield from _call(function, "forewarn.simulate.")
    yield "## Results"
    for kind in RESULTS:
        yield from _class(kind)
    yield "## Reading options"
    yield "[Reading data](reading.md#options) says what each means."
    yield _reading_options()


def _call(function: Any, prefix: str) -> Iterator[str]:
    yield f"### {function.__name__}"
    yield _shown(prefix + function.__name__, function)
    yield _words(function)
    if command := COMMANDS.get(function.__qualname__):
        yield f"Command: `forewarn {command}`."


def _class(kind: type) -> Iterator[str]:
    yield from (f"### {kind.__name__}", _words(kind), _table(_members(kind)))


def _parameters(function: Any) -> str:
    signature = inspect.signature(function)
    bare = [own.replace(annotation=own.empty) for own in signature.parameters.values()]
    written = str(inspect.Signature([own for own in bare if own.name != "self"]))
    return written[1:-1].replace("'", '"')


def _shown(name: str, function: Any) -> str:
    """A call with its defaults and the type of its result."""
    result = inspect.signature(function).return_annotation
    ending = "" if result is None else " -> " + _type(result)
    call = f"{name}({_parameters(function)}){ending}"
    return f"```text\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```"


def _type(annotation: Any) -> str:
    return re.sub(r"(\w+\.)+", "", inspect.formatannotation(annotation))


def _words(thing: Any) -> str:
    """Its docstring, with links to the pages that it names, and with any doctest as code."""
    if inspect.isclass(thing) and not re.search(r'^    """', inspect.getsource(thing), re.M):
        return ""  # named tuples and dataclasses make one up
    text = inspect.cleandoc(thing.__doc__ or "")
    text = re.sub(r"docs/([\w-]+\.md)(#[\w-]+)?", r"[\1](\1\2)", text)
    return re.sub(r"^>>> .*", r"```pycon\n\g<0>\n```", text, flags=re.M | re.S)


def _members(kind: type) -> dict[str, Any]:
    """Fields, each with the comment beside it or else its type, and then properties and methods."""
    members: dict[str, Any] = {}
    for name, remark in re.findall(r"^    (\w+): .*?(?:  # (.*))?$", inspect.getsource(kind), re.M):
        remark = re.sub(r"^\w+(, \w+)+", r"`\g<0>`", remark)  # a table's columns
        members[name] = remark[:1].upper() + remark[1:] or f"`{_type(get_type_hints(kind)[name])}`"
    for name, own in vars(kind).items():
        if inspect.isfunction(own) or hasattr(own, "fget") or hasattr(own, "func"):
            members[name] = own
    return {
        name: own
        for name, own in members.items()
        if name in OPERATORS or not (name.startswith("_") or name in INTERNAL.get(kind, ()))
    }


def _table(members: dict[str, Any]) -> str:
    rows = []
    for name, own in members.items():
        if inspect.isfunction(own):
            name = OPERATORS.get(name, name + "({})").format(_parameters(own))
        if not isinstance(own, str):
            function = getattr(own, "fget", None) or getattr(own, "func", own)
            result = inspect.signature(function).return_annotation
            own = " ".join(_words(function).split()).rstrip(".") or f"`{_type(result)}`"
        rows.append(f"| `{name}` | " + own.replace("|", r"\|") + " |")
    return "\n".join(["| Member | Gives |", "|---|---|", *rows]) if rows else ""


def _reading_options() -> str:
    by_type = defaultdict(list)
    for name, kind in get_type_hints(ReadOptions).items():
        if name != "remembered":
            by_type[_type(kind)].append(f"`{name}`")
    rows = [f"| `{kind}` | {', '.join(names)} |" for kind, names in by_type.items()]
    return "\n".join(["| Type | Keywords |", "|---|---|", *rows])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
