"""Time as whole ticks, and durations as people write them.

A tick is a millionth of a second for timestamps, and a millionth of the user's unit for plain
numbers. Whole ticks keep `0.3 - 0.1 <= 0.2` true, which floats do not.
"""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Literal

from forewarn.base.errors import OptionError

TICKS = 1_000_000
FOREVER = 2**62  # beyond every time, and any time may lose a duration without overflow
LARGEST_TIME = 4 * 10**12  # in the user's units

Duration = str | float | timedelta

SECONDS = {
    "milliseconds": Decimal("0.001"),
    "seconds": Decimal(1),
    "minutes": Decimal(60),
    "hours": Decimal(3600),
    "days": Decimal(86400),
    "weeks": Decimal(7 * 86400),
    "years": Decimal(365 * 86400),
}
_SHORT = {"ms": "milliseconds", "m": "minutes", "hr": "hours", "wk": "weeks", "yr": "years"}
_WORDS = [("days", "d"), ("hours", "h"), ("minutes", "min"), ("seconds", "s")]
_DURATION = re.compile(r"(\d+\.?\d*(?:e[+-]?\d{1,3})?|\.\d+)\s*([a-z]*)")


def unit_named(written: str) -> str:
    """The full name of a unit of time.

    >>> unit_named("h"), unit_named("Mins")
    ('hours', 'minutes')
    """
    word = written.strip().lower()
    for stem in (word, word.removesuffix("s")):
        if stem in _SHORT:
            return _SHORT[stem]
        names = [name for name in SECONDS if stem and name.startswith(stem)]
        if len(names) == 1:
            return names[0]
    raise OptionError(f"{written!r} is not a unit of time. Use one of: {', '.join(SECONDS)}.")


@dataclass(frozen=True)
class Clock:
    """How a table tells time."""

    kind: Literal["number", "timestamp"]
    unit: str | None = None  # of plain numbers, when the user has named it
    timezone: str | None = None  # of timestamps that carry one; their ticks count from UTC

    @property
    def seconds(self) -> Decimal | None:
        """The length of one unit of time, if it is known."""
        return Decimal(1) if self.kind == "timestamp" else SECONDS.get(self.unit or "")

    def duration(self, written: Duration, option: str) -> int:
        """Ticks in a duration such as `6h`, or a plain number where time is one."""
        text = f"{written.total_seconds()}s" if isinstance(written, timedelta) else str(written)
        parts = _DURATION.fullmatch(text.strip().lower())
        if not parts:
            raise OptionError(
                f"{option}: {text!r} is not a duration. Write one such as 90min, 6h or 2w, "
                "or a number that is not negative where time is a plain number."
            )
        if re.fullmatch(r"[\d.\s]+M\s*", text):
            raise OptionError(
                f"{option}: {text!r} could be minutes or months. Write min, or days such as 180d."
            )
        amount, unit = Decimal(parts[1]), parts[2]
        if unit and self.seconds is None:
            raise OptionError(
                f"{option}: time is a plain number here, so {text!r} has no meaning yet. "
                "Name the unit with `time_unit=`, or give a plain number."
            )
        if unit and self.seconds:
            amount = amount * SECONDS[unit_named(unit)] / self.seconds
        elif self.kind == "timestamp" and amount:
            raise OptionError(f"{option}: times are timestamps, so {text} needs a unit: {text}h?")
        return round(min(amount, Decimal(LARGEST_TIME)) * TICKS)

    def words(self, ticks: int) -> str:
        """A duration as a reader would say it.

        >>> Clock("number", "minutes").words(360 * TICKS), Clock("number").words(6 * TICKS)
        ('6 h', '6 time units')
        """
        amount = Decimal(int(ticks)) / TICKS
        if self.seconds is None:
            return f"{amount.normalize():f} time unit{'' if amount == 1 else 's'}"
        seconds = amount * self.seconds
        for name, short in _WORDS:
            count = seconds / SECONDS[name]
            # "36 h" and "90 min" read better than "1.5 d" and "1.5 h".
            if count >= 3 or (count >= 1 and count % 1 == 0 and name != "days"):
                return f"{round(count, 1).normalize():f} {short}"
        return f"{seconds.normalize():f} s"


def in_units(ticks: int) -> int | float:
    """Ticks as the user's plain number, or as seconds where times are timestamps."""
    whole, part = divmod(int(ticks), TICKS)
    return ticks / TICKS if part else whole


def in_ticks(units: float) -> int:
    """The inverse of `in_units`."""
    return round(Decimal(str(units)) * TICKS)
