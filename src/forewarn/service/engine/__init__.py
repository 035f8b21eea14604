"""The monitor without its HTTP."""
