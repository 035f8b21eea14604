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


def test_a_cut_is_the_roundest_number_near_its_quantile():
    units = [step * 10.0**power for power in range(4, -5, -1) for step in (1, 0.5)]
    for seed in range(20):
        ordered = np.sort(np.random.default_rng(seed).normal(seed - 5, 3**seed % 50, 100))
        below, above = ordered[46], ordered[53]  # three ranks either side of the median
        for unit in units:
            multiples = np.arange(below // unit + 1, above // unit + 1) * unit
            if len(multiples):
                break
        nearest = multiples[np.abs(multiples - ordered[50]).argmin()]
        assert np.allclose(cuts_at(ordered, np.array([0.5]), slack=0.07), [nearest])
