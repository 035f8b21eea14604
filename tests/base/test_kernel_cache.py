"""The disk cache of compiled code, as fresh processes see it."""

import subprocess
import sys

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
