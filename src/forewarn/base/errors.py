"""The errors that forewarn raises on purpose, and helpers for wording them.

A message or warning names an option as a Python caller writes it, in backticks: `max_rows=` or
`time_unit="hours"`. Another interface passes it through `reworded` to get its own spelling.
"""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import islice

_OPTION = re.compile(r"`([a-z_]+)=([^`]*)`")


class ForewarnError(ValueError):
    """The base of every error. The message names the cause and the remedy."""

    @property
    def options(self) -> list[str]:
        """The keywords of the options that are at fault, or that would help."""
        return list(dict.fromkeys(keyword for keyword, _ in _OPTION.findall(str(self))))


class OptionError(ForewarnError):
    """An option has a value that cannot be used, or clashes with another."""


class DataError(ForewarnError):
    """A table cannot be read or used. `source`, `column` and `row` say where, if that is known."""

    def __init__(
        self, message: str, *, source: str | None = None, column: str | None = None,
        row: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__(message)
        self.source, self.column, self.row = source, column, row


class ModelError(ForewarnError):
    """A model cannot be opened, or the data does not suit it in these `variables`."""

    def __init__(self, message: str, *, variables: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.variables = list(variables)


class LimitError(ForewarnError):
    """The input is past a stated `limit` of size, nesting or rate."""

    def __init__(self, message: str, *, limit: float | None = None) -> None:
        super().__init__(message)
        self.limit = limit


def reworded(message: str, spell: Callable[[str, str], str]) -> str:
    """The message with each option written as `spell(keyword, value)`. The value may be empty.

    >>> reworded("Try `max_rows=10`.", lambda keyword, value: f"{keyword}: {value}")
    'Try max_rows: 10.'
    """
    return _OPTION.sub(lambda found: spell(found[1], found[2]), message)


def some_of(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many.

    >>> some_of("abcde", most=2)
    'a, b and 3 more'
    """
    listed = names if isinstance(names, Collection) else list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(str, islice(listed, most))) + rest


def counted(count: int, one: str, many: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "entity", "entities")
    ('1 row', '1,200 entities')
    """
    return f"{count:,} {one if count == 1 else many or one + 's'}"
