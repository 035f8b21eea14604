"""The ward board: each entity with its place and its flags."""

from sqlite3 import Connection, Row
from typing import Literal, NamedTuple, get_args

from forewarn.service.store.database import folded
from forewarn.service.store.entities import Present
from forewarn.service.store.scores import ANY_HIGH, OF_LIVE_MODELS
from forewarn.service.store.stays import LATEST_STAY, discharged, in_ward

Flag = Literal["high", "stale", "silent", "unmeasured"]
_IS_HERE = (
    "NOT discharged AND (events OR admitted IS NOT NULL)"  # and not known by an outcome alone
)


class Board(NamedTuple):
    """It has the scores of one model, and names the other live ones by which an entity is high."""

    present: Present
    model: int
    fresh_for: int

    @property
    def _rows(self) -> str:
        others = f"{OF_LIVE_MODELS} AND live.high AND m.id != {self.model:d}"
        read_at = "ifnull(c.read_at, e.last)"  # any row will do where no model reads timed ones
        return f"""SELECT e.id, e.name, e.events, e.first, e.last, c.risk_at, c.risk, c.points,
            ifnull(c.high, 0) AS high_here, {ANY_HIGH} AS high, ifnull(c.doubtful, 0) AS doubtful,
            (SELECT group_concat(m.name, ', ') {others}) AS high_by_others,
            s.ward, s.bed, s.start AS admitted, s."end" AS left_at,
            {self.present.age} AS age, {discharged(self.present.now)} AS discharged,
            c.risk_at IS NOT NULL
            AND {self.present.age} + e.last - {read_at} > {self.fresh_for:d} AS stale,
            e.last IS NULL OR ifnull({read_at} < s.start, 0) AS unmeasured,
            e.last < s.start AS unheard,
            EXISTS (SELECT 1 FROM rejected WHERE received >= ifnull(e.heard, 0) AND entity IN (
                SELECT e.name UNION ALL SELECT name FROM merged_ids WHERE survivor = e.name
            )) AS kept_aside,
            EXISTS (SELECT 1 FROM items INDEXED BY items_of_entity
                    WHERE entity = e.id AND kind = 'silence' AND NOT ended) AS silent,
            (SELECT count(*) FROM items INDEXED BY items_of_entity
             WHERE entity = e.id AND status = 'open') AS waiting
            FROM entities e {LATEST_STAY}
            LEFT JOIN scores c ON c.entity = e.id AND c.model = {self.model:d}"""

    def row(self, db: Connection, entity: int) -> Row:
        return db.execute(f"{self._rows} WHERE e.id = ?", [entity]).fetchone()

    def listed(
        self, db: Connection, ward: str, flag: Flag | None, limit: int, offset: int
    ) -> list[Row]:
        """By risk, however old. Nobody knows that of the unmeasured, so they follow the high."""
        return db.execute(
            f"""SELECT * FROM ({self._rows})
                WHERE {_IS_HERE} AND {in_ward("?1")} AND {flag or 1}
                ORDER BY high DESC, unmeasured DESC, risk DESC, points DESC, waiting DESC, name
                LIMIT ?2 OFFSET ?3""",
            [ward, limit, offset],
        ).fetchall()

    def found(self, db: Connection, search: str, limit: int, offset: int) -> list[Row]:
        """By name or bed, in any ward or discharged. An exact name comes first."""
        return db.execute(
            f"""SELECT * FROM ({self._rows}) WHERE instr(folded(name), ?2) OR folded(bed) = ?2
                ORDER BY name != ?1, folded(name) != ?2, discharged, risk DESC, points DESC, name
                LIMIT ?3 OFFSET ?4""",
            [search, folded(search), limit, offset],
        ).fetchall()

    def counts(self, db: Connection, ward: str) -> Row:
        """Of `everyone` who is here, and of those with each flag."""
        sums = ", ".join(f"ifnull(sum({flag}), 0) AS {flag}" for flag in get_args(Flag))
        query = f"""SELECT count(*) AS everyone, {sums} FROM ({self._rows})
                    WHERE {_IS_HERE} AND {in_ward("?1")}"""
        return db.execute(query, [ward]).fetchone()
