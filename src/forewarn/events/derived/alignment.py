"""Which reading of each part stands at each time, as far as was known at each moment."""

import numpy as np

from forewarn.base.clock import FOREVER
from forewarn.base.kernel import kernel


@kernel
def aligned(
    entity: np.ndarray, time: np.ndarray, known: np.ndarray, part: np.ndarray, parts: int
) -> np.ndarray:
    """Takes (rows,) arrays in order of entity, time and `known`. A fixed fact's time is -FOREVER.

    Each time that has a row gives one version when it is first known, and another whenever a late
    row or a correction changes which readings are the latest. The result is (versions, 2 + parts):
    the first row at that time, when the version became known, and each part's row or -1.
    """
    # For each part, a chain from its latest row back through those that were known sooner.
    latest, sooner = np.full(parts, -1), np.full(len(time), -1)
    seen, versions, count = np.empty(parts, np.int64), np.empty((len(time), 2 + parts), np.int64), 0
    first = 0
    for row in range(len(time)):
        if entity[row] != entity[first]:
            latest[:] = -1
        if entity[row] != entity[first] or time[row] != time[first]:
            first = row
        earlier = latest[part[row]]
        while earlier >= 0 and known[earlier] >= known[row]:
            earlier = sooner[earlier]
        sooner[row], latest[part[row]] = earlier, row
        if row + 1 < len(time) and entity[row + 1] == entity[row] and time[row + 1] == time[row]:
            continue
        seen[:] = latest
        moment = FOREVER
        while moment > known[first]:  # from the last version back to the first
            until, moment = moment, known[first]
            for each in range(parts):
                while seen[each] >= 0 and known[seen[each]] >= until:
                    seen[each] = sooner[seen[each]]
                if seen[each] >= 0:
                    moment = max(moment, known[seen[each]])
            if count == len(versions):
                versions = np.concatenate((versions, versions))
            versions[count, 0], versions[count, 1] = first, moment
            for each in range(parts):
                versions[count, 2 + each] = seen[each]
            count += 1
    return versions[:count]
