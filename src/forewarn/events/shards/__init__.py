"""Events as shards of whole entities, so that no one process need hold them all."""

from forewarn.events.shards.opening import open_events
from forewarn.events.shards.sharded import Sharded

__all__ = ["Sharded", "open_events"]
