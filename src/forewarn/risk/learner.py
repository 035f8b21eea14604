"""What every way of learning a model takes and gives."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from forewarn.risk.labels.cohort import Cohort
from forewarn.risk.scorecard import Scorecard


@dataclass(frozen=True)
class Learned:
    scorecard: Scorecard
    # Instances, and their risks by a model like this one that saw none of their entities.
    held_out: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    held_out_risks: np.ndarray = field(default_factory=lambda: np.empty(0))
    fields: dict[str, Any] = field(default_factory=dict)  # further ones for the model's file


class Learner(Protocol):
    def learn(self, cohort: Cohort) -> Learned: ...
