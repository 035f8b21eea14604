"""The one error that forewarn raises on purpose."""

from collections.abc import Collection, Iterable
from itertools import islice


class ForewarnError(ValueError):
    """Bad input or settings. The message names the cause and the remedy."""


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
