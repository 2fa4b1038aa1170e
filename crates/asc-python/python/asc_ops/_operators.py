"""The built-in operators. Where Paddle has one, its arguments are those here; `name` is taken and ignored."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ._arrays import Array, place_of
from ._native import Plan


class TopK(NamedTuple):
    values: Array
    indices: Array


class UniqueByKey(NamedTuple):
    keys: Array
    values: tuple[Array, ...]
    num_runs: Array
    """A 0-D int64 array."""


@functools.lru_cache(maxsize=1024)
def _plan(make: Callable[..., Plan], *arguments: Hashable) -> Plan:
    return make(*arguments)


def _run(make: Callable[..., Plan], arrays: Sequence[Array], *options: Hashable) -> list[Array]:
    place = place_of(arrays)
    dense = [place.dense(array) for array in arrays]
    views = [place.view(array) for array in dense]
    plan = _plan(make, place.device(), *(layout for layout, _ in views), *options)
    return [place.adopt(buffer) for buffer in plan.run(views)]


def argsort(x: Array, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None) -> Array:
    """The int64 indices that would sort `x` along `axis`. NaN is the largest, and ties always keep their order."""
    [indices] = _run(Plan.argsort, [x], operator.index(axis), bool(descending))
    return indices


def sort(x: Array, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None) -> Array:
    """The elements of `x`, bit for bit, in the order of `argsort`."""
    _, values = _run(Plan.sort, [x], operator.index(axis), bool(descending))
    return values


def topk(
    x: Array, k: int, axis: int | None = None, largest: bool = True, sorted: bool = True, name: str | None = None
) -> TopK:
    """The `k` largest or smallest along `axis`, by default the last. They are sorted, with ties to the lower index."""
    if operator.index(k) < 1:
        raise ValueError(f"k must be at least 1, but is {k}")
    indices, values = _run(Plan.topk, [x], int(k), -1 if axis is None else operator.index(axis), bool(largest))
    return TopK(values, indices)


def unique_by_key(keys: Array, *values: Array, trim: bool = True) -> UniqueByKey:
    """The first key of each run of equal neighbours, and that position of each value array. All are flattened.

    Cutting the results to the number of runs makes the host wait for a card. With `trim=False` they are as long as
    the input, and only their first `num_runs` elements are set.
    """
    count, *kept = _run(Plan.unique_by_key, [keys, *values])
    end = int(count) if trim else None
    return UniqueByKey(kept[0][:end], tuple(array[:end] for array in kept[1:]), count)


def unique(
    x: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct values of the flattened `x`, ascending, with all NaNs as one. The host waits for their number.

    If any is asked for, it gives a tuple that goes on with: where each value first occurs, where each element went,
    and how often each value occurs. Those are of `dtype`, which is int32 or int64.
    """
    index_type = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]
    if index_type not in ("int32", "int64"):
        raise TypeError(f"dtype must be int32 or int64, not {dtype}")
    place = place_of([x])
    x = place.dense(x)
    if axis is not None and not -x.ndim <= operator.index(axis) < x.ndim:
        raise ValueError(f"axis {axis} is out of range for a tensor of rank {x.ndim}")
    if axis is not None and x.ndim > 1:
        raise NotImplementedError("unique works on elements, not on slices along an axis")
    count, values, inverse, counts = _run(Plan.unique, [x])
    inverse, end = inverse.reshape(-1), int(count)
    extras = []
    if return_index:
        origins, grouped = _run(Plan.sort, [inverse], -1, False)
        extras.append(unique_by_key(grouped, origins, trim=False).values[0][:end])
    if return_inverse:
        extras.append(inverse)
    if return_counts:
        extras.append(counts[:end])
    if index_type == "int32":
        extras = [place.to_int32(extra) for extra in extras]
    return (values[:end], *extras) if extras else values[:end]
