import numpy as np

from forewarn.changes.explain import markov
from forewarn.changes.log.event_log import read_log
from forewarn.events import read_events
from forewarn.events.shards import Sharded
from forewarn.simulate.people import START


def test_divergence_peaks_where_the_order_changed(people):
    history = next(
        read_log(Sharded.whole(read_events(people[0].filter(entity="order")))).histories()
    )
    distances = markov.divergence_over_time(history)
    peak = max(distances, key=distances.get)
    assert abs(peak - (people[1]["order"] - START).days) < markov.window_days(history)
    assert distances[peak] > 5 * np.median(list(distances.values()))
