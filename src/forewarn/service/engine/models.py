"""The models that run side by side: which they are, and how one takes over from another."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from typing import Literal, NamedTuple

from forewarn.api.model import Model
from forewarn.base.clock import Clock
from forewarn.base.errors import LimitError, OptionError, some_of
from forewarn.service import store
from forewarn.service.engine.failures import log_failure
from forewarn.service.engine.scoring import Deployment
from forewarn.service.store.database import NotFound

Role = Literal["live", "shadow"]

_MOST_MODELS = 20  # running at once, since each scores every batch
_NAME = re.compile(r"[^\x00-\x1f/\\]{1,60}")


class NamedModel(NamedTuple):
    name: str
    model: Model
    role: Role = "live"
    risk_of: str | None = None  # as in "sepsis within 6 hours"


class Models:
    """Those that are running, the live first. A change makes a new one, so readers need no lock."""

    def __init__(self, db: store.Connection, before: Sequence[Deployment] = ()) -> None:
        """As the store has them. Those from `before` keep their caches."""
        kept, self.running = {each.id: each for each in before}, list[Deployment]()
        for version in store.models.running(db):
            deployment = kept.get(version["id"]) or Deployment(db, version)
            deployment.role, deployment.risk_of = version["role"], version["risk_of"]
            self.running.append(deployment)
        for gone in set(before).difference(self.running):
            gone.role = "retired"  # work that had already chosen it must raise nothing
        self.live = [each for each in self.running if each.role == "live"]
        self.first = self.live[0] if self.live else None
        self._by_id = {each.id: each for each in self.running}

    def __iter__(self) -> Iterator[Deployment]:
        return iter(self.running)

    def find(self, name: str | None) -> Deployment | None:
        return next((each for each in self if each.name == name and each.role != "loading"), None)

    def named(self, name: str | None) -> Deployment:
        """By default, the first that is live."""
        if found := self.find(name) if name else self.first:
            return found
        if not name:
            raise store.Conflict("This monitor has no live model. Start it with `model=`.")
        names = some_of(each.name for each in self) or "none"
        raise NotFound(f"There is no model {name[:60]!r}. Those that are running: {names}.")

    def version(self, db: store.Connection, model: int) -> Deployment:
        """Running or retired."""
        if model not in self._by_id:
            self._by_id[model] = Deployment(db, store.models.with_id(db, model))
        return self._by_id[model]

    @cached_property
    def variables(self) -> list[str]:
        return [name for each in self for name in each.reader.variables]

    @cached_property
    def variable_ids(self) -> list[int]:
        return sorted({variable for each in self for variable in each.reader.ids})

    @cached_property
    def fresh_for(self) -> int | None:
        """The shortest among the live."""
        return min((each.fresh_for for each in self.live), default=None)

    def resting_on(self, variable: str) -> set[str]:
        return {variable}.union(*(each.reader.resting_on(variable) for each in self))

    def misspellings(self, variables: list[str]) -> dict[str, str]:
        """Variables that no model has met, each with the one of a model's that it resembles."""
        unknown = [name for name in variables if not any(name in m.checks.trained for m in self)]
        return {
            name: meant
            for each in self
            for name, meant in each.checks.misspellings(unknown).items()
        }

    def forget_windows(self) -> None:
        for each in self:
            each.cache.clear()


@contextmanager
def guarded(
    database: store.Database, model: Deployment, even_if_live: bool = False
) -> Iterator[None]:
    """Within a write. A fault in a model that is only on trial must not refuse a batch.

    Nor must a live one's, once the batch has been accepted.
    """
    if model.role == "live" and not even_if_live:
        yield
        return
    try:
        with database.writing():
            yield
    except sqlite3.OperationalError:
        raise
    except Exception as error:
        if not model.failing:
            log_failure(f"Scoring by the model {model.name}", error)
        model.failing = True
        model.cache.clear()


def content_of(given: NamedModel, clock: Clock) -> tuple[str, str]:
    """Its digest and its JSON, for a feed with this clock."""
    if not _NAME.fullmatch(given.name):
        raise OptionError(
            f"A model cannot be named {given.name[:80]!r}. Use up to 60 characters, with no slash."
        )
    file = given.model.on(clock).file.model_dump_json()
    return sha256(file.encode()).hexdigest(), file


def add(db: store.Connection, models: Models, given: NamedModel, clock: Clock) -> int:
    """Its version's id. A new one is `loading` until `take_over`."""
    digest, file = content_of(given, clock)
    if (same := models.find(given.name)) and same.digest == digest:
        return same.id
    if not same and len(models.running) >= _MOST_MODELS:
        raise LimitError(
            f"At most {_MOST_MODELS} models can run at once. Retire one.", limit=_MOST_MODELS
        )
    return store.models.add(db, given.name, digest, file, given.risk_of)


def take_over(
    db: store.Connection, new: Deployment, role: Role, replaced: Sequence[Deployment]
) -> None:
    """Give a model its role, and retire those that it replaces."""
    if new.failing and role == "live":
        raise store.Conflict(f"The model {new.name} has failed to score. The log says where.")
    replaced = [old for old in replaced if old.id != new.id]
    was_live = next((old.id for old in replaced if old.role == "live"), None)
    if role == "live" and new.role != "live":
        is_first = not any(each.went_live for each in store.models.versions(db))
        store.scores.inherit_alarms(
            db, new.id, store.models.EARLIER_RELEASE if is_first else was_live
        )
    if replaced:
        store.models.inherit_rank(db, new.id, was_live or replaced[0].id)
    for old in replaced:
        store.models.set_role(db, old.id, "retired")
    store.models.set_role(db, new.id, role)
