"""Output as JSON, and as HTML from the monitor's templates, which may use those of `report`."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader
from pydantic_core import to_json

from forewarn.report.explanation import Explanation, format_time
from forewarn.report.page import environment
from forewarn.report.risk import explanation_html
from forewarn.risk.summary import share


@cache
def _templates() -> Environment:
    loaders = [PackageLoader("forewarn.service"), PackageLoader("forewarn.report")]
    templates = environment().overlay(loader=ChoiceLoader(loaders))
    templates.filters = {**templates.filters, "share": share, "when": format_time}
    templates.filters["local"] = lambda moment: format_time(moment.astimezone())
    templates.filters["roughly"] = roughly
    return templates


def roughly(seconds: float) -> str:
    """An age, to be read at a glance.

    >>> roughly(20), roughly(3000), roughly(19_000), roughly(400_000)
    ('<1 min', '50 min', '5 h', '4 d')
    """
    for unit, length, least in [("d", 86400, 2), ("h", 3600, 2), ("min", 60, 1)]:
        if seconds >= least * length:
            return f"{int(seconds // length):,} {unit}"
    return "<1 min"


def render(template: str, **content: object) -> str:
    return _templates().get_template(template).render(content)


def evidence_html(why: Explanation, title: str) -> str:
    """The marked chart, with what it predicts and an axis for its risk over time."""
    return render("evidence.html", why=why, title=title, marked_chart=explanation_html(why))


def as_json(content: object) -> bytes:
    return to_json(content, inf_nan_mode="null")
