"""Options are declared once, and messages name them as each interface spells them."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import typer

import forewarn
from forewarn.base.errors import reworded
from forewarn.cli import commands
from forewarn.cli.flags import as_flag
from forewarn.events import ReadOptions

SOURCE = Path(forewarn.__file__).parent
COMMANDS = typer.main.get_command(commands()).commands


def flags_of(*names):
    return {flag for name in names for option in COMMANDS[name].params for flag in option.opts}


@pytest.fixture(scope="module")
def texts():
    """Each string of the source outside cli/, with its file. Docstrings are not messages."""
    found = []
    for path in sorted(set(SOURCE.rglob("*.py")) - set(SOURCE.glob("cli/*.py"))):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        found += [
            (str(path.relative_to(SOURCE)), node.value)
            for node in nodes
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
            if node not in docstrings
        ]
    return found


def test_only_the_command_line_spells_a_flag(texts):
    assert [each for each in texts if re.search(r"(?<![\w(-])--[a-z]", each[1])] == []


def test_each_keyword_in_a_message_is_a_calls_and_has_a_flag(texts):
    calls = [getattr(forewarn, name) for name in forewarn.__all__] + list(
        vars(forewarn.Model).values()
    )
    keywords = set(ReadOptions.__annotations__).union(
        *(inspect.signature(call).parameters for call in calls if inspect.isfunction(call))
    )
    # The monitor is a command only.
    keywords |= {option.name for name in ("serve", "replay") for option in COMMANDS[name].params}
    named = {(file, keyword) for file, text in texts for keyword in re.findall(r"`(\w+)=", text)}
    assert len(named) > 30
    assert [each for each in named if each[1] not in keywords] == []
    flags = flags_of(*COMMANDS)
    assert [each for each in named if reworded(f"`{each[1]}=`", as_flag) not in flags] == []


@pytest.mark.parametrize("name", ["label", "fit", "revise", "recalibrate", "compare", "mine"])
def test_a_command_has_a_flag_for_each_keyword_of_its_call(name):
    parameters = inspect.signature(getattr(forewarn, name)).parameters
    keywords = [key for key, each in parameters.items() if each.kind == each.KEYWORD_ONLY]
    assert len(keywords) > 5 and list(parameters)[-1] == "reading"
    assert {as_flag(keyword, "") for keyword in keywords} <= flags_of(name)


def test_defaults_show_in_signatures_and_a_misspelt_keyword_is_named():
    for call, support in [(forewarn.mine, 0.05), (forewarn.compare, 0.1)]:
        assert inspect.signature(call).parameters["min_support"].default == support
    with pytest.raises(forewarn.OptionError, match="'max_row' is not an option") as raised:
        forewarn.fit("events.csv", max_row=10)
    assert raised.value.options == ["max_rows"]


@pytest.mark.parametrize("call, seed", [(forewarn.fit, -1), (forewarn.compare, 0.5)])
def test_a_seed_is_a_whole_number(call, seed):
    with pytest.raises(forewarn.OptionError, match="`seed=` is a whole number from 0"):
        call("events.csv", seed=seed)
