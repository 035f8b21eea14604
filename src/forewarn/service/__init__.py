"""The live monitor: a store, scoring as rows arrive, an inbox, and HTTP in front of them."""
