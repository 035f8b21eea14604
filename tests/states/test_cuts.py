import numpy as np

from forewarn.states.cuts import cuts_at, valley_cuts


def test_cuts_are_round_split_the_values_and_find_valleys():
    rng = np.random.default_rng(0)
    assert cuts_at(np.repeat([3.0, 4, 15], [30, 5, 65])).tolist() == [4, 10]
    pulses = np.sort(rng.normal(80, 15, 5000))
    cuts = cuts_at(pulses)
    assert len(cuts) > 12 and (cuts % 0.5 == 0).all()
    assert not len(valley_cuts(pulses))
    (valley,) = valley_cuts(np.sort(np.append(pulses, rng.normal(250, 15, 230))))
    assert pulses[-1] < valley < 210
