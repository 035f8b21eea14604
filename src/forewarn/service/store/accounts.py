"""Accounts and their sessions. Only hashes of secrets are stored."""

import time
from sqlite3 import Connection, Row
from typing import Literal

Role = Literal["viewer", "reviewer", "administrator", "sender"]


def named(db: Connection, name: str) -> Row | None:
    return db.execute("SELECT * FROM accounts WHERE name = ?", [name]).fetchone()


def sender(db: Connection, token_hash: str) -> Row | None:
    query = "SELECT * FROM accounts WHERE secret = ? AND role = 'sender'"
    return db.execute(query, [token_hash]).fetchone()


def listed(db: Connection) -> list[Row]:
    query = "SELECT name, role, secret IS NOT NULL AS has_secret FROM accounts ORDER BY role, name"
    return db.execute(query).fetchall()


def save(db: Connection, name: str, role: Role, secret: str | None) -> None:
    """Add or change an account. With no `secret` it keeps the old. A new one ends its logins."""
    db.execute(
        """INSERT INTO accounts VALUES (?, ?, ?) ON CONFLICT (name)
           DO UPDATE SET role = excluded.role, secret = ifnull(excluded.secret, secret)""",
        [name, role, secret],
    )
    if secret:
        db.execute("DELETE FROM sessions WHERE name = ?", [name])


def remove(db: Connection, name: str) -> None:
    db.execute("DELETE FROM accounts WHERE name = ?", [name])
    db.execute("DELETE FROM sessions WHERE name = ?", [name])


def begin_session(db: Connection, key: str, name: str, by_token: bool, seconds: float) -> None:
    db.execute("DELETE FROM sessions WHERE expires <= ?", [time.time()])
    values = [key, name, by_token, time.time() + seconds]
    db.execute("INSERT INTO sessions VALUES (?, ?, ?, ?)", values)


def session(db: Connection, key: str) -> Row | None:
    """Its `name` and `role`, unless it has ended. The monitor's token allows everything."""
    return db.execute(
        """SELECT s.name, iif(by_token, 'administrator', role) AS role, by_token
           FROM sessions s LEFT JOIN accounts USING (name)
           WHERE key = ? AND expires > ? AND (by_token OR role IS NOT NULL)""",
        [key, time.time()],
    ).fetchone()


def end_session(db: Connection, key: str) -> None:
    db.execute("DELETE FROM sessions WHERE key = ?", [key])
