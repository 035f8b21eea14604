"""The decorators for compiled code: serial, free of the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

from forewarn.base.compiling.compiler import KernelCompiler
from forewarn.base.compiling.loading import Loader

Function = TypeVar("Function", bound=Callable[..., Any])

# Widens an index in a kernel, where a second integer type would compile its callees again.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_ALWAYS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}
_KERNEL = {**_ALWAYS, "nogil": True}
_INNER = {**_ALWAYS, "no_cpython_wrapper": True}


def _cached(function: Function, **options: bool) -> Function:
    compiled = numba.njit(**_KERNEL, **options)(function)
    compiled._cache = Loader(function)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Recursion crashes Numba's cache: use a stack."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """As `kernel`, for code that makes no array and so needs no reference counting.

    Counts are atomic, and on arrays that threads share they can cost ten times the work itself.
    """
    return _cached(function, _nrt=False)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and so needs no Python wrapper or cache."""
    return numba.njit(**_INNER)(function)


def lean(function: Function) -> Function:
    """As `inner`, for code that makes no array. It is inlined, and counts no references."""
    return numba.njit(**_INNER, _nrt=False, forceinline=True)(function)
