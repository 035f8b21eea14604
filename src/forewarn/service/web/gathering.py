"""Gathering the requests that several connections send at once, so that they share one write."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from anyio import CapacityLimiter
from anyio.to_thread import run_sync

from forewarn.service.engine import grouping
from forewarn.service.engine.monitor import Monitor

_LONGEST_WAIT = 0.02  # seconds


class Gatherer:
    """Senders that were answered together send their next rows together, but not at one instant.

    So the first to arrive waits for as many as were there last time, but not much longer than a
    write of its own would take. A lone sender never waits.
    """

    def __init__(self, monitor: Monitor, ingesting: CapacityLimiter) -> None:
        self._monitor, self._ingesting, self._thread = monitor, ingesting, CapacityLimiter(1)
        self._waiting: list[grouping.Request] = []
        self._expected, self._expected_until = 1, 0.0
        self._all_here = asyncio.Event()

    async def answer(self, request: grouping.Request) -> dict[str, Any]:
        self._waiting.append(request)
        if len(self._waiting) >= self._expected:
            self._all_here.set()
        async with self._ingesting:
            if not request.answer.done():  # an earlier request may have taken this one along
                await self._answer_waiting()
        return request.answer.result(0)

    async def _answer_waiting(self) -> None:
        if len(self._waiting) < self._expected:
            self._all_here.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._expected_until - time.monotonic()):
                    await self._all_here.wait()
        group, self._waiting, started = self._waiting, [], time.monotonic()
        await run_sync(grouping.answer_all, self._monitor, group, limiter=self._thread)
        self._expected, ended = len(group) + len(self._waiting), time.monotonic()
        self._expected_until = ended + min(1.5 * (ended - started), _LONGEST_WAIT)
