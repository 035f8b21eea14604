"""Simulated wards and people, with their planted truth."""

from forewarn.simulate.home import simulate_home
from forewarn.simulate.people import simulate_people
from forewarn.simulate.ward import Ward, simulate_ward

__all__ = ["Ward", "simulate_home", "simulate_people", "simulate_ward"]
