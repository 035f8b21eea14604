"""The disk cache of compiled code, as fresh processes see it."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

from forewarn.base.compiling import loading
from forewarn.base.compiling.ahead import Compilers
from forewarn.base.kernel import kernel

CALLER = """
import sys
from callee import scaled
from forewarn.base.kernel import kernel

@kernel
def twice(number):
    return 2 * scaled(number)

print(twice(1), len(twice.stats.cache_hits), "numba.np.linalg" in sys.modules)
"""
CALLEE = """
from forewarn.base.kernel import inner

SCALE = {}

@inner
def scaled(number):
    return SCALE * number
"""


def test_a_kernel_loads_without_the_compiler_until_a_callee_changes(tmp_path):
    def run(scale):
        (tmp_path / "callee.py").write_text(CALLEE.format(scale))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert run(3) == ["6", "0", "True"]
    assert run(3) == ["6", "1", "False"]
    assert run(5) == ["10", "0", "True"]


def doubled(number):
    return 2 * number


@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch, kept):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(doubled)(1)
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    assert kernel(doubled)(2) == 4
    again = kernel(doubled)
    assert again(3) == 6 and again.stats.cache_hits


def test_a_cache_is_read_where_nothing_can_be_written(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(doubled)(1)
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(Path, "write_bytes", refuse)
    after = kernel(doubled)
    assert after(2) == 4 and after(0.5) == 1
    assert (len(after.stats.cache_hits), len(after.stats.cache_misses)) == (1, 1)


def test_the_notice_comes_once_and_not_for_a_moment_of_work(monkeypatch, caplog):
    monkeypatch.setattr(loading, "_missed", {})
    told = []
    for signature, size in enumerate([300, 50_000, 50_000]):
        loading._tell_once(str(signature), SimpleNamespace(code_size=size, writable=True))
        told.append(caplog.text.count("Compiling"))
    assert told == [0, 1, 1]


def test_nothing_waits_for_a_process_that_could_not_start(monkeypatch):
    monkeypatch.setattr(sys, "executable", "no such program")
    compilers = Compilers(["first", "second"], ("generic", ""), 1)
    compilers.join()
    compilers.take_back("first")
    assert list(compilers._in_hand) == ["second"]


stored_doubling = None


def quadrupled(number):
    return stored_doubling(stored_doubling(number))


def test_python_can_call_a_stored_kernel_that_was_first_loaded_as_a_callee(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(doubled)(1)
    monkeypatch.setitem(globals(), "stored_doubling", kernel(doubled))
    assert kernel(quadrupled)(3) == 12
    assert stored_doubling(4) == 8 and stored_doubling.stats.cache_hits
