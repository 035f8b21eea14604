"""Variables that are worked out from others, such as the shock index.

In: `Events`, and the `[derive]` table that their reading remembers. Out: the same events with
further rows. Start at `rows.derive`, which batch, shards and the monitor all call.
"""

from forewarn.events.derived.definitions import Derivation, derivations_of
from forewarn.events.derived.rows import derive, with_derived_names

__all__ = ["Derivation", "derivations_of", "derive", "with_derived_names"]
