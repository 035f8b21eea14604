"""Whether a variable has stopped, going by how much of it was due while the feed ran on.

Time is measured in readings that were due, and so stands still in an outage of the whole feed, and
at the hours and on the days when the variable is not taken. Arrays are (hours,), and their last
hour is the present one, which is not over.
"""

from typing import NamedTuple

import numpy as np

# Hours from a variable's first reading to its gap. More if it never came for several entities at
# once, since it may then be one patient's.
_LEAST_BASELINE, _SPARSE_BASELINE, _SEVERAL = 48, 14 * 24, 3
_LEAST_DUE = 20  # readings. If they were independent, none would come with chance exp(-20)
_TIMES_USUAL = 3  # a gap must also be this many times the largest before it
_TRICKLE = 0.1  # of what is due. Results that are typed in by hand do not show that a feed works
_LATENESS = 3  # hours for which a variable that comes in rounds may be late


class Gap(NamedTuple):
    hours: int  # since it last arrived, with the present one. 0 if it has arrived in that
    due: float  # readings
    is_stop: bool


def latest_gap(arrived: np.ndarray, active: np.ndarray, usual: np.ndarray) -> Gap | None:
    """None if it has never arrived.

    It `arrived` for so many entities, of those that were `active` by having any row. Hours that
    were not `usual` lay in an earlier stop, and must not make the next one seem ordinary.
    """
    if not len(seen := np.flatnonzero(arrived)):
        return None
    arrived, active, usual = (each[seen[0] :] for each in (arrived, active, usual))
    active = np.append(active[:-1], active[-2:].max())  # the present hour will fill up
    present = (arrived > 0) & (arrived >= _TRICKLE * _due(arrived, active, usual))
    if not len(marks := np.flatnonzero(present)):
        return None
    start = marks[-1] + 1
    usual = usual & (np.arange(len(usual)) < start)
    due = _due(arrived, active, usual)

    def largest_gap(amounts: np.ndarray) -> float:
        return np.diff(np.cumsum(amounts * (usual & ~present))[marks]).max(initial=0)

    lateness = int(min(largest_gap(active > 0), _LATENESS))
    missed = due[start : max(len(due) - 1 - lateness, 0)].sum()
    # Readings are not independent where a few patients have them all, as with an arterial line.
    surplus = np.bincount(np.arange(len(due)) // 24, (arrived - due) * usual)
    dispersion = (surplus**2).sum() / max(due[usual].sum(), 1)
    needed = max(_LEAST_DUE * max(dispersion, 1), _TIMES_USUAL * largest_gap(due))
    baseline = _LEAST_BASELINE if arrived.max() >= _SEVERAL else _SPARSE_BASELINE
    is_stop = start >= baseline and arrived[usual].sum() >= _LEAST_DUE and missed >= needed
    return Gap(int(len(due) - start), float(due[start:-1].sum()), bool(is_stop))


def _due(arrived: np.ndarray, active: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The active entities, times its usual share at that hour of the day and of the week."""
    due, hours = active.astype(float), np.arange(len(active))
    # The hour of the week only ever lowers it, as where a laboratory closes at weekends.
    for slot, prior, most in [(hours % 24, 0, np.inf), (hours % 168, 1, 1)]:
        came, expected = (np.bincount(slot, each * usual) + prior for each in (arrived, due))
        due *= np.minimum(came / expected.clip(1e-9), most)[slot]
    return due
