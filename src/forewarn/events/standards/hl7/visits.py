"""ADT messages as changes to a patient's stays and identity (HL7 v2.5.1, chapter 3)."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from forewarn.events.standards.hl7.messages import Code, Unreadable
from forewarn.events.standards.revisions import Moment
from forewarn.events.standards.stays import Stay, ended_by_next


class Step(Enum):
    ADMIT = auto()
    TRANSFER = auto()
    UPDATE = auto()
    DISCHARGE = auto()
    CANCEL_ADMISSION = auto()
    CANCEL_DISCHARGE = auto()


# A cancelled transfer gives the place to which the patient returns, so it is one more transfer.
STEPS = {
    **dict.fromkeys(("A01", "A04", "A06"), Step.ADMIT),
    **dict.fromkeys(("A02", "A12", "A17"), Step.TRANSFER),
    **dict.fromkeys(("A03", "A07"), Step.DISCHARGE),
    "A08": Step.UPDATE, "A11": Step.CANCEL_ADMISSION, "A13": Step.CANCEL_DISCHARGE,
}  # fmt: skip
MERGES = ("A18", "A30", "A34", "A36", "A40", "A47")


class Movement(NamedTuple):
    entity: str
    step: Step
    time: Moment  # at which it happened
    sent: Moment
    admitted: Moment | None = None
    discharged: Moment | None = None
    ward: str | None = None
    bed: str | None = None
    visit: str | None = None  # its number
    is_inpatient: bool = True  # or in the emergency department


class Merge(NamedTuple):
    old: str
    survivor: str


def after(stays: list[Stay], move: Movement) -> list[Stay]:
    """One patient's stays once a message is applied: in order, and none overlapping the next."""
    found, stays = _meant(stays, move), list(stays)
    if found:
        stays.remove(found)
    changed = _changed(found, move) if found else _begun(stays, move)
    return ended_by_next([*stays, changed] if changed else stays)


def resolved(merge: Merge, survivor_of: Callable[[str], str]) -> Merge | None:
    """The ids that it joins today, or None if they are one already."""
    old, survivor = map(survivor_of, merge)
    if survivor == merge.old != merge.survivor:  # an earlier merge is turned round
        return merge
    if old == survivor:
        return None
    if old != merge.old:
        reason = "MRG-1 was merged into another patient before"
        raise Unreadable(reason, Code.UNKNOWN_KEY_IDENTIFIER)
    return Merge(old, survivor)


def _meant(stays: list[Stay], move: Movement) -> Stay | None:
    """By its visit number, or else its start, or else as the stay that was then going on."""
    for stay in reversed(stays):
        if move.visit and stay.visit == move.visit:
            # Some sites keep one number for a series of visits.
            is_next = move.step is Step.ADMIT and move.time.ticks > stay.until
            return None if is_next else stay
    if not move.is_inpatient:
        return None
    start = move.time if move.step is Step.ADMIT else move.admitted
    for stay in stays:
        if start and stay.start == start.ticks:
            return stay
    begun = [stay for stay in stays if stay.start <= move.time.ticks]
    if not begun or move.step is Step.ADMIT:
        return None
    stay = begun[-1]
    if (move.visit and stay.visit) or (start and start.ticks > stay.until):
        return None
    if move.step in (Step.TRANSFER, Step.UPDATE):
        is_earlier = move.discharged and move.discharged.ticks < stay.start
        return None if is_earlier or move.time.ticks > stay.until else stay
    return stay


def _changed(stay: Stay, move: Movement) -> Stay | None:
    if move.step is Step.ADMIT:
        stay = stay._replace(start=min(stay.start, move.time.ticks))
    if stay.told is not None and move.sent.ticks < stay.told:  # overtaken by a later message
        return stay
    if move.step is Step.CANCEL_ADMISSION:
        return None
    end = stay.end
    if move.step is Step.DISCHARGE:
        end = move.time.ticks
    elif move.step is Step.CANCEL_DISCHARGE:
        end = None
    elif move.step is Step.UPDATE and move.discharged and end is not None:
        end = move.discharged.ticks
    if end is not None and end < stay.start:
        raise Unreadable("a discharge before its admission", Code.DATA_TYPE_ERROR)
    place = (move.ward, move.bed) if move.ward else (stay.ward, move.bed or stay.bed)
    told = stay.told if move.step is Step.UPDATE else move.sent.ticks
    return Stay(stay.start, end, *place, move.visit or stay.visit, told)


def _begun(stays: list[Stay], move: Movement) -> Stay | None:
    """A feed may start during a stay, which then begins with any later message."""
    if not move.is_inpatient or move.step is Step.CANCEL_ADMISSION:
        return None
    if move.step is Step.UPDATE and (move.discharged or not move.admitted):
        return None
    start = (move.time if move.step is Step.ADMIT else move.admitted or move.time).ticks
    if move.step in (Step.UPDATE, Step.DISCHARGE) and any(
        stay.start <= start < stay.until for stay in stays
    ):
        return None  # it must not end a stay that another visit number has
    return _changed(Stay(start), move)
