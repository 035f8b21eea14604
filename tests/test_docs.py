import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_early_warning_examples_run(capsys):
    page = (ROOT / "docs" / "risk.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert "because" in capsys.readouterr().out
    assert names["search"].best_score_ > 0.85


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
