"""The speed and memory of every feature: `make bench`."""
