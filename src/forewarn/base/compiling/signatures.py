"""Kernels with the types of their arguments, as lines of JSON that any process can compile.

`signatures.json` has those that each group of features uses. `make signatures` writes it. Where it
is out of date, a first run is slower and nothing is wrong.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numba import from_dtype, types

LIST = Path(__file__).with_name("signatures.json")


@cache
def listed() -> dict[str, list[str]]:
    """For each group of features, its signatures in the order that they are best compiled in."""
    groups = json.loads(LIST.read_text())
    return {name: list(map(json.dumps, group)) for name, group in groups.items()}


def signature_of(function: Callable[..., Any], arguments: Sequence[types.Type]) -> str:
    return json.dumps([_name_of(function), *map(_written, arguments)])


def resolved(signature: str) -> tuple[Any, tuple[types.Type, ...]]:
    """The kernel, and its arguments' types."""
    name, *arguments = json.loads(signature)
    return resolve_name(name), tuple(map(_read, arguments))


def _name_of(named: Any) -> str:
    return f"{named.__module__}:{named.__qualname__}"


def _written(kind: types.Type) -> Any:
    """An array is its elements' type, its dimensions and its order, such as "int32 2 C"."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' readonly'}"
    if isinstance(kind, types.BaseNamedTuple):
        fields = dict(zip(kind.fields, map(_written, kind), strict=True))
        return {_name_of(kind.instance_class): fields}
    return list(map(_written, kind)) if isinstance(kind, types.BaseTuple) else str(kind)


def _read(written: Any) -> types.Type:
    if isinstance(written, list):
        return types.BaseTuple.from_types(list(map(_read, written)))
    if isinstance(written, dict):
        [(name, fields)] = written.items()
        return types.BaseTuple.from_types(list(map(_read, fields.values())), resolve_name(name))
    dtype, *array = written.split()
    element = from_dtype(np.dtype(dtype))
    return types.Array(element, int(array[0]), array[1], "readonly" in array) if array else element
