"""One entity's risk over time, as coordinates for its timeline."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Course:
    risks: np.ndarray  # [step], evenly spaced up to the moment explained
    cells: np.ndarray  # [row of the chart, step]: the place of the cell that applied
    start: Any  # the first step, in the data's type of time
    threshold: float | None

    @property
    def top(self) -> float:
        """The risk at the top of the picture."""
        highest = 1.1 * max(self.risks.max(), self.threshold or 0)
        step = 0.05 if highest > 0.05 else 0.01
        return float(min(np.ceil(highest / step) * step, 1.0))

    def height(self, risk: float) -> float:
        """From the top of a picture 100 high."""
        return round(100 * (1 - risk / self.top), 1)

    @property
    def line(self) -> str:
        """An SVG path of steps across a width of 100."""
        heights = (100 * (1 - self.risks / self.top)).round(1)
        steps = (
            f"H{100 * step / len(heights):.1f}V{heights[step]}"
            for step in np.flatnonzero(np.diff(heights)) + 1
        )
        return f"M0 {heights[0]}{''.join(steps)}H100"
