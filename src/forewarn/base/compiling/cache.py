"""Compiled kernels on disk: a file for each, named after all that went into it.

Numba's cache is not read where it cannot be written, suits one processor model only, and misses a
change to a callee in another file. No fault in this one stops the work.
"""

import inspect
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.extending import is_jitted
from numba.misc.appdirs import user_cache_dir

Processor = tuple[str, str]  # its model and its features, as LLVM names them

_COMMON = ("+avx2", "+bmi", "+bmi2", "+fma", "+lzcnt", "+popcnt")  # on x86 servers since 2015


def processors() -> list[Processor]:
    """This processor, and then the generic ones whose code it can run, the faster first."""
    _, model, features = cpu_target.target_context.codegen().magic_tuple()
    common = [",".join(_COMMON)] if set(_COMMON) <= set(features.split(",")) else []
    return [(model, features), *(("generic", each) for each in [*common, ""])]


class Store:
    """The files of one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def folders(self) -> list[Path]:
        """Where to read. They end with the first that may be written in."""
        beside = Path(inspect.getfile(self._function)).with_name("__pycache__")
        folders = []
        for folder in filter(None, [numba.config.CACHE_DIR, beside, user_cache_dir("forewarn")]):
            folders.append(Path(folder))
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
            if os.access(folder, os.W_OK):
                break
        return folders

    @property
    def writable(self) -> bool:
        return os.access(self.folders[-1], os.W_OK)

    def find(self, signature: str, processor: Processor) -> Path | None:
        with suppress(OSError):  # a kernel with no source file
            name = self._file_name(signature, processor)
            # Last first, since that is where a damaged file is made again.
            return next(filter(os.path.isfile, (each / name for each in self.folders[::-1])), None)
        return None

    def load(self, signature: str, processor: Processor) -> CompileResult | None:
        if path := self.find(signature, processor):
            with suppress(Exception):  # a damaged pickle can raise any error
                parts = pickle.loads(path.read_bytes())
                return CompileResult._rebuild(cpu_target.target_context, *parts)
        return None

    def save(self, signature: str, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:  # addresses, which no other process shares
            return
        with suppress(OSError):
            path = self.folders[-1] / self._file_name(signature, processors()[0])
            partial = path.with_suffix(f".{os.urandom(8).hex()}.partial")
            try:
                partial.write_bytes(serialize.dumps(compiled._reduce()))
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            caching._cache_log("[cache] data saved to %r", str(path))

    @property
    def code_size(self) -> int:
        """The bytes of Python code to compile, which the time to do so follows."""
        return sum(len(function.__code__.co_code) for function in self._reached)

    @cached_property
    def _reached(self) -> list[Any]:
        """The kernel's function, and all the compiled ones that it calls, however indirectly."""
        reached = [self._function]
        for function in reached:
            callees = (each.py_func for each in _globals_of(function) if is_jitted(each))
            reached += [each for each in callees if each not in reached]
        return reached

    @cached_property
    def _ingredients(self) -> list[Any]:
        """The kernel's file, its intrinsics' files, and the code and numbers of all it reaches."""
        files, parts = {inspect.getfile(self._function)}, []
        for function in self._reached:
            code, used = function.__code__, _globals_of(function)
            numbers = [each for each in (*used, *code.co_consts) if isinstance(each, int | float)]
            parts.append((code.co_code, code.co_names, numbers))
            files |= {inspect.getfile(each._defn) for each in used if hasattr(each, "_defn")}
        return [parts, sorted(sha256(Path(file).read_bytes()).digest() for file in files)]

    def _file_name(self, signature: str, processor: Processor) -> str:
        system = cpu_target.target_context.codegen().magic_tuple()[0]
        versions = numba.__version__, sys.implementation.cache_tag
        key = repr([signature, processor, system, versions, self._ingredients])
        return f"{self._function.__name__}.{sha256(key.encode()).hexdigest()[:24]}.nbc"


def _globals_of(function: Any) -> list[Any]:
    return [function.__globals__.get(name) for name in function.__code__.co_names]
