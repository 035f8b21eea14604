"""Lasting changes of behaviour, found and explained."""
