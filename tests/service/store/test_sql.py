"""SQL stays in the store, and agrees with the rules that it repeats."""

import ast
import re
from pathlib import Path

import forewarn.service
from forewarn.events import read_events
from forewarn.service import store

SERVICE = Path(forewarn.service.__file__).parent
KEYWORDS = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE FROM|CREATE|ALTER|PRAGMA|WHERE|ORDER BY)\b")


def has_sql(path):
    return any(
        (isinstance(node, ast.Constant) and KEYWORDS.search(str(node.value)))
        or (isinstance(node, ast.Attribute) and node.attr.startswith("execute"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
    )


def test_no_sql_lies_outside_the_store():
    assert {path.parent for path in SERVICE.rglob("*.py") if has_sql(path)} == {SERVICE / "store"}


def test_a_row_becomes_known_in_sql_when_it_does_in_a_file(embedded):
    monitor = embedded()
    rows = [{"entity": "p", "time": 5, "variable": "x", "available": at} for at in (None, 3, 5, 8)]
    monitor.send(rows)
    with monitor.database.reading() as db:
        known = db.execute(f"SELECT {store.events.KNOWN} FROM events ORDER BY seq").fetchall()
    expected = [read_events([row]).known_until for row in rows]
    assert [row[0] for row in known] == expected == [5e6, 5e6, 5e6, 8e6]
