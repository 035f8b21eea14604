"""Recipes: TOML files that map several raw tables onto the event columns.

In: a recipe and its folder. Out: a `RawTable` for each section, with a column for each role.
`schema.py` lists the keys. Start at `mapping.mapped_tables`.
"""
