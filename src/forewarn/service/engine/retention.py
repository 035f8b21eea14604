"""Removing the data of those who were discharged long ago."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forewarn.service.engine.monitor import Monitor


class Retention:
    def __init__(self, monitor: "Monitor") -> None:
        self.monitor = monitor

    def tick(self, now: int) -> None:
        pass
