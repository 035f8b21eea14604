import json

import pytest

from forewarn import ForewarnError
from forewarn.base.clock import TICKS
from forewarn.events import read_events, read_times

RECIPE = """
time_unit = "hours"

[[events]]
file = "labs.csv"
entity = "mrn"
time = "drawn"
lookup = { file = "items.csv", on = "item", key = "id" }
variable = "{label}, {fluid}"
value = ["number", "written"]
missing = "___"
drop = { state = "void" }
aliases = { "Urea, Blood" = "Urea", "mmol/l" = "mmol/L" }
attributes = "state"

[[events]]
file = "people.csv"
entity = "mrn"
fixed = ["sex"]

[labels]
file = "people.csv"
entity = "mrn"
time = { constant = 48 }
label = "died"
"""


@pytest.fixture
def recipe(saved):
    saved(
        "id,label,fluid\n1,pH,Blood\n2,pH,Urine\n3,Urea,Blood\n4,K,Blood\n5,K,Blood\n", "items.csv"
    )
    saved(
        "mrn,drawn,item,number,written,state,unit\n7,1,1,7.4,___,\n7,2,2,,acid,\n7,3,3,9,9,late,mmol/l\n"
        "7,4,4,4.1,,\n7,5,99,1,,\n7,never,1,0,,void\n7,6,1,,___,\n",
        "labs.csv",
    )
    saved("mrn;sex;died\n7;f;yes\n", "people.csv")
    return saved(RECIPE, "recipe.toml")


def test_several_sources(recipe):
    events = read_events(recipe)
    assert events.to_frame().drop("entity").rows() == [
        (1, "pH, Blood", 7.4, None, None),
        (2, "pH, Urine", None, "acid", None),
        (3, "Urea [mmol/L]", 9, None, "late"),
        (4, "K, Blood (4)", 4.1, None, None),  # the dictionary has another of that name
        (5, "item 99", 1, None, None),
        (None, "sex", None, "f", None),
    ]
    assert (events.clock.unit, sum(events.skipped.values())) == ("hours", 2)
    assert read_times(recipe, events, "labels").rows() == [("7", 48 * TICKS, "1")]


def test_a_model_remembers_the_recipe(recipe):
    events = read_events(recipe.parent, recipe=str(recipe))
    stored = json.loads(json.dumps(events.reading))
    recipe.unlink()
    assert read_events(recipe.parent, **stored).rows.equals(events.rows)
    assert read_events(events.to_frame(), **stored).rows.equals(events.rows)
    assert read_times(recipe.parent, events, "labels").height == 1


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('time = "drawn"', 'tme = "drawn"', "events 1 tme: no such key"),
        ('time = "drawn"', "", "no column 'time'.*time = \"...\""),
        ('time = "drawn"', "time = drawn", "not valid TOML.*line 7"),
        ("{fluid}", "{liquid}", "labs.csv has no column 'liquid'"),
        ('key = "id"', 'key = "label"', "items.csv, line 3: 'pH'.*twice"),
        ('"people.csv"', '"staff.csv"', "no file .*staff.csv"),
        ('state = "void"', 'state = "late"', "labs.csv, line 7: 'never'"),
    ],
)
def test_a_faulty_recipe(recipe, right, wrong, message):
    recipe.write_text(RECIPE.replace(right, wrong))
    with pytest.raises(ForewarnError, match=message):
        read_events(recipe)


def test_a_long_table_may_name_its_fixed_facts(saved):
    saved("entity,time,what,value\na,0,age,70\na,0,pulse,80\n", "rows.csv")
    recipe = saved('[[events]]\nfile = "rows.csv"\nvariable = "what"\nfixed = "age"\n', "long.toml")
    assert read_events(recipe).rows.select("variable", "time").rows() == [
        ("age", None),
        ("pulse", 0),
    ]


CODES = "entity,time,variable,value,unit\n" + "".join(
    f"a,1,{row}\n"
    for row in ("I21.0,,", "I21.4,,", "I219,,", "i21,,", "Creatinine,80,mmol", "Z0*,,", "Z01,,")
)
ALIASES = """"I21*" = "infarct", "I21.4*" = "NSTEMI", I219 = "old", "creat*" = "creatinine", \
"m*" = "metal", "urea*" = "urea" """


def test_groups_of_codes_and_keys_that_match_nothing(saved, caplog):
    saved(CODES)
    section = f"file = 'table.csv'\naliases = {{{ALIASES}}}\ndrop.variable = ['Z0\\*', 'Y*']"
    table = read_events(
        saved(f"[[events]]\n{section}\nvariable = 'variable'\nfixed = 'age'", "r.toml")
    ).to_frame()
    assert list(table["variable"]) == [
        "infarct",
        "NSTEMI",
        "old",
        "i21",
        "creatinine [mmol]",
        "Z01",
    ]
    assert [message for message in caplog.messages if "nothing matches" in message] == [
        "[[events]] 1, drop variable: nothing matches 'Y*'.",
        "[[events]] 1, aliases: nothing matches 'm*', 'urea*'.",
        "[[events]] 1, fixed: nothing matches 'age'.",
    ]


def test_a_model_gives_its_groups_to_any_source(saved, tidy, caplog):
    events = read_events(saved(CODES), recipe=str(saved(f"aliases = {{{ALIASES}}}", "r.toml")))
    assert caplog.messages == ["[aliases]: nothing matches 'm*', 'urea*'."]
    assert read_events(events.to_frame(), **events.reading).rows.equals(events.rows)
    later = tidy("entity,time,variable,value\nb,1,I21.3,\nb,1,creat [mg],1\n", **events.reading)
    assert list(later["variable"]) == ["infarct", "creatinine [mg]"]
    assert len(caplog.messages) == 1
