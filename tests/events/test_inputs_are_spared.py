import os
from pathlib import Path

import pytest

import forewarn
from forewarn import ForewarnError
from forewarn.base.files import sparing, write_text

EVENTS = "entity,time,variable,value\na,1,x,1\nb,1,x,2\n"
RECIPE = """labels = { file = "labels.csv" }
events = { file = "data/*.csv", lookup = { file = "names.csv", on = "variable" } }"""


@pytest.fixture
def files(saved, tmp_path, monkeypatch):
    """Some inputs in the working folder, which must be as they were when the test ends."""
    monkeypatch.chdir(tmp_path)
    contents = {
        "data/events.csv": EVENTS, "labels.csv": "entity,time,label\na,1,0\nb,1,1\n",
        "names.csv": "variable,name\nx,pulse\n", "recipe.toml": RECIPE,
        "model.json": '{\n "format": 1}', "rows.json": '[{"entity":1,"time":1,"variable":"x"}]',
    }  # fmt: skip
    for name, content in contents.items():
        saved(content, name)
    os.symlink("data", "linked")
    os.link("data/events.csv", "hard.csv")
    yield
    assert {name: Path(name).read_text() for name in contents} == contents


@pytest.mark.parametrize(
    "command",
    [
        "convert data/events.csv -o data/../data/events.csv",
        "convert data/events.csv -o linked/events.csv",
        "convert hard.csv -o data/events.csv",
        "convert data -o data/events.csv",
        "convert d*/*.csv -o data/events.csv",
        "convert recipe.toml -o data/events.csv",
        "convert . --recipe recipe.toml -o names.csv",
        "convert recipe.toml -o labels.csv",
        "mine data --labels labels.csv -o labels.csv",
        "predict model.json data -o model.json",
    ],
)
def test_a_command_never_writes_over_its_input(files, cli, command):
    ran = cli(*command.split())
    assert ran.code == 2 and "input" in ran.err


def test_a_result_may_replace_an_earlier_one_beside_a_recipe(files, cli):
    for _ in range(2):
        assert cli("convert", ".", "--recipe", "recipe.toml", "-o", "tidy.csv").code == 0


def test_python_calls_spare_their_inputs(files):
    with pytest.raises(ForewarnError, match="part of the input"):
        forewarn.convert("data").save("data/events.csv")
    with pytest.raises(ForewarnError, match="is an input"):
        forewarn.mine("rows.json").save("rows.json")
    with pytest.raises(ForewarnError, match="report over model.json"):
        write_text("<!doctype html>", "model.json")


def test_a_file_that_was_read_may_be_made_again_from_its_source(files):
    for _ in range(2):
        forewarn.convert("data").save("tidy.csv")
        assert forewarn.convert("tidy.csv").table.height == 2


def test_two_results_need_two_files(files):
    outputs = [Path("data/new.html"), Path("linked/new.html")]
    with pytest.raises(ForewarnError, match="two results"), sparing(outputs=outputs):
        pass


def test_a_quoted_glob_stays_one_argument_on_windows(files, cli, saved, monkeypatch):
    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    saved(EVENTS, "data/more.csv")
    monkeypatch.setattr("typer.core.os", Windows())
    assert cli("convert", "data/*.csv").out.startswith("4 rows")
