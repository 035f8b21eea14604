"""One entity's risk over time, as coordinates for its timeline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from forewarn.risk.summary import share


@dataclass(frozen=True)
class Course:
    risks: np.ndarray  # [step], evenly spaced up to the moment explained
    cells: np.ndarray  # [row of the chart, step]: the place of the cell that applied
    start: Any  # the first step, in the data's type of time
    threshold: float | None
    in_points: bool = False  # whether `risks` and `threshold` are totals of a written chart

    @property
    def caption(self) -> str:
        if self.in_points:
            return f"Total over time, from {self.bottom:g} to {self.top:g}"
        return f"Risk over time, from 0 to {share(self.top)}"

    @property
    def bottom(self) -> float:
        return min(self.risks.min(), self.threshold or 0, 0)

    @property
    def top(self) -> float:
        """The risk at the top of the picture."""
        highest = 1.1 * max(self.risks.max(), self.threshold or 0)
        if self.in_points:
            return max(float(np.ceil(highest)), 1)
        step = 0.05 if highest > 0.05 else 0.01
        return float(min(np.ceil(highest / step) * step, 1.0))

    def height(self, risk: float) -> float:
        """From the top of a picture 100 high."""
        return round(100 * (self.top - risk) / (self.top - self.bottom), 1)

    @property
    def line(self) -> str:
        """An SVG path of steps across a width of 100."""
        heights = (100 * (self.top - self.risks) / (self.top - self.bottom)).round(1)
        steps = (
            f"H{100 * step / len(heights):.1f}V{heights[step]}"
            for step in np.flatnonzero(np.diff(heights)) + 1
        )
        return f"M0 {heights[0]}{''.join(steps)}H100"
