"""Health data standards, each as a mapping onto the event columns.

In: a MEDS table, an OMOP folder or FHIR resources. Out: a `RawTable` of events, outcomes or stays.
Start at `meds.py`, the simplest. `codes.py` names the concepts of the other two.
"""

from forewarn.base.errors import DataError
from forewarn.events.raw import data_error


def lacking(source: str, kind: str, what: str | None) -> DataError:
    """For a source that has no `what` to serve as that `kind` of table, or never could have."""
    problem = f"has no {what}" if what else "only has events, outcomes and stays"
    return data_error(source, f"{problem}. Give the {kind} as a separate file.")
