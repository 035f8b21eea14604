"""Health data standards, each as a mapping onto the event columns.

In: a MEDS table, an OMOP folder, FHIR resources or HL7 v2 messages. Out: a `RawTable` of events,
outcomes or stays. Start at `meds.py`, the simplest. `codes.py` and `naming.py` name the concepts of
the others, and `revisions.py` turns corrected and deleted results into rows.
"""

from forewarn.base.errors import DataError
from forewarn.events.raw import data_error


def lacking(source: str, kind: str, what: str | None) -> DataError:
    """For a source that has no `what` to serve as that `kind` of table, or never could have."""
    problem = f"has no {what}" if what else "only has events, outcomes and stays"
    return data_error(source, f"{problem}. Give the {kind} as a separate file.")
