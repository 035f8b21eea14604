"""The decorators for compiled code: serial, free of the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Recursion crashes Numba's cache: use a stack."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and so needs no Python wrapper or cache."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
