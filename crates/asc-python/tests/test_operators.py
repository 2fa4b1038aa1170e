"""The operators on NumPy arrays, against Paddle and NumPy."""

import doctest
import gc
import importlib.metadata
import inspect
import sys
import threading
import tracemalloc

import asc_ops
import ml_dtypes
import numpy as np
import paddle
import pytest
from numpy.testing import assert_array_equal

DTYPES = ["float16", "bfloat16", "float32", "float64", "int16", "int32", "int64", "uint8"]


def awkward(dtype, shape):
    """Any bits, with many ties, and the values at the ends of the order."""
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    pool = rng.integers(0, 256, (np.prod(shape, dtype=int) // 2 + 1) * dtype.itemsize, dtype=np.uint8).view(dtype)
    if dtype.kind in "iu":
        ends = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1]
    else:
        ends = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, ml_dtypes.finfo(dtype).smallest_subnormal]
    return np.where(rng.random(shape) < 0.2, rng.choice(np.array(ends, dtype), shape), rng.choice(pool, shape))


def to_paddle(x):
    # Paddle takes uint16 for the bits of bfloat16.
    tensor = paddle.to_tensor(x.view(np.uint16) if x.dtype.name == "bfloat16" else x)
    assert str(tensor.dtype) == f"paddle.{x.dtype.name}"
    return tensor


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape, actual.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((50, 33), -1), ((2, 20001), 1), ((7, 300, 5), 1), ((600, 3), 0)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_argsort_and_sort_match_paddle(dtype, shape, axis, descending):
    x = awkward(dtype, shape)
    expected = paddle.argsort(to_paddle(x), axis=axis, descending=descending, stable=True).numpy()
    assert_same_bits(asc_ops.argsort(x, axis=axis, descending=descending, stable=True), expected)
    assert_same_bits(asc_ops.sort(x, axis, descending), np.take_along_axis(x, expected, axis))


@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"largest": False, "sorted": False}])
def test_topk_has_paddles_values_and_the_lower_indices(options):
    x = np.random.default_rng(0).integers(0, 20, (40, 500)).astype(np.float32)
    values, indices = asc_ops.topk(x, 9, **options)
    assert_same_bits(values, paddle.topk(to_paddle(x), 9, **options | {"sorted": True})[0].numpy())
    axis = options.get("axis", -1)
    order = np.argsort(-x if options.get("largest", True) else x, axis, kind="stable")
    assert_same_bits(indices, order.take(range(9), axis))


@pytest.mark.parametrize("dtype", ["int64", "int32"])
@pytest.mark.parametrize(
    "wanted", [(True, True, True), (False, True, False), (True, False, False), (False, False, True)]
)
def test_unique_matches_paddle(wanted, dtype):
    x = np.random.default_rng(0).integers(-300, 300, (30, 200))
    expected = paddle.unique(to_paddle(x), *wanted, dtype=dtype)
    for ours, theirs in zip(asc_ops.unique(x, *wanted, dtype=getattr(np, dtype)), expected, strict=True):
        assert_same_bits(ours, theirs.numpy())


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(300, 1), (200, 5), (3, 90), (2, 40, 2), (3, 2, 70)])
def test_unique_slices_match_paddle(shape, axis):
    x = np.random.default_rng(0).integers(-1, 1, shape).astype(np.float32)
    values, inverse, counts = (each.numpy() for each in paddle.unique(to_paddle(x), False, True, True, axis))
    # Paddle's own index is of any occurrence, since it does not sort slices stably.
    expected = values, np.unique(inverse, return_index=True)[1], inverse, counts
    for ours, theirs in zip(asc_ops.unique(x, True, True, True, axis), expected, strict=True):
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0)])
def test_unique_slices_may_be_empty(shape):
    assert_same_bits(asc_ops.unique(np.zeros(shape, np.int16), axis=0), np.unique(np.zeros(shape, np.int16), axis=0))


def test_k_may_be_an_array():
    for k in (np.array([2]), np.int32(2), paddle.to_tensor([2])):
        assert_array_equal(asc_ops.topk([5.0, 9.0, 7.0], k).indices, [1, 2])


def test_the_version_is_the_wheels():
    assert asc_ops.__version__ == importlib.metadata.version("asc-python")


def test_unique_takes_all_nans_for_one_value():
    x = np.array([np.nan, 2, -np.nan, -0.0, 0, 2], np.float32)
    assert_same_bits(asc_ops.unique(x, axis=-1), np.array([-0.0, 2, np.nan], np.float32))
    assert_array_equal(asc_ops.unique(x, return_index=True)[1], [3, 1, 0])


def test_unique_by_key_carries_values_of_any_type():
    keys, flags = np.array([7, 7, 4, 4, 4, 7], np.int16), np.array([True, False, False, True, True, True])
    kept, (halves, bools), count = asc_ops.unique_by_key(keys, np.arange(6).astype("bfloat16"), flags)
    assert (kept.tolist(), bools.tolist(), count.shape, count) == ([7, 4, 7], [True, False, True], (), 3)
    assert_same_bits(halves, np.array([0, 2, 5], "bfloat16"))
    whole = asc_ops.unique_by_key(keys, trim=False)
    assert (whole.keys.shape, whole.keys[:3].tolist(), whole.values, whole.num_runs) == ((6,), [7, 4, 7], (), 3)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, [4, 4]),
        ({"k": 3}, [3, 3]),
        ({"p": 0.6}, [2, 2]),
        ({"k": np.array([2, 0], np.int32), "p": 0.6}, [1, 2]),
        ({"k": np.int64(3), "p": np.array([1, 0.1], np.float32)}, [3, 1]),
    ],
)
def test_top_k_top_p_keeps_the_likeliest(dtype, options, kept):
    logits, ranks = np.log([[0.25, 0.5, 0.1, 0.15]] * 2).astype(dtype), np.array([1, 0, 3, 2])
    expected = np.where(ranks < np.array(kept)[:, None], logits, np.array(-np.inf, dtype))
    assert_same_bits(asc_ops.top_k_top_p(logits, **options), expected)


@pytest.mark.parametrize(("dtype", "experts"), [("int32", 64), ("int64", range(8, 24))])
def test_route_groups_slots_by_expert(dtype, experts):
    ids = np.random.default_rng(0).integers(-1, 64, (8, 900)).astype(dtype).T
    order, inverse, counts = asc_ops.route(ids, experts)
    groups = [np.flatnonzero(ids == expert) for expert in (range(experts) if experts == 64 else experts)]
    kept, places = np.concatenate(groups), np.full(ids.size, -1)
    places[kept] = range(len(kept))
    assert_same_bits(order, np.pad(kept, (0, ids.size - len(kept)), constant_values=-1))
    assert_same_bits(inverse, places.reshape(ids.shape))
    assert counts.tolist() == [len(group) for group in groups]


@pytest.mark.parametrize("name", ["argsort", "sort", "topk", "unique"])
def test_arguments_are_paddles(name):
    def positional(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]

    assert positional(asc_ops) == positional(paddle)


ARRANGEMENTS = {
    "transposed": lambda x: x.T,
    "strided": lambda x: x[::-2, 1::3],
    "broadcast": lambda x: np.broadcast_to(x[0], (3, 20)),
    "big-endian": lambda x: x.astype(">f4"),
    "misaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1),
    "read-only": lambda x: np.frombuffer(x.tobytes(), np.float32),
    "list": lambda x: x.tolist(),
    "no rows": lambda x: x[:0],
    "no columns": lambda x: x[:, :0],
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_any_array_is_taken(arrangement):
    x = ARRANGEMENTS[arrangement](np.random.default_rng(0).random((9, 20), np.float32))
    assert_same_bits(asc_ops.argsort(x), np.argsort(x, kind="stable"))
    assert_array_equal(asc_ops.sort(x), np.sort(x))
    assert_array_equal(asc_ops.unique(x), np.unique(x))


def test_the_manuals_examples():
    failed, attempted = doctest.testfile("../../../docs/python.md")
    assert failed == 0 and attempted > 0


def test_a_number_stays_one():
    assert_same_bits(asc_ops.argsort(np.float32(5)), np.array(0))
    assert_same_bits(asc_ops.topk(np.array(5.0), 1).values, np.array(5.0))


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "exception", "words"),
    [
        (lambda: asc_ops.argsort(X, axis=2), ValueError, "axis 2 is out of range"),
        (lambda: asc_ops.argsort(X, axis=1.0), TypeError, "integer"),
        (lambda: asc_ops.sort(X.astype(np.int8)), TypeError, "int8 is not supported; use float16"),
        (lambda: asc_ops.sort(X.astype(complex)), TypeError, "complex128 is not supported"),
        (lambda: asc_ops.unique_by_key(X, X.astype(object)), TypeError, "object is not supported"),
        (lambda: asc_ops.topk(X, -1), ValueError, "k must be at least 1"),
        (lambda: asc_ops.topk(X, 4), ValueError, "length of 3"),
        (lambda: asc_ops.unique(X, dtype="float32"), TypeError, "int32 or int64"),
        (lambda: asc_ops.unique(X, axis=-3), ValueError, "out of range"),
        (lambda: asc_ops.topk(X, np.array([1.0])), TypeError, "k must be an integer"),
        (lambda: asc_ops.topk(X, np.array([1, 2])), TypeError, "an array of one integer"),
        (lambda: asc_ops.topk(X, np.ma.array([2], mask=[1])), TypeError, "not masked_array"),
        (lambda: asc_ops.unique_by_key(X, X[0]), ValueError, "6 keys"),
        (lambda: asc_ops.argsort(None), TypeError, "None"),
        (lambda: asc_ops.top_k_top_p(X, k=1.5), TypeError, "integer"),
        (lambda: asc_ops.top_k_top_p(X, p=np.array([0.5, 0.5])), TypeError, "p must be float32, not float64"),
        (lambda: asc_ops.top_k_top_p(X, k=[1, 2, 3]), ValueError, r"k must have the shape \(2,\)"),
        (lambda: asc_ops.top_k_top_p(X, p=90), ValueError, "p must be from 0 to 1, but is 90"),
        (lambda: asc_ops.top_k_top_p(X, p=np.float32(-0.1)), ValueError, "from 0 to 1"),
        (lambda: asc_ops.top_k_top_p(X, p=np.nan), ValueError, "from 0 to 1, but is NaN"),
        (lambda: asc_ops.top_k_top_p(X, p=[0.5, 90]), ValueError, "from 0 to 1, but is 90"),
        (lambda: asc_ops.top_k_top_p(X, p=True), TypeError, "p must be a number, not True"),
        (lambda: asc_ops.top_k_top_p(X, k=2**63), OverflowError, "k must be from"),
        (lambda: asc_ops.top_k_top_p(X, k=True), TypeError, "k must be an integer, not True"),
        (lambda: asc_ops.topk(X, True), TypeError, "k must be an integer, not True"),
        (lambda: asc_ops.topk(X, 2**64 + 1), OverflowError, "k must be from"),
        (lambda: asc_ops.sort(X, True), TypeError, "axis must be an integer, not True"),
        (lambda: asc_ops.argsort(X, 2**64), OverflowError, "axis must be from"),
        (lambda: asc_ops.route([1], 2**32 + 4), OverflowError, "experts must be from"),
        (lambda: asc_ops.route([1], True), TypeError, "experts must be an integer"),
        (lambda: asc_ops.set_num_threads(2**64), OverflowError, "threads must be from"),
        (lambda: asc_ops.route(X, 4), TypeError, "int32 or int64"),
        (lambda: asc_ops.route([1], 0), ValueError, "1 to 10240 ids"),
        (lambda: asc_ops.route([1], range(0, 8, 2)), ValueError, "consecutive"),
        (lambda: asc_ops.set_num_threads(0), ValueError, "at least 1"),
    ],
)
def test_mistakes_raise_the_usual_exceptions(call, exception, words):
    with pytest.raises(exception, match=words):
        call()


def test_a_result_is_writable_and_outlives_later_calls():
    x = np.arange(1 << 18, dtype=np.float32).reshape(-1, 256)
    row = asc_ops.argsort(x)[5]
    gc.collect()
    asc_ops.argsort(-x)
    row += 1
    assert_array_equal(row, np.arange(1, 257))


def test_a_repeated_call_plans_nothing_and_copies_nothing():
    x = np.zeros((1001, 256), np.float32)
    asc_ops.argsort(x)
    plans = asc_ops._operators._plan.cache_info().misses
    tracemalloc.start()
    asc_ops.argsort(x)
    _, numpys_peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert asc_ops._operators._plan.cache_info().misses == plans
    assert numpys_peak < x.nbytes / 10


def test_other_threads_run_during_a_call():
    x, results, has_run = np.random.default_rng(0).random(1 << 16, np.float32), [], False
    asc_ops.argsort(x)

    def work():
        while not has_run and len(results) < 1000:
            results.append(asc_ops.argsort(x))

    # With this, the worker keeps the GIL until it gives it up or ends.
    worker, interval = threading.Thread(target=work), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    worker.start()
    has_run = True
    sys.setswitchinterval(interval)
    worker.join()
    assert len(results) < 1000
    assert_array_equal(results[0], np.argsort(x, kind="stable"))


def test_conversion_to_an_array_loses_nothing():
    for lossy in (None, np.ma.array([3, 1, 2], mask=[0, 1, 0])):
        with pytest.raises(TypeError, match="an array is needed"):
            asc_ops.unique_by_key([1, 1, 2], lossy)
    result = asc_ops.sort(paddle.to_tensor([1.0, -2.0, -3.0]).astype("bfloat16"))
    assert result.dtype == ml_dtypes.bfloat16 and result.astype(float).tolist() == [-3, -2, 1]
    assert asc_ops.top_k_top_p(np.float32([[0, 9], [1, 1]]), p=[0.5, 1]).tolist() == [[-np.inf, 9], [1, 1]]
