import re
from pathlib import Path

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial-changes.md").read_text(encoding="utf-8")


def test_the_tutorial_shows_what_its_commands_print(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in re.findall(r"```python\n(.*?)```", TUTORIAL, re.S):
        exec(code, {})
    sessions = re.findall(r"```console\n\$ forewarn (.*?)\n(.*?)```", TUTORIAL, re.S)
    assert len(sessions) == 7
    for command, shown in sessions:
        ran = cli(*command.split())
        for line in shown.splitlines():
            assert line.removesuffix("...") in ran.out + ran.err
