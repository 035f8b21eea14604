"""`forewarn serve` in a process of its own, forked after the imports so that restarts are quick."""

import multiprocessing
import os
import sys
from unittest import mock

from numba.core.registry import cpu_target

import forewarn.service.server  # noqa: F401
from forewarn.cli import main

cpu_target.target_context.refresh()  # the imports that Numba would make at its first kernel


def launch(arguments, token, output):
    forks = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    context.set_forkserver_preload([__name__])
    process = context.Process(target=_serve, args=(arguments, token, output), daemon=True)
    # The fork server must import the same source as the tests, not an installed copy.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        process.start()
    return process


def _serve(arguments, token, output):
    sys.stdout = sys.stderr = output.open("a", buffering=1)
    sys.argv, os.environ["FOREWARN_TOKEN"] = ["forewarn", "serve", *map(str, arguments)], token
    main()
