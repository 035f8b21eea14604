import json
from pathlib import Path

import pytest
from histories import table

import forewarn
from forewarn.events import read_events
from forewarn.risk.labels.grammar import for_events, parse_rule, rule_words
from forewarn.risk.summary import headline

NUMERIC = ["creatinine [mg/dL]", "K", "urine", "weight", "INR(PT) (51237)", "input and output"]
EVENTS = read_events(
    table(
        *(("a", 0, name, 2) for name in NUMERIC), ("a", 0, "heparin", None),
        ("a", 0, "rhythm", "AF"), ("a", 0, "not eating", None),
    ),
    time_unit="hours",
)  # fmt: skip


def read(written):
    return rule_words(parse_rule(written, EVENTS, "`outcomes=`"), EVENTS.clock)


@pytest.mark.parametrize(
    "written, meant",
    [
        ("k≥6", "K >= 6"),
        ("Creatinine RISES by 50 % in 7 days", "creatinine [mg/dL] rises 50% within 7 d"),
        ("K > 6 or K < 3 and heparin", "K > 6 or (K < 3 and heparin)"),
        ("(K > 6 or K < 3) and not heparin", "(K > 6 or K < 3) and not heparin"),
        ("(K>6 or K<3) for 2 or rhythm is AF", "(K > 6 or K < 3) for 2 h or rhythm = AF"),
        ("urine per weight per hour < .5 for 6h", "urine per weight per h < 0.5 for 6 h"),
        ("K < 1 after heparin within 2w", "K < 1 after heparin within 14 d"),
        ("after heparin", "after heparin"),
        ("(INR(PT) (51237) > 2)", "INR(PT) (51237) > 2"),
        ("input and output < -1 and not eating", "input and output < -1 and not eating"),
        ("\"K\" = 4 or rhythm is not 'AF or so'", "K = 4 or rhythm != AF or so"),
    ],
)  # fmt: skip
def test_a_rule_is_read_as_meant(written, meant):
    assert read(written) == meant


@pytest.mark.parametrize(
    "written, message",
    [
        ("K or creatinin > 2", r"no variable 'creatinin'. The nearest is 'creatinine \[mg/dL\]'"),
        ("K > 6 after heprin within 2d", "no variable 'heprin'. The nearest is 'heparin'"),
        ("K rizes 1 within 2d", "at 'rizes', after 'K'. Expected a test"),
        ("K > six", "at 'six', after 'K >'. Expected a number"),
        ("K > 6,5", "at '6,5'"),
        ("K > 6 mmol/L", "at 'mmol/L'"),
        ("K rises 1", "at its end, after 'K rises 1'. Expected 'within'"),
        ("K rises 0 within 2d", "at '0'.* above zero"),
        ("K > 6 for 0h", "at '0h'"),
        ("K > 6 for 2 fortnights", "'fortnights' is not a unit"),
        ("K > 6 or", "at its end.* Expected a variable"),
        ("K > 6 or or K < 3", "at 'or'"),
        ("(K > 6", "a closing bracket"),
        ("urine per hour rises 2 within 1d", "at 'rises'.* a level"),
        ("heparin > 1", "'heparin' has no numbers"),
        ("(" * 500 + "K", "at most 20 deep"),
        ("K or " * 5000, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_a_rule_is_refused_at_the_word_that_failed(written, message):
    with pytest.raises(forewarn.ForewarnError, match=message):
        read(written)


def test_a_stored_rule_takes_the_spelling_of_new_events():
    rule = parse_rule("K > 6 after heparin", EVENTS, "")
    other = read_events(table(("a", 0, "k [mmol/L]", 2), ("a", 0, "Heparin", None)))
    assert rule_words(for_events(rule, other, ""), other.clock) == "k [mmol/L] > 6 after Heparin"
    with pytest.raises(forewarn.OptionError, match="no variable 'heparin'"):
        for_events(rule, read_events(table(("a", 0, "K", 2))), "")


def test_a_rule_of_the_first_format_still_opens(tmp_path):
    stored = json.loads((Path(__file__).parents[1] / "format-1.json").read_text())
    rule = {"variable": "platelets", "test": "falls", "amount": 50, "percent": True, "within": 240}
    stored["task"]["rule"] = rule
    (tmp_path / "old.json").write_text(json.dumps(stored))
    assert "'platelets falls 50% within 10 d'" in headline(
        forewarn.load(tmp_path / "old.json").file
    )
