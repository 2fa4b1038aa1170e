"""Prints the seconds that each of some calls of an operator takes from Python, as `calls.rs` does from Rust."""

import sys
from collections.abc import Callable

import asc_ops
import ml_dtypes
import numpy as np
from measure import seconds


def main() -> None:
    operator, path, *numbers = sys.argv[1:]
    option, threads, count = map(int, numbers)
    x = np.load(path)
    x = x.view(ml_dtypes.bfloat16) if x.dtype.kind == "V" else x
    calls: dict[str, Callable[[], object]] = {
        "argsort": lambda: asc_ops.argsort(x, option),
        "sort": lambda: asc_ops.sort(x, option),
        "topk": lambda: asc_ops.topk(x, option),
        "top_k_top_p": lambda: asc_ops.top_k_top_p(x, option, 0.9),
        "route": lambda: asc_ops.route(x, option),
        "unique": lambda: asc_ops.unique(x, return_inverse=True, return_counts=True),
        "unique_by_key": lambda: asc_ops.unique_by_key(x, x),
    }
    asc_ops.set_num_threads(threads)
    print(*(seconds(calls[operator]) for _ in range(count)))


if __name__ == "__main__":
    main()
