"""Events as shards of whole entities, so that no one process need hold them all.

In: any source. Out: a `Sharded`, which maps work over its shards. Large Parquet and CSV stay on
disk, and any other source is read whole. Start at `opening.open_events`, then `first_pass.py`.
"""

from forewarn.events.shards.opening import open_events
from forewarn.events.shards.sharded import Sharded

__all__ = ["Sharded", "open_events"]
