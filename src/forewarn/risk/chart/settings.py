"""What a user may ask of a chart."""

from collections.abc import Collection
from dataclasses import dataclass, field

from forewarn.base.errors import OptionError
from forewarn.states.bands import Ranges

DEFAULT_ROWS, ROW_LIMIT, PATTERN_LIMIT = 25, 100, 500
ROWS_A_VARIABLE, BANDS_A_ROW = 3, 7
EXTRAS = ("clock", "habits")


@dataclass(frozen=True)
class ChartSettings:
    max_rows: int = DEFAULT_ROWS
    max_patterns: int | None = None
    lookback: int | None = None  # ticks
    ranges: Ranges = field(default_factory=dict)
    rising: Collection[str] = ()
    falling: Collection[str] = ()
    require: Collection[str] = ()
    include: Collection[str] = ()
    unmeasured_as_normal: bool = False

    def __post_init__(self) -> None:
        for keyword, number, most in [
            ("max_rows", self.max_rows, ROW_LIMIT),
            ("max_patterns", self.max_patterns, PATTERN_LIMIT),
        ]:
            if number is not None and number not in range(1, most + 1):
                raise OptionError(f"`{keyword}=` must be from 1 to {most}, not {number}.")
        if unknown := set(self.include) - set(EXTRAS):
            raise OptionError(f"`include=` takes clock, habits or both, not {min(unknown)!r}.")
        if both := set(self.rising) & set(self.falling):
            raise OptionError(f"{min(both)!r} cannot be in both `rising=` and `falling=`.")
        if len(set(self.require)) > self.room:
            raise OptionError(
                f"`require=` names {len(set(self.require))} variables, and the chart has room for "
                f"{self.room}. Raise `max_rows=`."
            )

    @property
    def room(self) -> int:
        """The most rows. Each needs a pattern, and most are worth little without two."""
        if self.max_patterns is None:
            return self.max_rows
        return min(self.max_rows, max(self.max_patterns // 2, min(self.max_patterns, 3)))

    def direction(self, variable: str) -> int:
        """1 if its points must rise with its value, -1 if they must fall, or else 0."""
        return (variable in self.rising) - (variable in self.falling)
