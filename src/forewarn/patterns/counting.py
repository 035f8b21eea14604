"""Counting the instances that have each key, a block of keys at a time.

Counts grow in nibbles, then in bytes, and only then in full, as narrow ones add many at once.
"""

import numpy as np

from forewarn.base.kernel import lean
from forewarn.patterns.matches import Matches
from forewarn.patterns.sets import (
    BLOCK,
    StateSet,
    both,
    either,
    every_word,
    load,
    plus,
    shifted,
    store,
    without,
)

_NIBBLE, _BYTE = 15, 255  # the most that each can count
_FIRST_BITS, _LOW_NIBBLES = 0x1111_1111_1111_1111, 0x0F0F_0F0F_0F0F_0F0F


@lean
def count_keys(
    matches: Matches,
    planes: np.ndarray,
    low: int,
    high: int,
    byte_counts: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Add to each key's count the instances that have it in these rows. Returns the instances.

    `counts` is (keys,), and `planes` lists the blocks of keys to count. The (BLOCK,) `byte_counts`
    is scratch, all zero before and after.
    """
    instances = 0
    for plane in planes:
        seen, previous, instances = every_word(0), -1, 0
        for begin in range(low, high, _NIBBLE):
            stop = min(begin + _NIBBLE, high)
            first = second = third = fourth = every_word(0)
            for row in range(begin, stop):
                instance = matches.instance[np.uint64(row)]
                keys = load(matches.keys, plane * len(matches.head) + row)
                seen = both(seen, every_word(-(instance == previous)))
                new, seen = without(keys, seen), either(seen, keys)
                first, second = _with_bit(first, new, 0), _with_bit(second, new, 1)
                third, fourth = _with_bit(third, new, 2), _with_bit(fourth, new, 3)
                previous, instances = instance, instances + (instance != previous)
            for bit, nibbles in enumerate((first, second, third, fourth)):
                for half in range(2):
                    widened = both(shifted(nibbles, every_word(4 * half)), every_word(_LOW_NIBBLES))
                    store(
                        byte_counts,
                        bit + 4 * half,
                        plus(load(byte_counts, bit + 4 * half), widened),
                    )
            if stop == high or (stop - low) % _BYTE == 0:
                for key in range(BLOCK):
                    counts[np.uint64(BLOCK * plane + key)] += byte_counts[key]
                    byte_counts[key] = 0
    return instances


@lean
def _with_bit(nibbles: StateSet, states: StateSet, bit: int) -> StateSet:
    """Each nibble counts one of its four bits."""
    return plus(nibbles, both(shifted(states, every_word(bit)), every_word(_FIRST_BITS)))
