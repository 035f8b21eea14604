"""How `--help` is laid out: options under headings, without the parser's notation."""

import re
from typing import Any

from typer.core import TyperCommand

_GENERAL = "Options"
_BOUNDS = re.compile(r" *\[[\d.<=]*x[<>=]*[\d.]*\]")  # as in [x>=0]; an error names them


class PlainHelp(TyperCommand):
    """An option's heading is its `rich_help_panel`. Rich itself is too slow to import for help."""

    def get_short_help_str(self, limit: int = 0) -> str:
        """The first paragraph in full, so that the list of commands wraps it and never cuts it."""
        return (self.help or "").partition("\n\n")[0]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        return ["[OPTIONS]", *map(_placeholder, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], _GENERAL: []}
        for parameter in self.get_params(ctx):
            if (record := parameter.get_help_record(ctx)) is None:
                continue
            flags, text = re.sub("[<>]", "", record[0]), _BOUNDS.sub("", record[1])
            heading = getattr(parameter, "rich_help_panel", None) or _GENERAL
            if parameter.param_type_name == "argument":
                flags, heading = _placeholder(parameter), "Arguments"
            sections.setdefault(heading, []).append((flags, text.replace("  [", " [")))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _placeholder(argument: Any) -> str:
    return str(argument.metavar or argument.name.upper())
