"""What happens when a kernel is first called: it is loaded, waited for, or left to Numba."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

from numba.core.caching import NullCache
from numba.core.runtime import rtsys

from forewarn.base.compiling.ahead import Compilers
from forewarn.base.compiling.cache import Store, processors
from forewarn.base.compiling.compiler import is_compiling
from forewarn.base.compiling.signatures import listed, signature_of
from forewarn.base.parallel import thread_count
from forewarn.base.progress import log

_WORTH_TELLING = 12_000  # bytes of Python code, which take about two seconds to compile

used: dict[str, Store] = {}  # by signature, in the order of this process's first calls
_missed: dict[str, int] = {}  # those that were not on disk, and their bytes of code


class Loader(NullCache):
    """Stands in for Numba's cache of one kernel. Numba calls it under its global lock."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.store = function, Store(function)

    def load_overload(self, arguments: Any, context: Any) -> Any:
        """Numba would first import all that its compiler knows, which takes 0.4 s."""
        rtsys.initialize(context)
        signature = signature_of(self._function, arguments)
        # A callee is part of its caller, and is not asked for once that is on disk.
        is_ours = self._function.__module__.startswith("forewarn.") and not is_compiling(context)
        if is_ours:
            used[signature] = self.store
        for processor in processors():
            if loaded := self.store.load(signature, processor):
                return loaded
        if not is_ours:
            return None
        _tell_once(signature, self.store)
        groups = [name for name, signatures in listed().items() if signature in signatures]
        if len(groups) == 1 and self.store.writable:
            _compilers(groups[0], os.getpid()).take_back(signature)
        return self.store.load(signature, processors()[0])

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        self.store.save(signature_of(self._function, arguments), compiled)


@cache
def _compilers(group: str, process: int) -> Compilers:
    """The other cores compile what is likely to be needed next. A fork needs its own."""
    return Compilers(listed()[group], processors()[0], thread_count() - 1)


def _tell_once(signature: str, store: Store) -> None:
    before = sum(_missed.values())
    _missed[signature] = store.code_size
    if before < _WORTH_TELLING <= sum(_missed.values()):
        remedy = (
            "The result is kept. `forewarn compile` does this for every feature at once"
            if store.writable
            else "This happens on every run until NUMBA_CACHE_DIR names a folder to write in"
        )
        log.warning(
            f"Compiling this feature, which takes some seconds. {remedy}.",
            extra={"about_data": False},
        )
