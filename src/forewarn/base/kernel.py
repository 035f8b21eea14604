"""The decorators for compiled code: serial, free of the GIL, and cached on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from zlib import crc32

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from forewarn.base.compiling.compiler import KernelCompiler
from forewarn.base.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Widens an index in a kernel, where a second integer type would compile its callees again.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]

_ALWAYS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": KernelCompiler}
_KERNEL = {**_ALWAYS, "nogil": True}
_INNER = {**_ALWAYS, "no_cpython_wrapper": True}


class _Cache(FunctionCache):
    """Numba's disk cache, with things for which it has no option. No fault in it stops the work."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Skip importing all that the compiler knows, which takes 0.4 s. A miss still does."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # a damaged pickle can raise any error
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that cannot be replaced
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Numba watches only a kernel's own file, so an upgrade could leave stale callees in it."""
        return super()._index_key(signature, codegen), _ingredients(self._py_func)


def _ingredients(function: Any) -> int:
    """A checksum of the compiled functions that this one reaches, and of the numbers they use."""
    reached, parts = [function], []
    for each in reached:
        code = each.__code__
        used = [each.__globals__.get(name) for name in code.co_names]
        numbers = [value for value in (*used, *code.co_consts) if isinstance(value, int | float)]
        parts.append((code.co_code, code.co_names, numbers))
        reached += [one.py_func for one in used if is_jitted(one) and one.py_func not in reached]
    return crc32(repr(parts).encode())


def _cached(function: Function, **options: bool) -> Function:
    compiled = numba.njit(**_KERNEL, **options)(function)
    with suppress(RuntimeError):  # Numba found no folder that it may write in
        compiled._cache = _Cache(function)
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


class _FirstRunNotice(event.Listener):
    """Numba sends this event only when its disk cache misses."""

    told = False

    def on_start(self, compiling: event.Event) -> None:
        compiled = compiling.data["dispatcher"]
        if not self.told and compiled.__module__.startswith("forewarn."):
            self.told = True
            how_often = (
                "and only this once"
                if compiled.stats.cache_path
                else "on every run until NUMBA_CACHE_DIR names a folder that may be written in"
            )
            log.warning(
                f"Compiling for this machine: up to about 20 s, {how_often}.",
                extra={"about_data": False},
            )

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
