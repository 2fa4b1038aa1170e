"""Prints the least seconds that NumPy's stable and default argsort take on a file.

It is a process of its own because NumPy chooses its instruction set as it is imported.
"""

import functools
import sys
import timeit

import numpy as np

if __name__ == "__main__":
    x = np.load(sys.argv[1])
    sorts = (functools.partial(np.argsort, x, stable=is_stable) for is_stable in (True, False))
    print(*(min(timeit.repeat(sort, number=1, repeat=3)) for sort in sorts))
