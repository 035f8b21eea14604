"""The disk cache of compiled code, as fresh processes see it."""

import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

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


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_cache_is_made_again(tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(doubled)(1)
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert kernel(doubled)(2) == 4
    again = kernel(doubled)
    assert again(3) == 6 and again.stats.cache_hits


def test_a_kernel_runs_where_nothing_can_be_written(tmp_path, monkeypatch):
    def refuse(*arguments, **keywords):
        raise PermissionError

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    before = kernel(doubled)
    monkeypatch.setattr(caching.tempfile, "TemporaryFile", refuse)
    assert before(1) == 2 and not list(Path(before.stats.cache_path).iterdir())
    after = kernel(doubled)
    assert after(2) == 4 and after.stats.cache_path is None


stored_doubling = None


def quadrupled(number):
    return stored_doubling(stored_doubling(number))


def test_python_can_call_a_stored_kernel_that_was_first_loaded_as_a_callee(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(doubled)(1)
    monkeypatch.setitem(globals(), "stored_doubling", kernel(doubled))
    assert kernel(quadrupled)(3) == 12
    assert stored_doubling(4) == 8 and stored_doubling.stats.cache_hits
