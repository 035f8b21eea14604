"""The decorators for compiled code: serial, free of the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

from forewarn.base.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Widens an index in a kernel, where a second integer type would compile its callees again.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_KERNEL = {"error_model": "numpy", "cache": True, "nogil": True, "no_cfunc_wrapper": True}
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Recursion crashes Numba's cache: use a stack."""
    return numba.njit(**_KERNEL)(function)


def lean_kernel(function: Function) -> Function:
    """As `kernel`, for code that makes no array and so needs no reference counting.

    Counts are atomic, and on arrays that threads share they can cost ten times the work itself.
    """
    return numba.njit(**_KERNEL, _nrt=False)(function)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and so needs no Python wrapper or cache."""
    return numba.njit(**_INNER)(function)


def lean(function: Function) -> Function:
    """As `inner`, for code that makes no array. It is inlined, and counts no references."""
    return numba.njit(**_INNER, _nrt=False, forceinline=True)(function)


class _FirstRunNotice(event.Listener):
    """Numba sends this event only when its disk cache misses."""

    told = False

    def on_start(self, compiling: event.Event) -> None:
        if not self.told and compiling.data["dispatcher"].__module__.startswith("forewarn."):
            self.told = True
            log.warning("Compiling for this machine: up to about 20 s, and only this once.")

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
