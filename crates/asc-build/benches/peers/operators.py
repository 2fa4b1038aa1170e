"""Each operator as NumPy's and Paddle's users would write it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Paddle reads it as it is imported.
os.environ["OMP_NUM_THREADS"] = "1"
import paddle

Array = NDArray[Any]


@dataclass(frozen=True)
class Peers:
    """Functions of the input and the option. `exact` gives what we write to `result`; others may reorder ties."""

    result: str
    exact: Callable[[Array, int], Array]
    unstable: Callable[[Array, int], object] | None = None
    in_paddle: Callable[[Any, int], object] | None = None


def to_paddle(x: Array) -> Any:
    return paddle.to_tensor(x.view(np.uint16) if x.dtype.name == "bfloat16" else x)


def unstable_topk(x: Array, k: int) -> Array:
    best = np.argpartition(x, -k)[..., -k:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, -1)), -1)


def top_k_top_p(logits: Array, k: int) -> Array:
    best = np.sort(np.partition(logits, -k)[..., -k:])[..., ::-1]
    weights = np.exp(best - best[..., :1]).cumsum(-1)
    last = (weights < 0.9 * weights[..., -1:]).sum(-1, keepdims=True)
    return np.where(logits >= np.take_along_axis(best, last, -1), logits, -np.inf)


def route(ids: Array, experts: int) -> Array:
    # NumPy's stable sort of narrow integers is a radix sort.
    order = np.argsort(ids.astype(np.uint16), axis=None, kind="stable")
    np.empty_like(order)[order] = np.arange(ids.size)
    np.bincount(ids.ravel(), minlength=experts)
    return order


def unique_by_key(keys: Array, _option: int) -> Array:
    starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
    kept: list[Array] = [array[starts] for array in (keys, keys)]
    return kept[0]


PEERS = {
    "argsort": Peers("indices", lambda x, axis: np.argsort(x, axis, kind="stable"), np.argsort, paddle.argsort),
    "sort": Peers("values", lambda x, axis: np.sort(x, axis, kind="stable"), np.sort, paddle.sort),
    "topk": Peers("indices", lambda x, k: np.argsort(-x, kind="stable")[..., :k], unstable_topk, paddle.topk),
    "top_k_top_p": Peers("logits", top_k_top_p),
    "route": Peers("order", route),
    # Paddle's `unique` takes 11 s for 40,000 distinct elements, and its time grows with their square.
    "unique": Peers("values", lambda x, _: np.unique(x, return_inverse=True, return_counts=True)[0]),
    "unique_by_key": Peers("keys", unique_by_key, in_paddle=lambda x, _: paddle.unique_consecutive(x)),
}
