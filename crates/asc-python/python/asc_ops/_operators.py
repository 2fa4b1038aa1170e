"""The built-in operators. Where Paddle has one, its arguments are those here; `name` is taken and ignored."""

import functools
import math
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, Place, place_of
from ._native import Plan
from ._numbers import INT32, integer, probability


class TopK(NamedTuple):
    values: Array
    indices: Array


class UniqueByKey(NamedTuple):
    keys: Array
    values: tuple[Array, ...]
    num_runs: Array
    """A 0-D int64 array."""


class Routing(NamedTuple):
    """All are int64. A slot is a position among the flattened ids."""

    order: Array
    """The slots by expert, and within an expert in their input order. Then -1 for each slot that is dropped."""
    inverse: Array
    """For each slot, its place in `order`, or -1 if it is dropped."""
    counts: Array
    """How many slots each expert has."""


_LEFT_OUT = object()


@functools.lru_cache(maxsize=1024)
def _plan(make: Callable[..., Plan], *arguments: Hashable) -> Plan:
    return make(*arguments)


def _run(make: Callable[..., Plan], arrays: Sequence[Array], *options: Hashable) -> list[Array]:
    place = place_of(array for array in arrays if array is not _LEFT_OUT)
    dense = [None if array is _LEFT_OUT else place.dense(array) for array in arrays]
    views = [None if array is None else place.view(array) for array in dense]
    plan = _plan(make, place.device(), *(view and view[0] for view in views), *options)
    return [place.adopt(buffer) for buffer in plan.run([view for view in views if view])]


def _typed(place: Place, name: str, array: Array, *dtypes: str) -> Array:
    array = place.dense(array)
    (dtype, _), _ = place.view(array)
    if dtype not in dtypes:
        raise TypeError(f"{name} must be {' or '.join(dtypes)}, not {dtype}")
    return array


def argsort(x: Array, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None) -> Array:
    """The int64 indices that would sort `x` along `axis`. NaN is the largest, and ties always keep their order."""
    [indices] = _run(Plan.argsort, [x], integer("axis", axis), bool(descending))
    return indices


def sort(x: Array, axis: int = -1, descending: bool = False, stable: bool = False, name: str | None = None) -> Array:
    """The elements of `x`, bit for bit, in the order of `argsort`."""
    _, values = _run(Plan.sort, [x], integer("axis", axis), bool(descending))
    return values


def topk(
    x: Array,
    k: int | Array,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> TopK:
    """The `k` largest or smallest along `axis`, by default the last. They are sorted, with ties to the lower index.

    `k` may be an array of one element, which the host waits for.
    """
    if hasattr(k, "item") and hasattr(k, "shape") and math.prod(k.shape) == 1 and not np.ma.is_masked(k):
        k = k.item()
    if not isinstance(k, int):
        raise TypeError(f"k must be an integer, or an array of one integer, not {k!r}")
    if integer("k", k) < 1:
        raise ValueError(f"k must be at least 1, but is {k}")
    indices, values = _run(Plan.topk, [x], k, -1 if axis is None else integer("axis", axis), bool(largest))
    return TopK(values, indices)


def unique_by_key(keys: Array, *values: Array, trim: bool = True) -> UniqueByKey:
    """The first key of each run of equal neighbours, and that position of each value array. All are flattened.

    Cutting the results to the number of runs makes the host wait for a card. With `trim=False` they are as long as
    the input, and only their first `num_runs` elements are set.
    """
    count, *kept = _run(Plan.unique_by_key, [keys, *values])
    end = int(count) if trim else None
    return UniqueByKey(kept[0][:end], tuple(array[:end] for array in kept[1:]), count)


def _slice_ranks(place: Place, slices: Array) -> Array:
    """A number for each of `slices` that orders them as their elements do, from the first."""
    count, width = slices.shape[0], math.prod(slices.shape[1:])
    ranks = slices.reshape((count, width)) if width else place.new("int64", (count, 1), 0)
    while width > 1:
        # Elements are ranked among all, and then joined in pairs.
        _, _, inverse, _ = _run(Plan.unique, [ranks])
        ranks = inverse[:, ::2] * (count * width)
        ranks[:, : width // 2] += inverse[:, 1::2]
        width = ranks.shape[1]
    return ranks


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

    With an `axis`, it gives the distinct slices along that. As in Paddle, they are ordered by their elements once that
    axis is swapped with the first.

    If any is asked for, it gives a tuple that goes on with: where each value first occurs, where each element went,
    and how often each value occurs. Those are of `dtype`, which is int32 or int64.
    """
    index_type = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]
    if index_type not in ("int32", "int64"):
        raise TypeError(f"dtype must be int32 or int64, not {dtype}")
    place = place_of([x])
    x = place.dense(x)
    if axis is not None and not -max(x.ndim, 1) <= integer("axis", axis) < max(x.ndim, 1):
        raise ValueError(f"axis {axis} is out of range for a tensor of rank {x.ndim}")
    slices = x.swapaxes(0, axis) if axis is not None and x.ndim > 1 else None
    count, values, inverse, counts = _run(Plan.unique, [x if slices is None else _slice_ranks(place, slices)])
    inverse, end = inverse.reshape(-1), int(count)
    values, extras = values[:end], []
    if return_index or slices is not None:
        origins, grouped = _run(Plan.sort, [inverse], -1, False)
        firsts = unique_by_key(grouped, origins, trim=False).values[0][:end]
        values = values if slices is None else place.dense(slices[firsts].swapaxes(0, axis))
        extras += [firsts] if return_index else []
    if return_inverse:
        extras.append(inverse)
    if return_counts:
        extras.append(counts[:end])
    if index_type == "int32":
        extras = [place.to_int32(extra) for extra in extras]
    return (values, *extras) if extras else values


def top_k_top_p(logits: Array, k: int | Array | None = None, p: float | Array | None = None) -> Array:
    """The logits, with minus infinity for those that top-k and then top-p drop from each row of the last axis.

    `k` and `p` are each a number, or an array with an element for each row, which the host never reads: int32 or
    int64, and float32. Top-k keeps all that tie with the kth largest, and a k below 1 keeps all. Top-p keeps at
    least one, and a p that is a number must be from 0 to 1.
    """
    place = place_of(given for given in (logits, k, p) if not isinstance(given, numbers.Real | None))
    logits = _typed(place, "logits", logits, "float16", "bfloat16", "float32")
    rows = tuple(logits.shape[:-1])

    def per_row(name: str, given: Any, convert: Callable[[str, Any], float], *dtypes: str) -> Array:
        if given is None or isinstance(given, numbers.Real):
            return _LEFT_OUT if given is None else place.new(dtypes[0], rows, convert(name, given))
        given = _typed(place, name, given, *dtypes)
        if tuple(given.shape) != rows:
            raise ValueError(f"{name} must have the shape {rows}, not {tuple(given.shape)}")
        return given

    if isinstance(p, list | tuple):
        p = np.vectorize(functools.partial(probability, "p"), [np.float32])(np.array(p, object))
    ks, ps = per_row("k", k, integer, "int64", "int32"), per_row("p", p, probability, "float32")
    [filtered] = _run(Plan.top_k_top_p, [logits, ks, ps])
    return filtered


def route(expert_ids: Array, experts: int | range) -> Routing:
    """Groups the slots of a mixture of experts by their int32 or int64 ids.

    `experts` is their number, or the range that this rank has. Slots with any other id are dropped.
    """
    experts = experts if isinstance(experts, range) else range(integer("experts", experts))
    if experts.step != 1:
        raise ValueError(f"the experts must be consecutive, but are {experts}")
    ids = _typed(place_of([expert_ids]), "expert_ids", expert_ids, "int32", "int64")
    return Routing(*_run(Plan.route, [ids], *(integer("experts", end, INT32) for end in (experts.start, experts.stop))))
