"""One way to read the feed that suits every model, each of which remembers its own."""

from collections.abc import Sequence
from typing import Any, cast

from forewarn.base.errors import ModelError
from forewarn.base.progress import holding_notes
from forewarn.events import ReadOptions, read_events
from forewarn.events.options import checked
from forewarn.events.standards.naming import CODEBOOKS
from forewarn.risk.stored import ModelFile
from forewarn.service.engine.scoring import Deployment

_OF_VARIABLES = {"variables", "timed", "measured", "binary", "numeric", "units", "text_variables"}
_OF_CODES = {"aliases", *CODEBOOKS}
_NAMING = ("variables", "aliases", "coded", "rules", "timed", "measured")


def shared_reading(models: Sequence[tuple[ModelFile, str]], given: ReadOptions) -> ReadOptions:
    """The options of the first live model that has any, with the others' further variables.

    The shadows' own options count only where no model is live. `models` has each one's role.
    """
    files = [file for file, role in models if role == "live"]
    shadows = [file for file, role in models if role != "live"]
    first = next((file for file in files or shadows if file.reading), None)
    reading = first.reading if first else {}
    remembered: dict[str, Any] = dict(reading.get("remembered", {}))
    known = {*remembered.get("variables", ())}
    for file in (*files, *shadows):
        theirs = {} if file is first else file.reading.get("remembered", {})
        for key in _OF_VARIABLES & theirs.keys():
            remembered[key] = _joined(remembered.get(key, []), theirs[key], known)
        for key, names in theirs.get("dated", {}).items():
            dated = remembered.get("dated", {})
            remembered["dated"] = dated | {key: _joined(dated.get(key, []), names, known)}
        for key in _OF_CODES & theirs.keys():
            remembered[key] = {**theirs[key], **remembered.get(key, {})}
        if not first and "rules" in theirs:
            remembered["rules"] = theirs["rules"]
        known |= {*theirs.get("variables", ()), *(channel.variable for channel in file.channels)}
    learned = {"remembered": remembered} if remembered else {}
    return checked(cast(ReadOptions, {**reading, **learned, **given}))


def _joined(names: list[str], others: list[str], known: set[str]) -> list[str]:
    return list(dict.fromkeys([*names, *(name for name in others if name not in known)]))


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
