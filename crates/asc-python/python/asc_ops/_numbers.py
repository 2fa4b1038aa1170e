"""Options that are numbers. One that does not fit is refused, never wrapped or cut."""

import operator
from typing import Any

import numpy as np

from . import _native

INT32 = range(-(2**31), 2**31)
INT64 = range(-(2**63), 2**63)
UINT64 = range(2**64)


def integer(name: str, given: Any, within: range = INT64) -> int:
    if type(given) is not int and (isinstance(given, bool | np.bool_) or not hasattr(given, "__index__")):
        raise TypeError(f"{name} must be an integer, not {given!r}")
    number = operator.index(given)
    if not within.start <= number < within.stop:
        raise OverflowError(f"{name} must be from {within[0]} to {within[-1]}")
    return number


def probability(name: str, given: Any) -> float:
    if isinstance(given, bool | np.bool_):
        raise TypeError(f"{name} must be a number, not {given!r}")
    return _native.probability(given)
