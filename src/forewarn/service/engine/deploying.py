"""Deploying, promoting and retiring models, while intake goes on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from forewarn.base.errors import OptionError
from forewarn.risk.compatibility import check_clock
from forewarn.service import store
from forewarn.service.engine import explaining, models
from forewarn.service.engine.model_reading import check_names, shared_reading
from forewarn.service.engine.models import NamedModel, Role
from forewarn.service.engine.scoring import Deployment

if TYPE_CHECKING:
    from forewarn.service.engine.monitor import Monitor

_CAUGHT_UP_PER_WRITE = 200  # entities, so that intake waits only briefly


def deploy(monitor: "Monitor", given: NamedModel, replacing: str | None = None) -> int:
    """It replaces any model of its name, and `replacing`, only once it has scored everyone."""
    with monitor.deploying:
        if replacing:
            monitor.models.named(replacing)
        try:
            with monitor.writing() as db:
                version = models.add(db, monitor.models, given, monitor.likely_clock)
                store.models.set_risk_of(db, version, given.risk_of)
                monitor.reload_models(db)
                new = monitor.models.version(db, version)
                _check_beside(monitor, new, given.role, {given.name, replacing})
            with monitor.database.reading() as db:
                explaining.warm_up(new, db)
            after: int | None = 0 if monitor.feed.clock else None
            while after is not None:
                with monitor.writing() as db:
                    after = new.catch_up(db, monitor.feed, after, _CAUGHT_UP_PER_WRITE)
                monitor.database.give_way()
            with monitor.writing() as db:
                replaced = map(monitor.models.find, dict.fromkeys([given.name, replacing]))
                models.take_over(db, new, given.role, list(filter(None, replaced)))
                monitor.reload_models(db)
        except Exception:
            with monitor.writing() as db:
                store.models.discard_loading(db)
                monitor.reload_models(db)
            raise
    return version


def _check_beside(
    monitor: "Monitor", new: Deployment, role: Role, leaving: set[str | None]
) -> None:
    """Refuse a model that could not run with those that stay."""
    staying = [each for each in monitor.models if each.name not in leaving]
    if staying and monitor.feed.clock is None:
        check_clock(new.file, replace(monitor.feed, clock=staying[0].file.time).no_events)
    roles = [*((each.file, each.role) for each in staying), (new.file, role)]
    check_names([*staying, new], shared_reading(roles, monitor.options.reading))


def set_role(monitor: "Monitor", name: str, role: Role, replacing: str | None = None) -> int:
    with monitor.deploying, monitor.writing() as db:
        model = monitor.models.named(name)
        models.take_over(db, model, role, [monitor.models.named(replacing)] if replacing else [])
        monitor.reload_models(db)
    return model.id


def retire(monitor: "Monitor", name: str) -> int:
    """Its scores and items stay."""
    with monitor.deploying, monitor.writing() as db:
        model = monitor.models.named(name)
        store.models.set_role(db, model.id, "retired")
        monitor.reload_models(db)
    return model.id


def at_start(monitor: "Monitor", db: store.Connection, given: Sequence[NamedModel]) -> None:
    """Apply only what differs from the last start, so that a restart undoes no promotion."""
    names = [each.name for each in given]
    if twice := [name for name in names if names.count(name) > 1]:
        raise OptionError(f"Two models are named {twice[0]!r}, after their files. Rename one.")
    before = store.setting(db, "models at start") or {}
    now = {
        each.name: [each.role, models.content_of(each, monitor.likely_clock)[0], each.risk_of]
        for each in given
    }
    dropped = [
        model
        for name, (_, digest, _) in before.items()
        if name not in now and (model := monitor.models.find(name)) and model.digest == digest
    ]
    for each in given:
        if now[each.name] != before.get(each.name):
            running = monitor.models.find(each.name)
            if running and each.role == before.get(each.name, [None])[0]:
                each = each._replace(role="live" if running.role == "live" else "shadow")
            is_new = not any(m.name == each.name for m in monitor.models.live)
            successors = [m for m in dropped if is_new and m.role == each.role == "live"]
            if replaced := successors[0] if successors else None:
                dropped.remove(replaced)
            deploy(monitor, each, replaced.name if replaced else None)
    for model in dropped:
        retire(monitor, model.name)
    store.set_setting(db, "models at start", now)
