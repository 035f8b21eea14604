"""`compile` leaves nothing to compile. The monitor's share is in service/test_compiled.py."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from list_signatures import OUT_OF_DATE, forget_kernels, unlisted

import forewarn
from forewarn.api import compiling
from forewarn.api.rehearsals import REHEARSALS
from forewarn.base.compiling import loading
from forewarn.base.compiling.cache import Store, processors
from forewarn.base.compiling.signatures import listed, resolved, signature_of

SOURCE = Path(forewarn.__file__).parent


def kernels():
    for path in SOURCE.rglob("*.py"):
        if "kernel\ndef " in path.read_text():
            name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
            for each in vars(importlib.import_module(name)).values():
                if isinstance(getattr(each, "_cache", None), loading.Loader):
                    yield each.py_func


def test_the_rehearsals_reach_every_kernel_and_only_as_listed():
    forget_kernels()
    for rehearse in REHEARSALS.values():
        list(rehearse())
    reached = {function for store in loading.used.values() for function in store._reached}
    assert len(reached) > 30 and not set(kernels()) - reached, "Add a use to api/rehearsals.py."
    assert not unlisted(), OUT_OF_DATE


def test_each_listed_signature_reads_back_as_it_was_written():
    for signature in (signature for group in listed().values() for signature in group):
        kernel, arguments = resolved(signature)
        assert signature_of(kernel.py_func, arguments) == signature, OUT_OF_DATE


def test_what_is_compiled_serves_another_processor(cli, monkeypatch, tmp_path):
    """With one small feature, which the list lacks, in place of them all."""
    script = "import forewarn; print(round(forewarn.bayesian_score(8, 2, 2, 8), 3))"
    kernel = importlib.import_module("forewarn.patterns.score")._score_with_priors
    forget_kernels()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(kernel._cache, "store", Store(kernel.py_func))
    monkeypatch.setattr(compiling, "listed", dict)
    monkeypatch.setattr(loading, "listed", dict)
    monkeypatch.setattr(
        compiling, "REHEARSALS", {"": lambda: [forewarn.bayesian_score(1, 1, 1, 1)]}
    )
    ran = cli("compile")
    assert ran.code == 0 and str(tmp_path) in ran.out
    files = set(tmp_path.iterdir())
    assert len(files) == len(set(processors()[:2]))

    another = {"NUMBA_CPU_FEATURES": f"{processors()[1][1]},+sse2", "NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-c", script]
    there = subprocess.run(command, env=os.environ | another, capture_output=True, text=True)
    assert there.stdout == "0.965\n" and set(tmp_path.iterdir()) == files


def test_it_refuses_where_nothing_can_be_kept(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(forewarn.OptionError, match="NUMBA_CACHE_DIR"):
        forewarn.compile()
