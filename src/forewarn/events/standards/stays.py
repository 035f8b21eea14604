"""A patient's stays, of which none may overlap the next."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from forewarn.base.clock import FOREVER


class Stay(NamedTuple):
    """Times are in ticks."""

    start: int
    end: int | None = None
    ward: str | None = None
    bed: str | None = None
    visit: str | None = None  # its number, or its Encounter
    told: int | None = None  # when its latest message was sent

    @property
    def until(self) -> int:
        return FOREVER if self.end is None else self.end


def ended_by_next(stays: Iterable[Stay]) -> list[Stay]:
    """In order. A stay whose discharge was never sent ends at the next admission."""
    ordered = sorted({stay.start: stay for stay in stays}.values(), key=lambda stay: stay.start)
    return [a._replace(end=min(a.until, b.start)) for a, b in pairwise(ordered)] + ordered[-1:]


def unnested(stays: Iterable[Stay]) -> list[Stay]:
    """Likewise, but a visit within a stay, such as for a scan, does not end it or move its bed."""
    lasting: list[Stay] = []
    for stay in sorted(stays, key=lambda stay: stay.start):
        if lasting and lasting[-1].until > stay.until:
            stay = lasting[-1]._replace(start=stay.start, visit=stay.visit)
        elif lasting and lasting[-1].until > stay.start and not stay.ward:
            stay = stay._replace(ward=lasting[-1].ward, bed=lasting[-1].bed)
        lasting.append(stay)
    return ended_by_next(lasting)


def joined(stays: Iterable[Stay]) -> list[Stay]:
    """The stays of two ids for one patient. Those that overlap are one, in the latest place."""
    kept: list[Stay] = []
    for stay in sorted(stays, key=lambda stay: stay.start):
        if kept and (stay.start < kept[-1].until or stay.start == kept[-1].start):
            earlier = kept.pop()
            latest = max(earlier, stay, key=lambda each: (each.until, each.told or -FOREVER))
            stay = latest._replace(start=earlier.start)
        kept.append(stay)
    return kept
