"""Rows that overlapping exports have copied, told apart from events that truly repeat.

Equal rows can be true: one mail to two people, or two visits under one date. But true repeats
come in any number, while two exports make every number even, and three a multiple of three. A
two-state hidden Markov model over each entity's days finds the stretches where that is so.
"""

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import lean, lean_kernel
from forewarn.changes.log.history import DAY, HOUR
from forewarn.changes.tuning import OVERLAP_END, OVERLAP_SHARE, OVERLAP_START

_EXPORTS = (2, 3, 2)  # one search for each. Four exports are two, twice
# The precisions of a time, and for each the share of true groups of equal rows that is assumed to
# be even, until the entity's earlier rows tell. Chance alone never gives more than a half.
_MINUTE = HOUR // 60
_PRECISIONS, _PRIOR_SHARES = (DAY, HOUR, _MINUTE, 1), (0.5, 0.5, 0.2, 0.01)
_PRIOR_GROUPS, _LEAST_SHARE = 10, 0.01
_CLOSE = 100  # rows. Three repeats that lie further apart cannot pay for the start of an overlap

# What is known of each row. A group is a set of equal rows, and its first row stands for it.
_FIRST, _RANK, _KEPT, _PRECISION, _PREVIOUS = range(5)
# What a search has learned: its log odds, and by precision the groups and the multiples among them.
ODDS, _GROUPS, _MULTIPLES, _LEARNED = 0, 1, 5, 9


def no_evidence() -> np.ndarray:
    """(searches, 9) for an entity's first day. All but the column `ODDS` add up over days."""
    evidence = np.zeros((len(_EXPORTS), _LEARNED))
    evidence[:, ODDS] = -OVERLAP_START
    return evidence


def original_rows(
    wall: np.ndarray, happened: np.ndarray, content: np.ndarray, live: bool,
    evidence: np.ndarray | None = None, since: int = -FOREVER,
) -> np.ndarray | None:  # fmt: skip
    """Mark one entity's rows that are not copies, or give None if none is.

    wall: (rows,) ascending ticks at which the rows count.
    happened: (rows,) their ticks as written, which differ from `wall` if a row came late.
    content: (rows,) int64, equal where the kind and all other cells are.
    live: no later day is looked at. A search can then go on from the day `since`, with the
        `evidence` of earlier days, which it updates, and with the rows of the day before. It then
        gives None only if too few rows repeat for any evidence to make copies of them.
    """
    resumed = evidence is not None
    if not resumed and np.count_nonzero(wall[1:] == wall[:-1]) < 3:
        return None
    order = np.arange(len(wall)) if happened is wall else happened.argsort(kind="stable")
    rows, latest = np.empty((5, len(wall)), np.int32), np.zeros(2 << len(wall).bit_length(), "i4")
    close = _group(order, wall, happened, content, latest, rows)
    if not (close or resumed):
        return None
    evidence, removed = no_evidence() if evidence is None else evidence, 0
    odds, tally = np.empty(len(wall)), np.zeros(6 * len(_PRECISIONS), np.int64)
    for search, exports in enumerate(_EXPORTS):
        # Fewer than three multiples start no overlap, and the last search may repeat the first.
        if resumed or (np.count_nonzero(rows[_KEPT] >= exports) >= 3 and (search < 2 or removed)):
            removed += _search(wall, rows, exports, live, since, evidence[search], odds, tally)
    if not (close and (removed or resumed)):
        return None
    return rows[_RANK] < rows[_KEPT, rows[_FIRST]]


@lean_kernel
def _group(
    order: np.ndarray, wall: np.ndarray, happened: np.ndarray, content: np.ndarray,
    latest: np.ndarray, rows: np.ndarray,
) -> bool:  # fmt: skip
    """Fill in the (5, rows) `rows`, and say whether any three repeats lie close together.

    order: (rows,) by `happened`. latest: zeros, for a hash table of each content's latest group.
    A group's `_KEPT` is its size, and its `_PREVIOUS` the group with the same content exactly one
    unit of its precision earlier, or -1.
    """
    mask, close, repeat, repeat_before = len(latest) - 1, False, -_CLOSE, -_CLOSE
    for at in range(len(order)):
        row = np.uint64(order[at])  # unsigned indices spare Numba its check for negative ones
        slot, time = content[row] & mask, happened[row]
        while latest[np.uint64(slot)] and content[latest[np.uint64(slot)] - 1] != content[row]:
            slot = (slot + 1) & mask
        last = latest[np.uint64(slot)] - 1
        since_last = time - happened[np.uint64(last)] if last >= 0 else -1
        if since_last == 0 and wall[last] == wall[row]:
            rows[_FIRST, row], rows[_RANK, row], rows[_KEPT, row] = last, rows[_KEPT, last], 0
            rows[_KEPT, last] += 1
            close |= at - repeat_before < _CLOSE
            repeat, repeat_before = at, repeat
            continue
        precision = 3 if time % _MINUTE else 2 if time % HOUR else 1 if time % DAY else 0
        rows[_FIRST, row], rows[_RANK, row], rows[_KEPT, row] = row, 0, 1
        rows[_PRECISION, row] = precision
        rows[_PREVIOUS, row] = last if since_last == _PRECISIONS[precision] else -1
        latest[np.uint64(slot)] = order[at] + 1
    return close


@lean_kernel
def _search(
    wall: np.ndarray, rows: np.ndarray, exports: int, live: bool, since: int, learned: np.ndarray,
    odds: np.ndarray, tally: np.ndarray,
) -> int:  # fmt: skip
    """Viterbi's algorithm over days, which lowers `_KEPT` in overlaps and counts the rows lost.

    `live` omits the backward pass. `learned` is one row of the evidence. To work in, `odds` is
    (rows,), for the log odds at the end of each row's day, and `tally` is as in `_weigh`.
    """
    kept, first, any_overlap = rows[_KEPT], 0, False
    while first < len(wall):
        day, stop = wall[first] // DAY, first
        while stop < len(wall) and wall[np.uint64(stop)] < (day + 1) * DAY:
            row = np.uint64(stop)
            size, precision, previous = kept[row], rows[_PRECISION, row], rows[_PREVIOUS, row]
            stop += 1
            if size > 0 and day >= since:
                # The same count day after day is a schedule, such as two doses under each date.
                scheduled = previous >= 0 and precision < 2 and kept[previous] == size
                sort = 2 if scheduled else 1 if previous >= 0 else 0
                tally[np.uint64(6 * precision + 2 * sort + (size > 1 and size % exports == 0))] += 1
        if day >= since:
            _weigh(tally, 1 / exports, live, learned)
        for at in range(first, stop):
            odds[np.uint64(at)] = learned[ODDS]
        first, any_overlap = stop, any_overlap or learned[ODDS] > 0
    removed, overlap = 0, False
    for at in range(len(wall) - 1 if any_overlap else -1, -1, -1):
        if live or at == len(wall) - 1 or not -OVERLAP_START < odds[at] < OVERLAP_END:
            overlap = odds[at] > 0
        if overlap and kept[at] > 1:
            fewer = (kept[at] + exports - 1) // exports
            kept[at], removed = fewer, removed + kept[at] - fewer
    return removed


@lean
def _weigh(tally: np.ndarray, by_chance: float, live: bool, learned: np.ndarray) -> None:
    """Add a day's groups to what is `learned`, and clear their `tally`.

    For each precision it counts groups that stand alone, groups that chance may well repeat as
    the unit before holds the same content, and scheduled groups, which are evidence of nothing.
    Each has two counts: the second is of sizes that are a multiple of the exports.
    """
    # Live, repeats that were always there stay: dropping them from now on would be a change.
    most = OVERLAP_SHARE if live and learned[ODDS] <= 0 else by_chance
    odds = min(max(learned[ODDS], -OVERLAP_START), OVERLAP_END)
    for precision in range(len(_PRECISIONS)):
        share = learned[_MULTIPLES + precision] + _PRIOR_GROUPS * _PRIOR_SHARES[precision]
        share /= learned[_GROUPS + precision] + _PRIOR_GROUPS
        for sort in range(3):
            at = 6 * precision + 2 * sort
            others, multiples, tally[at], tally[at + 1] = tally[at], tally[at + 1], 0, 0
            if others + multiples:
                usual = min(max(share, by_chance if sort else _LEAST_SHARE), most)
                if others and sort < 2:
                    odds += others * np.log((1 - OVERLAP_SHARE) / (1 - usual))
                if multiples and sort < 2:
                    odds += multiples * np.log(OVERLAP_SHARE / usual)
                learned[_GROUPS + precision] += others + multiples
                learned[_MULTIPLES + precision] += multiples
    learned[ODDS] = odds
