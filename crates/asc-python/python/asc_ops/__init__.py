"""Exact, stable sort, top-k, unique, sampling and routing for Ascend NPUs.

A `torch_npu` tensor is worked on where it is, on the current stream. Anything else is taken as a NumPy array, and runs
on the simulator.
"""

import os as _os

from . import _native
from ._arrays import set_num_threads
from ._kernel import Kernel, load_kernel
from ._native import __version__
from ._operators import Routing, TopK, UniqueByKey, argsort, route, sort, top_k_top_p, topk, unique, unique_by_key

__all__ = [
    "Kernel",
    "Routing",
    "TopK",
    "UniqueByKey",
    "__version__",
    "argsort",
    "load_kernel",
    "route",
    "set_num_threads",
    "sort",
    "top_k_top_p",
    "topk",
    "unique",
    "unique_by_key",
]

_os.register_at_fork(before=_native.before_fork, after_in_parent=_native.after_fork, after_in_child=_native.after_fork)
