"""The API for models. Docstrings of routes are published in its OpenAPI description."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import APIRouter, Query, Request

from forewarn.api.model import Model, load
from forewarn.base.errors import ModelError
from forewarn.service import store
from forewarn.service.engine import deploying
from forewarn.service.engine.models import NamedModel, Role
from forewarn.service.engine.monitor import Monitor
from forewarn.service.store.models import ModelVersion
from forewarn.service.web.access import TOKEN, CurrentMonitor, CurrentUser

router = APIRouter()

Replacing = Annotated[str | None, Query(description="A model to retire in the same step.")]
_FILE = {
    "application/json": {"schema": {"type": "object"}},
    "application/toml": {"schema": {"type": "string"}},
}


@router.get("/api/models", dependencies=TOKEN)
def list_models(monitor: CurrentMonitor) -> list[ModelVersion]:
    """Every version of every model that runs here, or once did."""
    with monitor.database.reading() as db:
        return store.models.versions(db)


@router.put(
    "/api/models/{name}",
    dependencies=TOKEN,
    openapi_extra={"requestBody": {"required": True, "content": _FILE}},
)
async def deploy_model(
    name: str, request: Request, monitor: CurrentMonitor, user: CurrentUser,
    role: Role | None = None, replacing: Replacing = None,
    risk_of: Annotated[str | None, Query(max_length=200)] = None,
) -> ModelVersion:  # fmt: skip
    """Send a model's file or a written chart. It is live if it replaces a live model,
    and otherwise a shadow. The answer comes once it has scored everyone.
    """
    content = await request.body()

    def deploy() -> ModelVersion:
        replaces_live = any(each.name in (name, replacing) for each in monitor.models.live)
        chosen, old = role or ("live" if replaces_live else "shadow"), monitor.models.find(name)
        words = risk_of or (old.risk_of if old else None)
        version = deploying.deploy(
            monitor, NamedModel(name, _model(content), chosen, words), replacing
        )
        return _recorded(monitor, user.name, f"deployed as {chosen}", version)

    return await run_sync(deploy, limiter=request.app.state.deploying)


@router.post("/api/models/{name}/promote", dependencies=TOKEN)
def promote_model(
    name: str, monitor: CurrentMonitor, user: CurrentUser, replacing: Replacing = None
) -> ModelVersion:
    """Make a shadow live."""
    return _recorded(
        monitor, user.name, "promoted", deploying.set_role(monitor, name, "live", replacing)
    )


@router.post("/api/models/{name}/demote", dependencies=TOKEN)
def demote_model(name: str, monitor: CurrentMonitor, user: CurrentUser) -> ModelVersion:
    """Make a live model a shadow. Its open items stay."""
    return _recorded(monitor, user.name, "demoted", deploying.set_role(monitor, name, "shadow"))


@router.delete("/api/models/{name}", dependencies=TOKEN)
def retire_model(name: str, monitor: CurrentMonitor, user: CurrentUser) -> ModelVersion:
    """Stop it scoring. Its scores and items stay."""
    return _recorded(monitor, user.name, "retired", deploying.retire(monitor, name))


def _model(content: bytes) -> Model:
    is_json = content.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
    with TemporaryDirectory() as folder:
        path = Path(folder, "chart").with_suffix(".json" if is_json else ".toml")
        path.write_bytes(content)
        try:
            return load(path)
        except ModelError as error:
            raise ModelError(str(error).replace(str(path), "The request's body")) from None


def _recorded(monitor: Monitor, who: str, action: str, version: int) -> ModelVersion:
    with monitor.database.writing() as db:
        model = ModelVersion(**store.models.with_id(db, version))
        store.audit.record(db, who, f"{action}: the model {model.name}, version {version}")
    return model
