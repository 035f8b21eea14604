"""One way to read the feed that suits every model, each of which remembers its own."""

from collections.abc import Sequence
from typing import Any, cast

from forewarn.base.errors import ModelError
from forewarn.base.progress import holding_notes
from forewarn.events import ReadOptions, read_events
from forewarn.events.options import checked
from forewarn.risk.stored import ModelFile
from forewarn.service.engine.scoring import Deployment

_NAMING = ("variables", "aliases", "coded", "rules", "timed", "measured")


def shared_reading(files: Sequence[ModelFile], given: ReadOptions) -> ReadOptions:
    """The first model's, with what the others remember of variables that it never met."""
    readings = [file.reading for file in files if file.reading]
    if not readings:
        return checked(given)
    remembered: dict[str, Any] = dict(readings[0].get("remembered", {}))
    for reading in readings[1:]:
        known = set(remembered.get("variables", ()))
        for key, value in reading.get("remembered", {}).items():
            if isinstance(value, list) and not key.endswith("_columns"):
                earlier = remembered.get(key, [])
                remembered[key] = [*earlier, *(v for v in value if v not in [*earlier, *known])]
            elif isinstance(value, dict) and key not in ("clock", "recipe"):
                remembered[key] = value | {**remembered.get(key, {})}
    return checked(cast(ReadOptions, {**readings[0], "remembered": remembered, **given}))


def check_names(models: Sequence[Deployment], reading: ReadOptions) -> None:
    """Refuse a model that would never see one of its variables, since another renames it."""
    if len(models) < 2:
        return
    remembered = reading.get("remembered", {})
    naming = {key: remembered[key] for key in _NAMING if key in remembered}
    used = (name for model in models for name in model.reader.variables)
    naming["variables"] = [*naming.get("variables", ()), *used]
    for model in models:
        derived = model.file.reading.get("remembered", {}).get("derive", {})
        for name in set(model.reader.variables).difference(derived):
            with holding_notes():
                row = {"entity": "e", "time": 1, "variable": name, "value": 1}
                (read_as,) = read_events([row], remembered=naming).variables
            if read_as != name:
                raise ModelError(
                    f"The model {model.name} reads {name!r}, which another model here reads as "
                    f"{read_as!r}. Give it one name in both.",
                    variables=[name],
                )
