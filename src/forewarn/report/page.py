"""Self-contained HTML pages: no network, and the user's text stays text."""

import os
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from forewarn.base.errors import counted, reworded
from forewarn.base.files import write_text


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("forewarn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["counted"] = counted
    templates.filters["thousands"] = "{:,}".format
    return templates


def render(template: str, **content: object) -> str:
    """Fill a template. One that extends `base.html` gives the blocks `title` and `body`."""
    return environment().get_template(template).render(content)


def write_page(template: str, path: str | os.PathLike[str], **content: object) -> None:
    write_text(render(template, **content), path)


def for_any_reader(message: str) -> str:
    """A message whose options suit both Python and the command line.

    >>> for_any_reader('Give `time_unit="hours"` or `missing=`.')
    'Give the option time_unit "hours" or the option missing.'
    """
    return reworded(message, lambda keyword, value: f"the option {keyword} {value}".strip())
