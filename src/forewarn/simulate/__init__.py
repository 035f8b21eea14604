"""Simulated wards and people, with their planted truth."""
