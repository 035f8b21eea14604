"""Variables that a model reads, and that stop or shift."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forewarn.service.engine.monitor import Monitor


class InputWatch:
    def __init__(self, monitor: "Monitor") -> None:
        self.monitor = monitor

    def tick(self, now: int) -> None:
        pass
