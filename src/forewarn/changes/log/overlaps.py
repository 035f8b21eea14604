"""Rows that overlapping exports have copied, told apart from events that truly repeat.

Equal rows can be true: one mail to two people, or two visits under one date. But true repeats
come in any number, while two exports make every number even, and three a multiple of three. A
two-state hidden Markov model over each entity's days finds the stretches where that is so.
"""

import numpy as np

from forewarn.base.kernel import kernel
from forewarn.changes.log.history import DAY, HOUR
from forewarn.changes.tuning import OVERLAP_END, OVERLAP_SHARE, OVERLAP_START

# The precisions of a time, and for each the share of true groups of equal rows that is assumed to
# be even, until the entity's earlier rows tell. Chance alone never gives more than a half.
_PRECISIONS = np.array([DAY, HOUR, HOUR // 60, 1])
_PRIOR_SHARES = np.array([0.5, 0.5, 0.2, 0.01])
_PRIOR_GROUPS, _LEAST_SHARE = 10, 0.01


def original_rows(
    wall: np.ndarray, happened: np.ndarray, content: np.ndarray, live: bool
) -> np.ndarray | slice:
    """Index the rows of one entity that are not copies. If `live`, no later day is looked at.

    wall: (rows,) ascending ticks at which the rows count.
    happened: (rows,) their ticks as written, which differ from `wall` if a row came late.
    content: (rows,) equal where the kind and all other cells are.
    """
    ties = np.flatnonzero(wall[1:] == wall[:-1])
    if not _any_close(ties):
        return slice(None)
    order, is_tied = np.arange(len(wall)), np.zeros(len(wall), bool)
    is_tied[ties] = is_tied[ties + 1] = True
    tied = np.flatnonzero(is_tied)  # the others are in order already
    order[tied] = tied[np.lexsort((content[tied], happened[tied], wall[tied]))]
    first, second = order[ties], order[ties + 1]
    repeats = 1 + ties[(happened[first] == happened[second]) & (content[first] == content[second])]
    if not _any_close(repeats):
        return slice(None)
    starts = np.delete(np.arange(len(order)), repeats)
    sizes = kept = np.diff(starts, append=len(order))
    wall, happened, content = (keys[order[starts]] for keys in (wall, happened, content))

    precision = (happened[:, None] % _PRECISIONS == 0).argmax(1)
    previous = _in_previous_slot(happened, content, _PRECISIONS[precision])
    for turn, exports in enumerate((2, 3, 2)):  # four exports are two, twice
        if turn == 2 and (kept == sizes).all():
            return slice(None)
        # The same count day after day is a schedule, such as two doses under each date.
        scheduled = (previous >= 0) & (kept[previous] == kept) & (_PRECISIONS[precision] >= HOUR)
        overlap = _in_overlap(
            wall // DAY, precision, kept % exports == 0, previous >= 0, scheduled, exports, live
        )
        kept = np.where(overlap, -(-kept // exports), kept)
    rank = np.arange(len(order)) - np.repeat(starts, sizes)
    return np.sort(order[rank < np.repeat(kept, sizes)])


def _any_close(rows: np.ndarray) -> bool:
    """Whether some of these lie near enough together to pay for the start of an overlap."""
    return bool((rows[2:] - rows[:-2] < 100).any())


def _in_previous_slot(times: np.ndarray, content: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """For each group, the one with the same content exactly one slot of time earlier, or -1."""
    order, previous = np.lexsort((times, content)), np.full(len(times), -1)
    earlier, later = order[:-1], order[1:]
    follows = (content[earlier] == content[later]) & (times[later] - times[earlier] == slots[later])
    previous[later[follows]] = earlier[follows]
    return previous


@kernel
def _in_overlap(
    day: np.ndarray, precision: np.ndarray, divisible: np.ndarray, crowded: np.ndarray,
    scheduled: np.ndarray, exports: int, live: bool,
) -> np.ndarray:  # fmt: skip
    """Viterbi's algorithm over days; `live` omits its backward pass. All arrays are (groups,).

    divisible: the group's size is a multiple of `exports`.
    crowded: the slot before holds the same content, so chance may well repeat it.
    scheduled: the group is evidence of nothing.
    """
    groups, multiples = np.zeros(len(_PRECISIONS)), np.zeros(len(_PRECISIONS))
    log_odds = np.zeros(len(day))  # the log odds of an overlap at the end of the group's day
    odds, first, by_chance = -OVERLAP_START, 0, 1 / exports
    for stop in range(1, len(day) + 1):
        if stop < len(day) and day[stop] == day[first]:
            continue
        # Live, repeats that were always there stay: dropping them from now on would be a change.
        most = OVERLAP_SHARE if live and odds <= 0 else by_chance
        odds = min(max(odds, -OVERLAP_START), OVERLAP_END)
        for group in range(first, stop):
            if not scheduled[group]:
                level = precision[group]
                usual = multiples[level] + _PRIOR_GROUPS * _PRIOR_SHARES[level]
                usual /= groups[level] + _PRIOR_GROUPS
                usual = min(max(usual, by_chance if crowded[group] else _LEAST_SHARE), most)
                if divisible[group]:
                    odds += np.log(OVERLAP_SHARE / usual)
                else:
                    odds += np.log((1 - OVERLAP_SHARE) / (1 - usual))
        for group in range(first, stop):
            log_odds[group] = odds
            groups[precision[group]] += 1
            multiples[precision[group]] += divisible[group]
        first = stop
    overlap = log_odds > 0
    if not live:
        for group in range(len(day) - 2, -1, -1):
            undecided = -OVERLAP_START < log_odds[group] < OVERLAP_END
            overlap[group] = overlap[group + 1] if undecided else overlap[group]
    return overlap
