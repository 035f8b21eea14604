"""The thresholds of change detection, by stage. Limits on size stay beside the code they bound.

A value marked "policy" defines what the product reports, and one marked "derived" follows from its
comment. The rest are empirical. Those of the default detector were adjusted together, on simulated
people, shuffled Enron mailboxes, Edinburgh's bike stations and Seattle's bridge counter, to meet
the false-alarm budget: see docs/benchmarks/changes.md, and run it again after any edit. Those of
the explanations were chosen by judgement. No value is known to be the best.

Kernels must import these by name: the compile cache does not notice an edit to `tuning.NAME`.
"""

# What counts as a change: all policy.
LASTING = 4  # weeks. Anything shorter is a blip
BASELINE = 8  # weeks of history before anything can be new
LEAST_ACTIVE_DAYS = 12
LEAST_SILENCE = 14  # observed days
SEVERAL = 3  # entities: the fewest that can show an outage or share a change
SHARED_DAYS, SHARED_PART = 14, 0.2  # a change is shared if this part of entities changed as near

# Faults of the log.
OUTAGE_ENTITIES = 7  # derived: if 7 are expected, none comes with chance exp(-7), 1 in 1,000
TRICKLE, LONGEST_TRICKLE = 0.05, 3  # an outage may let this share of events through, for so long
CLOSURE_WEEKS = 3  # a weekday that fails this often in a row, while others run, is closed
STRAY_SHARE, GAP_BEFORE, GAP_AFTER = 0.01, 84, 365  # of the events; days from the rest of the log
OVERLAP_SHARE = 0.75  # of groups of equal rows that are even. An export may lack some rows
OVERLAP_START, OVERLAP_END = 12.0, 4.0  # log likelihood ratios that start and end an overlap
DATE_ONLY_MOVE = 0.1  # a larger move in the share of date-only events makes hours incomparable

# Facets and weeks. Many sparse columns have heavier tails than an F test assumes, so those facets
# get less of the false-alarm budget.
BUDGETS = {"volume": 1.0, "weekday": 1.0, "time_of_day": 0.2, "mix": 1.0, "order": 0.2}
ATTRIBUTE_BUDGET, GOAL_BUDGET = 0.4, 2.0
PATTERN_PENALTY = 5  # divides a watched model's budget: long stays move a rare pattern for weeks
VOLUME_FLOOR, SHARE_FLOOR = 0.03, 0.01  # the least noise from week to week
UNEVEN_WEEKS = 2.5  # a new regime may have this multiple of the usual variance at no cost
MANY_VALUES, BURSTY_DIMENSIONS = 12, 3.0  # shares of more values count as so few independent ones
LEAST_VARIANCE = 0.08  # of a standardised week, so that a fixed routine has a finite test

# Measured values. "Noise" is the standard deviation of a reading from one day to the next.
VALUE_SHARE = 0.75  # policy: of the false-alarm budget, once any value is watched
VALUE_BUDGETS = {
    "level": 1.0, "together": 0.25, "shares": 0.5,
    "spread": 0.1, "weekday": 0.1, "time_of_day": 0.1,
}  # fmt: skip
FIRST_READINGS = 7  # derived: days that set a variable's scale. No test can pass on fewer weeks
COUNT_OFFSET = 5  # added to a count before its logarithm is taken
ODD_READING = 3.5  # noises from its neighbours
NOISE_MEMORY, WEEKDAY_MEMORY = 56, 16  # readings; readings of that weekday
VALUE_CORRELATION, MOST_VALUE_CORRELATION = 0.15, 0.7  # of a week with the next
VALUE_WANDER = 0.03  # of a week's variance: no level is ever quite still
MOST_DAILY_CORRELATION = 0.9
# Noises. A level must move by the first as measured, or by the second with its season taken out.
LEAST_MOVE, LEAST_MOVE_IN_SEASON = 0.5, 1.0
RAMP_EVIDENCE = 8.0  # the chi-square by which a ramp must beat a step, or several steps a ramp
RAMP_REPEAT = 12 * 7  # policy: days before a ramp that goes on is reported again, live

# Seasons.
LEAST_COHORT = 10  # entities with a variable, for their mean to be its season
LARGEST_SEASON = 4.0  # policy: noises from trough to peak. A cohort that drifts further has changed
MOVE_NOISE, WIDEST_MOVE = 0.7, 2.5  # noises between fortnights: the usual, and no longer a season
SEASON_SHARE_ERROR = 0.4  # by which one entity's share of the cohort's season differs from 1
YEARS_EVIDENCE = (
    1.7  # the z score by which the years must agree. Four weeks that recur can reach 2 at most
)
TWO_YEARS = 100  # weeks of one entity, for its other years to give its season
YEARS_AGREE, YEARS_DIFFER = 0.8, 3.0  # the share of moves that recur; weekly standard deviations

# The correlation of a week with the next. A history is too short to rule a little out.
LEAST_CORRELATION, MOST_CORRELATION = 0.12, 0.4  # more than the most counts as change
ESTIMATE_ERROR, ESTIMATE_SHORTFALL = 0.08, 0.15  # how far its estimate may be too high, or too low
ONLINE_CORRELATION = 0.27  # assumed of a busy log live, as a few months cannot reveal drift
SPARSE_ACTIVITY = 20  # a week: half as much is assumed here, as counting noise is independent

# Searches. A p-value times the effective number of tests a year gives false alarms a year.
OFFLINE_TESTS, ONLINE_TESTS, BLIP_TESTS = 600, 150, 250
PROPOSAL_FACTOR = 100  # offline, steps this much too weak are still proposed
SHORT_COST = 10  # offline, multiplies the evidence needed of a regime under eight weeks
SHORT_HISTORY = 16  # weeks. With fewer, values are searched online even over a whole history
LOOKBACK = 104  # weeks that an online test or a blip's test goes back
OLDEST_START = 16  # weeks back, online
# Online, the budget goes to starts five weeks back. These multiply the evidence needed of a start
# four weeks back, six, more in a log that has gathered under ENOUGH_ACTIVITY since, and any other.
EARLY_COST, LATE_COST, SPARSE_COST, OLD_COST, ENOUGH_ACTIVITY = 10, 3, 300, 1e8, 120
YOUNG_COST = 1000  # likewise, for events with under BASELINE weeks to show how bursty they are
DAILY_WITHIN = 100  # within this factor of an alarm, test again tomorrow
FORTNIGHTLY_ABOVE = 0.02  # with every p-value above this, test again in two weeks
REPEAT_BUDGET = 0.5  # moves to the facet that changed last, which is likeliest to change again
FAINT_EVERY, FAINT_LEVEL = 8, 1e-3  # weeks between searches for a missed step, and their p-value

# Early notice.
NOTICE_BUDGET = 4  # policy: false notices accepted, as a multiple of the false changes
NOTICE_TESTS = 4000  # a year for one variable: each day tries several starts
LARGE = 2.0  # policy: standard deviations of a day, for a change to be worth a notice
NOTICE_READINGS, NOTICE_BASELINE = (3, 14), (10, 112)  # days with readings: the fewest and the most
DAILY_CORRELATION = 0.4  # assumed until a variable's readings tell

# Explanations. A level is the p-value that a test must reach.
COMPARED_DAYS = 26 * 7  # policy: the most observed days on either side of a change
SPLIT_LEVEL, LEAST_SPLIT_EVENTS = 0.002, 10
DIFFERENCE_LEVEL = 0.005  # at the root. Branches share their parent's
INTERACTION_LEVEL = 0.01  # above it, branches changed alike
EXTRA_SENTENCE_LEVEL, EXTRA_SENTENCE_EVENTS = 1e-4, 30  # for the trees to add to a summary
TOGETHER_LEVEL = 0.05  # for a variable to be named among many that moved, or the volume in any
MOTIF_LEVEL, PATTERN_LEVEL = 0.02, 0.01  # shared by all motifs, or all of a model's patterns
SIDE_EFFECT_LEVEL = 0.001  # for a goal, or the share of date-only events, to move with a step
GOAL_FACTOR = 1.5  # by which completions an event must then move too
LONGEST_TRY = 12 * 7  # policy: days

# Novelty.
UNSCORED_DAYS = 10  # policy: an entity's first days with events
DAILY_GROWTH = 2 ** (1 / 60)  # of a day's weight, so that the past halves every 60 active days
ATTRIBUTE_WEIGHT, MIX_WEIGHT, MINOR_WEIGHT = 3.0, 2.0, 0.5  # the last is for weekday and order
LEAST_BITS, NOTABLE_BITS = -3.0, 2.0  # of one facet; of a day that is suspect, and given a reason
SUSPECT_WEIGHT = 0.02  # of such a day in the habits. Above 0, so that a true change is learned
COHORT_PART, COHORT_DAYS = 0.8, 100  # of the stranger; and the cohort's days that give it half that
