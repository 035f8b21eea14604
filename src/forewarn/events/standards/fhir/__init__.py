"""FHIR R4 resources, from files or in hand, as tables of events, outcomes or stays."""

from forewarn.events.standards.fhir.export import Export, are_resources, export_of
from forewarn.events.standards.fhir.files import is_fhir, read_export
from forewarn.events.standards.fhir.tables import fhir_table

__all__ = ["Export", "are_resources", "export_of", "fhir_table", "is_fhir", "read_export"]
