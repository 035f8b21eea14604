from changes.helpers import MIX, naive_p_value, near, raised, weeks_until

from forewarn.changes.detect import blips


def test_a_blip_is_a_test_of_its_weeks_against_the_usual_ones():
    daily = raised(slice(140, 154), 3)
    (blip,), weeks = blips.blips(daily, [], 0.05, live=True), weeks_until(daily, 168)
    p = naive_p_value(weeks, MIX, (0, 19), (20, 22), [0, 19], 1)
    assert (blip.after, blip.detected) == (range(140, 154), 168)
    assert blip.p_value == near(p * 250 * 3)
