"""Matplotlib charts as inline SVG, in the stylesheet's colours."""

import io
import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

INK, MUTED, RULE = "#1c2430", "#5b6675", "#d9dee5"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]

_STYLE: Any = {
    "svg.fonttype": "none",  # text stays searchable, and the page small
    "text.parse_math": False,  # a user's "$" is a dollar
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "date.converter": "concise",
}
_drawing = Lock()  # Matplotlib's settings are global


def chart(draw: Callable[[Axes], object], label: str, size: tuple[float, float] = (5, 3)) -> Markup:
    """Call `draw(axes)` and return the picture. `label` describes it; `size` is in inches."""
    svg = io.StringIO()
    # A fixed salt gives the same page on every run.
    with _drawing, matplotlib.rc_context({**_STYLE, "svg.hashsalt": label}):
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.add_subplot())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the fonts
            unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(svg, format="svg", transparent=True, metadata=unsigned)
    body = svg.getvalue().partition("<svg")[2]
    return Markup('<svg class="chart" role="img" aria-label="{}"').format(label) + Markup(body)
