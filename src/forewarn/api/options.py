"""The options of learning and predicting, each declared once: its type, default and meaning.

A call takes a group of them as `**options`. `with_options` spells the group out in its signature,
and the command line makes its flags from the same group, so nothing heavy is imported here.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, signature
from numbers import Integral
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypedDict,
    TypeVar,
    cast,
    get_args,
)

from forewarn.base.clock import Duration
from forewarn.base.errors import OptionError
from forewarn.base.options import DELTA, MAX_MEMORY, MIN_SUPPORT, SIZE, listed

if TYPE_CHECKING:
    from forewarn.base.workers import Scheduler
    from forewarn.events import ReadOptions, Source

Call = TypeVar("Call", bound=Callable[..., Any])
Names = Collection[str]
MAX_EVENTS = 10_000_000


class Option(NamedTuple):
    placeholder: str  # for its value, in the command's help
    help: str
    default: Any = None
    unset: str = ""  # what a default of None comes to
    least: int | None = None  # for a whole number


_Name = Annotated[str | None, Option("TEXT", "What is predicted, for the title: 'sepsis in 6 h'.")]
_Every = Annotated[
    Duration | None,
    Option("DURATION|visit", "How often to predict, as in 6h, or at each visit."),
]
_Stays = Annotated["Source | None", Option("FILE", "The time at risk: entity, start and end.")]
_Scheduler = Annotated[
    "Scheduler", Option("ADDRESS", "Run on the Dask cluster at tcp://host:8786.")
]
_Ignore = Annotated[Names, Option("VARIABLE", "A variable not to learn from.", ())]
_HoldOut = Annotated[
    str | float | date | None,
    Option("WHO", "Entities kept for testing: from a date on, at a site such as ward=B, or 30%."),
]
_Ranges = Annotated[
    Mapping[str, Sequence[float]] | None,
    Option("NAME=A,B", "A variable's cut-offs, as in platelets=100,150,400."),
]


class OutcomeOptions(TypedDict, total=False):
    outcomes: Annotated[
        "Source | None",
        Option(
            "FILE|RULE",
            "In place of labels: a table of entity and time, or a rule such as 'lactate >= 4' or "
            "'creatinine rises 0.3 within 48h'. Rules join with or, and, for and after.",
        ),
    ]
    horizon: Annotated[Duration | None, Option("DURATION", "How far ahead to warn of an outcome.")]
    every: _Every
    where: Annotated[str | None, Option("RULE", "Who is in the cohort, and when: 'age >= 18'.")]
    censored: Annotated[
        "Source | None",
        Option("FILE", "Entity and time at which follow-up ended with the outcome unknown."),
    ]


class LabelOptions(OutcomeOptions, total=False):
    stays: _Stays
    scheduler: _Scheduler


class StudyOptions(TypedDict, total=False):
    stays: _Stays
    trust: Annotated[
        Names,
        Option(
            "VARIABLE",
            "Accept a variable that was refused for matching the outcome too well, because it "
            "truly is known in advance.",
            (),
        ),
    ]
    hold_out: _HoldOut
    seed: Annotated[int, Option("N", "The seed of every random choice.", 0, least=0)]


class AlarmOptions(TypedDict, total=False):
    alarm_rate: Annotated[
        float | None,
        Option(
            "RATE",
            "Alarms per entity-day, or per instance where days are unknown.",
            unset="at most four for each outcome",
        ),
    ]
    sensitivity: Annotated[
        float | None, Option("SHARE", "In place of a rate: the share of outcomes to catch.")
    ]
    silence: Annotated[
        Duration | None, Option("DURATION", "No repeat alarm for this long.", unset="the horizon")
    ]


class ConstraintOptions(TypedDict, total=False):
    rising: Annotated[Names, Option("VARIABLE", "Higher values of it never score less.", ())]
    falling: Annotated[Names, Option("VARIABLE", "Higher values of it never score more.", ())]
    require: Annotated[Names, Option("VARIABLE", "A variable that must have a row.", ())]
    unmeasured_as_normal: Annotated[bool, Option("", "Give a missing value 0 points.", False)]


class ChartOptions(ConstraintOptions, total=False):
    max_rows: Annotated[
        int | None, Option("N", "The most rows; 10 makes a bedside card.", unset="25")
    ]
    max_patterns: Annotated[int | None, Option("N", "The most bands and patterns that score.")]
    include: Annotated[
        Names,
        Option("clock,habits", "Allow the time since entry, or how often tests were ordered.", ()),
    ]
    lookback: Annotated[
        Duration | None, Option("DURATION", "How far back the chart looks.", unset="from the data")
    ]


class SearchOptions(TypedDict, total=False):
    max_gap: Annotated[
        Duration | None,
        Option("DURATION", "The longest gap within a pattern.", unset="from the data"),
    ]
    min_support: Annotated[
        float, Option("SHARE", "The least share of a class that a pattern holds in.", MIN_SUPPORT)
    ]
    max_size: Annotated[int, Option("N", "The most states in a pattern.", SIZE)]
    delta: Annotated[float, Option("SCORE", "The least Bayesian score of a pattern.", DELTA)]
    max_memory: Annotated[float, Option("GB", "Stop a search that would need more.", MAX_MEMORY)]


class LearnerOptions(StudyOptions, ChartOptions, SearchOptions, total=False):
    preset: Annotated[
        Literal["default", "paper"],
        Option("default|paper", "A points chart, or a regression on mined patterns.", "default"),
    ]
    ranges: _Ranges
    ignore: _Ignore
    max_events: Annotated[int, Option("N", "With more events, use a sample.", MAX_EVENTS, least=1)]


class FitOptions(OutcomeOptions, LearnerOptions, AlarmOptions, total=False):
    positive: Annotated[
        str | int | None,
        Option("CLASS", "The class whose risk to give.", unset="1, or else the rarer"),
    ]
    name: _Name
    scheduler: _Scheduler


class RecalibrateOptions(OutcomeOptions, StudyOptions, AlarmOptions, total=False):
    pass


class ReviseOptions(RecalibrateOptions, ConstraintOptions, total=False):
    drop: Annotated[Names, Option("ROW", "The text of a row to remove.", ())]
    ranges: _Ranges
    name: _Name


class CompareOptions(OutcomeOptions, StudyOptions, SearchOptions, total=False):
    folds: Annotated[int, Option("N", "Folds of whole entities.", 5)]
    ranges: _Ranges
    ignore: _Ignore


COMPARE_DEFAULTS = {"min_support": 0.1}  # every frequent pattern at 0.05 would be too many


class MineOptions(SearchOptions, total=False):
    keep: Annotated[
        Literal["frequent", "predictive"] | None,
        Option("frequent|predictive", "Which patterns.", unset="predictive, given labels"),
    ]
    hold_out: _HoldOut
    ranges: _Ranges


class PredictOptions(TypedDict, total=False):
    every: _Every
    stays: _Stays
    scheduler: _Scheduler


def declared(group: Any, **defaults: Any) -> dict[str, tuple[Any, Option]]:
    """Each option of a group by its keyword, with its type. `defaults` replace the usual ones."""
    return {
        keyword: (hint.__origin__, option._replace(default=defaults.get(keyword, option.default)))
        for keyword, hint in group.__annotations__.items()
        for option in getattr(hint, "__metadata__", ())
    }


def with_options(**defaults: Any) -> Callable[[Call], Call]:
    """For a call that ends in `**options: Unpack[group]`: show each keyword, and fill it in."""

    def decorate(call: Call) -> Call:
        *named, rest = signature(call).parameters.values()
        [group] = get_args(rest.annotation)
        options = declared(group, **defaults)
        spelled = [
            Parameter(keyword, Parameter.KEYWORD_ONLY, default=option.default, annotation=kind)
            for keyword, (kind, option) in options.items()
        ]
        known = [*group.__annotations__, *(parameter.name for parameter in named)]

        @wraps(call)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for keyword in sorted(keywords.keys() - known):
                nearest = get_close_matches(keyword, known, 1, 0)[0]
                raise OptionError(f"{keyword!r} is not an option. The nearest is `{nearest}=`.")
            for keyword, (_, option) in options.items():
                if (value := keywords.get(keyword)) is None:
                    keywords[keyword] = option.default
                elif (least := option.least) is not None and not (
                    isinstance(value, Integral) and int(value) >= least
                ):
                    raise OptionError(
                        f"`{keyword}=` is a whole number from {least}, not {value!r}."
                    )
            return call(*arguments, **keywords)

        reading = [Parameter("reading", rest.kind)] * (len(spelled) < len(group.__annotations__))
        checked.__signature__ = signature(call).replace(parameters=named + spelled + reading)  # type: ignore[attr-defined]
        return cast(Call, checked)

    return decorate


def changed(options: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """The options of a group that are not at their defaults, with each lone name as a list."""
    found = {}
    for keyword, (kind, option) in declared(group).items():
        value = tuple(listed(options[keyword])) if kind == Names else options[keyword]
        if value != option.default:
            found[keyword] = value
    return found


def for_reading(options: Mapping[str, Any]) -> "ReadOptions":
    from forewarn.events import ReadOptions

    return cast(ReadOptions, {k: v for k, v in options.items() if k in ReadOptions.__annotations__})
