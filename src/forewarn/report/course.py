"""One entity's course, as coordinates for its timeline."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from forewarn.states.words import number

MOST_ROWS = 15


@dataclass(frozen=True)
class Course:
    why: dict[str, Any]  # the explanation at its last moment
    risks: np.ndarray  # at even steps up to that moment
    holds: dict[str, np.ndarray]  # likewise, for each pattern's text
    span: list[Any]  # the first and the last moment, in the data's own time type
    threshold: float | None
    unit: str | None  # of plain-number time

    @property
    def top(self) -> float:
        """The risk at the top of the chart."""
        highest = 1.1 * max(self.risks.max(), self.threshold or 0)
        step = 0.05 if highest > 0.05 else 0.01
        return float(min(np.ceil(highest / step) * step, 1.0))

    def height(self, risk: float) -> float:
        """From the top of a chart 100 high."""
        return round(100 * (1 - risk / self.top), 1)

    @property
    def line(self) -> str:
        """An SVG path of steps across a width of 100."""
        edges = np.linspace(0, 100, len(self.risks) + 1)
        steps = (
            f"V{self.height(risk)}H{x:.1f}" for risk, x in zip(self.risks, edges[1:], strict=True)
        )
        return f"M0 {self.height(self.risks[0])}{''.join(steps)}"

    def bars(self, text: str) -> list[tuple[float, float]]:
        """Where a pattern holds, as left edges and widths out of 100."""
        edges = (
            np.flatnonzero(np.diff(self.holds[text], prepend=False, append=False))
            * 100
            / len(self.risks)
        )
        return [(round(left, 1), round(right - left, 1)) for left, right in edges.reshape(-1, 2)]

    @property
    def shown(self) -> list[dict[str, Any]]:
        return self.why["patterns"][:MOST_ROWS]

    @property
    def others(self) -> list[dict[str, Any]]:
        return self.why["patterns"][MOST_ROWS:]

    @property
    def marks(self) -> list[str]:
        return [
            f"{own:%Y-%m-%d %H:%M}"
            if isinstance(own, datetime)
            else f"{number(own)} {self.unit or ''}".strip()
            for own in self.span
        ]
