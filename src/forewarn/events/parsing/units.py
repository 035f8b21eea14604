"""What people write around a number: a flag, a unit, a second number or a remark."""

import re
import unicodedata
from functools import lru_cache

import polars as pl

from forewarn.events.parsing.columnwise import cached_for_a_handful

# The last brackets of a name. Units such as mm[Hg] have brackets of their own.
UNIT = r" \[((?:[^\[\]]|\[[^\[\]]*\])*)\]$"
# A lone h or l is hours or litres, and a lone H or L is a laboratory's flag.
_FLAG = r"(?:HH?|LL?|[*!↑↓]+|(?i:hi|lo|high|low|crit(?:ical)?|abn(?:ormal)?|normal))"
_FLAGS = rf"(?:\s*(?:{_FLAG}|[(\[](?:{_FLAG}|[hlANC])[)\]])|\s+[AN])"
_TIME = r"ms|s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|wks?|weeks?|months?|yrs?|years?"
_MEASURE = (
    r"(?:mc|[kdcmuµμnpf])?(?:g|l|m[23²³]?|mol|eq|osm|iu|u|pa|cal|kat)|[mc]m ?(?:hg|h2o)|torr|"
    r"(?:milli|micro|kilo)?(?:grams?|lit(?:er|re)s?)|mgs|mls|drops?|[℃℉]|"
    rf"(?:°|º|deg) ?[cf]|[cf]|bpm|ppm|lpm|lbs?|oz|in|cc|units?|tabs?|tablets?|puffs?|{_TIME}"
)
# Only known units count, since the 4 of "4 Spontaneously" or of stage 4b is no amount.
_KNOWN_UNIT = (
    rf"(?i:(?:{_MEASURE}|(?:[a-z]+|[x×*]? ?10[\^*e]?[0-9³⁶⁹]+)?(?: ?/ ?(?:{_MEASURE}|hpf))+)"
    r"(?:/1[.,]73 ?m[2²])?)"
)
_NUMBER = r"[-+−]?[0-9.,](?:[0-9.,'’ ]*[0-9])?(?:[eE][+-]?[0-9]+)?"
_WHOLE = r"(?:0|[1-9][0-9]{0,2})"
_ANNOTATED = (
    rf"^(?:(?<lead>{_FLAG})\s+)?"
    rf"(?:(?<first>{_WHOLE}) ?/ ?(?<second>{_WHOLE})(?<mean> ?\({_WHOLE}\))?"
    rf"|(?<number>{_NUMBER})(?: ?%)?)(?<inner> [HL])??"
    rf"(?:(?<gap> ?)\(?(?<unit>{_KNOWN_UNIT})[.)]?)??(?<flag>{_FLAGS}{{1,2}})?$"
)
# An amount and then words with no further amount, such as 5 mg PO q6h.
_DIRECTED = (
    rf"^(?<amount>{_NUMBER} ?(?<unit>(?i:[mc]m ?(?:hg|h2o))|{_KNOWN_UNIT}))"
    r"\.?[ ,;(]+(?<words>\pL(?:\pL[0-9]+|[^0-9])*)$"
)
# These units are also words or flags, as in "2 days ago". These words change the amount.
_NO_AMOUNT, _QUALIFIED = rf"^(?:{_TIME}|in|L|H)$", r"(?i)^(?:per|or|to|and)\b"
_REMARKED = (
    r"(?i)^(?:[^\w.,+−–-]|(?:[hl]{1,2}|high|low|ca|approx|about|[a-z]+ than)\.?)*"
    r"(-?[0-9]+(?:[.,][0-9]+)?)(?:[^\w./:][^0-9]*)?$"
)
# A bare number that is text is a code. 1,234 needs its table's decimal mark. Units must not pool.
_NOT_REMARKED = rf"^[-0-9.,]+$|[1-9][0-9]*[.,][0-9]{{3}}\b|[0-9][ (\[]*(?:{_KNOWN_UNIT})\b"


@lru_cache(2**16)
def name_and_unit(variable: str) -> tuple[str, str | None]:
    """A variable's name in its two parts.

    >>> name_and_unit("pO2 [mm[Hg]]"), name_and_unit("fall")
    (('pO2', 'mm[Hg]'), ('fall', None))
    """
    unit = re.search(UNIT, variable)
    return (variable[: unit.start()], unit[1]) if unit else (variable, None)


@cached_for_a_handful
def taken_apart(text: pl.Series) -> pl.DataFrame:
    """Each cell's `number` as text, its `second` number and `unit`, and whether it is `flagged`.

    >>> taken_apart(pl.Series(["7.2 H", "120/80 mmHg", "3C"])).rows()
    [('7.2', None, None, True), ('120', 80.0, 'mmHg', False), (None, None, None, False)]
    """
    directed = text.str.extract_groups(_DIRECTED).struct.unnest()
    is_plain = directed["unit"].str.contains(_NO_AMOUNT) | directed["words"].str.contains(
        _QUALIFIED
    )
    amount = directed["amount"].set(
        (is_plain | text.str.contains(_ANNOTATED)).fill_null(True), None
    )
    parts = amount.fill_null(text).str.extract_groups(_ANNOTATED).struct.unnest()
    number, unit = pl.coalesce("number", "first"), pl.col("unit")
    # 3C and 4d are wards and stages, but 38.5C and 5g are readings.
    is_code = (pl.col("gap") == "") & unit.str.contains("^[^gl]$") & ~number.str.contains("[.,]")
    read = parts.select(
        number=number,
        second=pl.col("second").cast(pl.Float64),
        unit=unit,
        flagged=pl.coalesce("lead", "mean", "inner", "flag", amount).is_not_null(),
        is_code=is_code.fill_null(False),
    )
    return read.select(
        pl.when(~pl.col("is_code")).then(pl.exclude("is_code", "flagged")), "flagged"
    )


def number_in_remark(text: pl.Expr) -> pl.Expr:
    """The one number in a text such as `~7` or `7.2 haemolysed`. Only its variable can tell whether
    that is a reading, since `0.9% saline` has the same form."""
    number = text.str.extract(_REMARKED).str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(~text.str.contains(_NOT_REMARKED)).then(number)


@lru_cache(2**12)
def plain_unit(unit: str) -> str:
    """What the spellings of one unit have in common.

    >>> {plain_unit(unit) for unit in ("mm Hg", "MMHG", "mm[Hg]")}, plain_unit("µg/hr")
    ({'mmhg'}, 'ug/h')
    """
    unit = unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold()
    unit = re.sub(r"[\s\[\](){}_^*]|[.-](?![0-9])", "", unit.replace(" per ", "/"))
    for spelling, plain in _SYNONYMS.items():
        unit = re.sub(spelling, plain, unit)
    return unit


_SYNONYMS = {
    "μ|mc(?=g|l|mol)": "u", r"^(?:°|deg(?:rees?)?\.?)(?=[cf])": "", "^cel(?:sius)?$": "c",
    r"\b(?:hours?|hrs?)\b": "h", r"\b(?:minutes?|mins)\b": "min", r"\b(?:seconds?|secs?)\b": "s",
    r"\bunits?\b": "u", "^[x×]?10e?(?=[0-9])": "10", "^percent$": "%", "^fahrenheit$": "f",
    "^(?:1|beats|breaths)/min$|^bpm$": "/min", "milli": "m", "micro": "u", "kilo": "k",
    r"(?:grams?|(?<=m)gs)\b": "g", r"(?:lit(?:er|re)s?|(?<=m)ls)\b": "l",
}  # fmt: skip
