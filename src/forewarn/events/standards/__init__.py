"""Health data standards, each as a mapping onto the event columns.

In: a MEDS table, an OMOP folder or FHIR resources. Out: a `RawTable` of events, outcomes or stays.
Start at `meds.py`, the simplest. `codes.py` names the concepts of the other two.
"""
