"""A `[derive]` table, from a recipe or from a model, checked and made ready to use."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from forewarn.base.clock import FOREVER, Clock
from forewarn.base.errors import DataError, LimitError, some_of
from forewarn.events.derived.expressions import Expression, parse

_MOST_DERIVED = 200
_USUAL_AGE, NO_LIMIT = "24h", "forever"


class Derivation(NamedTuple):
    name: str
    expression: Expression
    max_ages: list[int]  # of each part, in ticks
    stored: dict[str, Any]  # with every limit spelled out, so that no default can change a model


def derivations_of(
    reading: Mapping[str, Any], clock: Clock, wanted: Collection[str] | None = None
) -> list[Derivation]:
    """Those that a reading remembers, in order, or only those that the `wanted` variables need."""
    if not (table := reading.get("remembered", {}).get("derive")):
        return []
    from forewarn.events.recipes.schema import load_recipe

    definitions = load_recipe({"derive": table}).derive
    if len(definitions) > _MOST_DERIVED:
        raise LimitError(
            f"[derive] is past the limit of {_MOST_DERIVED} variables.", limit=_MOST_DERIVED
        )
    found, below, needed = list[Derivation](), set[str](), set(wanted or ())
    for name, definition in reversed(definitions.items()):
        where = f"[derive] {name!r}"
        expression = parse(definition.expression, where)
        below.add(name)
        if early := below & expression.parts.keys():
            raise DataError(f"{where} uses {min(early)!r}, which is not derived above it.")
        given = definition.within
        ages = given if isinstance(given, dict) else dict.fromkeys(expression.parts, given)
        if strays := ages.keys() - expression.parts.keys():
            raise DataError(
                f"{where}: within names {min(strays)!r}, and the parts are "
                f"{some_of(expression.parts)}."
            )
        usual = _USUAL_AGE if clock.seconds else NO_LIMIT
        within = {part: ages.get(part) or usual for part in expression.parts}
        ticks = [
            FOREVER if age == NO_LIMIT else clock.duration(age, f"{where}, within")
            for age in within.values()
        ]
        if wanted is None or name in needed:
            needed |= expression.parts.keys()
            stored = {"expression": definition.expression, "within": within}
            found.append(Derivation(name, expression, ticks, stored))
    return found[::-1]
