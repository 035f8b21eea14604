"""Output as JSON, and as HTML from the monitor's templates, which may use those of `report`."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader
from pydantic_core import to_json

from forewarn.report.explanation import format_time
from forewarn.report.page import environment
from forewarn.risk.summary import share


@cache
def _templates() -> Environment:
    loaders = [PackageLoader("forewarn.service"), PackageLoader("forewarn.report")]
    templates = environment().overlay(loader=ChoiceLoader(loaders))
    templates.filters = {**templates.filters, "share": share, "when": format_time}
    templates.filters["local"] = lambda moment: format_time(moment.astimezone())
    return templates


def render(template: str, **content: object) -> str:
    return _templates().get_template(template).render(content)


def as_json(content: object) -> bytes:
    return to_json(content, inf_nan_mode="null")
