"""The monitor's templates, which may use those of the reports."""

from datetime import datetime
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader

from forewarn.report.page import environment
from forewarn.risk.summary import share
from forewarn.service.engine.clock import time_words


def _local(moment: datetime) -> str:
    return time_words(moment.astimezone())


@cache
def _templates() -> Environment:
    loaders = [PackageLoader("forewarn.service"), PackageLoader("forewarn.report")]
    templates = environment().overlay(loader=ChoiceLoader(loaders))
    templates.filters = {**templates.filters, "share": share, "when": time_words, "local": _local}
    return templates


def render(template: str, **content: object) -> str:
    return _templates().get_template(template).render(content)
