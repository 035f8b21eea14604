"""Keeping text from running as a formula when a spreadsheet opens our CSV."""

import polars as pl

# The openers that OWASP lists, even behind spaces or our own guard, which keeps it reversible.
_FORMULA = r"('*(?:[\t\r\n]|\s*[=+\-@＝＋－＠]))"
_NUMBER = r"^[+-]?[0-9]+(?:\.[0-9]+)?$"


def guarded(text: pl.Series) -> pl.Series:
    """An apostrophe ahead of whatever could be a formula. A number is none."""
    is_number = text.str.contains(_NUMBER).fill_null(True)
    return text.zip_with(is_number, text.str.replace(f"^{_FORMULA}", "'$1"))


def unguarded(text: pl.Series) -> pl.Series:
    """Without our guard, or the `="007"` with which exports keep leading zeros from Excel."""
    if not (text.str.starts_with("'") | text.str.starts_with("=")).any():
        return text
    return text.str.replace(f"""^'{_FORMULA}|^="([^"]*)"$""", "$1$2")
