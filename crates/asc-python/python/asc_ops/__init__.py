"""Exact, stable sort, top-k and unique for Ascend NPUs.

A `torch_npu` tensor is worked on where it is, on the current stream. Anything else is taken as a NumPy array, and runs
on the simulator.
"""

from ._arrays import set_num_threads
from ._kernel import Kernel, load_kernel
from ._operators import TopK, UniqueByKey, argsort, sort, topk, unique, unique_by_key

__all__ = [
    "Kernel",
    "TopK",
    "UniqueByKey",
    "argsort",
    "load_kernel",
    "set_num_threads",
    "sort",
    "topk",
    "unique",
    "unique_by_key",
]
