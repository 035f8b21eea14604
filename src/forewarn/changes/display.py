"""Tables of sentences, which a notebook must show whole."""

from functools import partial

import polars as pl

_whole_text = partial(pl.Config, fmt_str_lengths=10**6, tbl_cols=-1)


class UncutFrame(pl.DataFrame):
    """A Polars frame that displays all of each text, where Polars stops at 30 characters."""

    def __str__(self) -> str:
        with _whole_text():
            return super().__str__()

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        with _whole_text():
            return super()._repr_html_(_from_series=_from_series)
