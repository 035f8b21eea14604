"""What makes a first run short, behind the decorators of `base/kernel.py`.

`compiler` spares Numba repeated work, and `cache` keeps its results. `signatures` lists the types
that each kernel is called with, so that `ahead` can compile it on another core before it is needed.
"""
