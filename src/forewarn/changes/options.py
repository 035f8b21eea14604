"""How to look for changes."""

from dataclasses import dataclass
from typing import Literal, get_args

from forewarn.base.errors import OptionError
from forewarn.changes.explain.trees import Criterion
from forewarn.changes.quality import Measure

Method = Literal["default", "quality"]


def check_choice(option: str, given: str, choices: object) -> None:
    if given not in get_args(choices):
        raise OptionError(f"{option} is {given!r}. Use one of: {', '.join(get_args(choices))}.")


@dataclass(frozen=True)
class ChangeOptions:
    live: bool = False
    method: Method = "default"
    false_alarms: float = 0.05  # for one entity in a year
    include_transient: bool = False
    criterion: Criterion = "gain"
    goal: tuple[str, ...] = ()
    early: bool = False
    # The rest are for the quality method.
    windows: tuple[int, ...] = (14, 28, 56)  # days
    epsilon: float = 0.1
    quality: Measure = "accuracy"

    def __post_init__(self) -> None:
        check_choice("`method=`", self.method, Method)
        check_choice("`criterion=`", self.criterion, Criterion)
        check_choice("`quality=`", self.quality, Measure)
        if self.early and (not self.live or self.method != "default"):
            raise OptionError("`early=True` needs `live=True`, and the default method.")
        if not 0 < self.false_alarms <= 2:
            raise OptionError(
                f"`false_alarms=` is {self.false_alarms}. Give the number that you accept for one "
                "entity in a year, above 0 and up to 2."
            )
        if not 0 < self.epsilon < 1:
            raise OptionError(f"`epsilon=` is {self.epsilon}. Give a number between 0 and 1.")
        if not self.windows or min(self.windows) < 7:
            raise OptionError("`windows=`: give lengths of a week or more, such as 2w,4w.")
