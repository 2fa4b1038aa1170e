"""Tensors on a card, against stand-ins for torch_npu and CANN."""

import sys
from pathlib import Path

import asc_ops
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from stand_in_torch import FRACTAL_NZ, Torch

STAND_IN = Path(__file__).resolve().parents[2] / "asc-build/tests/stand-in/cann"
X = np.random.default_rng(0).random((3, 5000), np.float32)


@pytest.fixture(scope="module")
def cann(artifacts, tmp_path_factory):
    root = tmp_path_factory.mktemp("cann")
    (root / "lib64").mkdir()
    (root / "lib64/libascendcl.so").symlink_to(artifacts["libcann_stand_in.so"])
    for part in STAND_IN.iterdir():
        (root / part.name).symlink_to(part)
    return root


@pytest.fixture(scope="module")
def torch(cann):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASCEND_HOME_PATH", str(cann))
        patch.setenv("ASC_CACHE_DIR", str(cann / "cache"))
        patch.setenv("STAND_IN_LOG", str(cann / "calls.log"))
        torch = Torch(cann / "lib64/libascendcl.so", index=1)
        patch.setitem(sys.modules, "torch", torch)
        patch.setitem(sys.modules, "torch_npu", torch)
        yield torch


def calls_during(cann, work):
    (cann / "calls.log").write_text("")
    return work(), (cann / "calls.log").read_text().splitlines()


def test_a_call_only_allocates_from_torch_and_launches_on_the_current_stream(cann, torch):
    x = torch.tensor(X)
    turns = ("aclmdlRICaptureGetInfo", "aclrtRegStream", "aclrtCreateEvent", "aclrtStreamWaitEvent", "aclrtRecordEvent")
    allowed = ("aclrtGet", "aclrtMalloc", "aclrtMemcpy up", "launch", "register", "bisheng", *turns)
    indices, calls = calls_during(cann, lambda: asc_ops.argsort(x))
    assert [call for call in calls if not call.startswith(allowed)] == []
    assert (indices.dtype, indices.device.index) == (torch.int64, 1)
    assert_array_equal(indices.numpy(), np.argsort(X, kind="stable"))

    torch.stream, x = torch.make("aclrtCreateStream"), torch.tensor(-X)
    indices, calls = calls_during(cann, lambda: asc_ops.argsort(x))
    assert {call.split()[3] for call in calls if call.startswith("launch")} == {hex(torch.stream)}
    assert [call for call in calls if not call.startswith(allowed) or call.startswith(("register", "bisheng"))] == []
    assert "aclrtStreamWaitEvent ok" in calls, "the barrier kernel waits for the one on the other stream"
    assert_array_equal(indices.numpy(), np.argsort(-X, kind="stable"))


@pytest.mark.parametrize("properties", [{"strided": True}, {"format": FRACTAL_NZ}, {"requires_grad": True}])
def test_any_tensor_is_taken(torch, properties):
    values, indices = asc_ops.topk(torch.tensor(X, **properties), 3)
    assert_array_equal(values.numpy(), -np.sort(-X)[:, :3], strict=True)
    assert_array_equal(indices.numpy(), np.argsort(-X, kind="stable")[:, :3], strict=True)


def test_odd_sizes_and_empty_tensors(torch):
    halves = np.array([3, -1, 2], ml_dtypes.bfloat16)
    assert_array_equal(asc_ops.sort(torch.tensor(halves)).numpy(), halves[[1, 2, 0]], strict=True)
    assert asc_ops.argsort(torch.tensor(X[:0])).shape == (0, 5000)


def test_the_count_is_read_only_to_trim(cann, torch):
    keys = torch.tensor(np.array([5, 5, 1, 5], np.float32))
    kept, calls = calls_during(cann, lambda: asc_ops.unique_by_key(keys, trim=False))
    assert not any(call.startswith(("aclrtSynchronize", "aclrtMemcpy down")) for call in calls)
    assert (kept.keys.shape, int(kept.num_runs)) == ((4,), 3)
    assert asc_ops.unique_by_key(keys).keys.numpy().tolist() == [5, 1, 5]
    found = asc_ops.unique(keys, return_inverse=True, return_counts=True, dtype=torch.int32)
    assert [each.numpy().tolist() for each in found] == [[1, 5], [1, 1, 0, 1], [1, 3]]
    assert found[1].dtype == torch.int32
    columns = np.array([[2, 1, 2], [7, 8, 7], [0, 0, 0]], np.int32)
    assert_array_equal(asc_ops.unique(torch.tensor(columns), axis=1).numpy(), columns[:, [1, 0]])


def test_sampling_and_routing_never_wait(cann, torch):
    logits, ks, ids = map(torch.tensor, (X, np.array([1, 2, 3]), np.array([2, 0, 9, 2], np.int32)))
    (filtered, routing), calls = calls_during(
        cann, lambda: (asc_ops.top_k_top_p(logits, ks, 1.0), asc_ops.route(ids, 3))
    )
    assert not any(call.startswith(("aclrtSynchronize", "aclrtMemcpy down")) for call in calls)
    assert_array_equal(filtered.numpy(), np.where(np.argsort(np.argsort(-X)) < [[1], [2], [3]], X, -np.inf))
    assert [each.numpy().tolist() for each in routing] == [[1, 0, 3, -1], [1, 0, -1, 2], [1, 0, 2]]


def test_an_authors_kernel_runs_on_the_card(built, torch):
    bump, numbers = asc_ops.load_kernel(built / "bump.kernel"), np.arange(1, 4, dtype=np.int32)
    x, old = bump(torch.tensor(numbers), by=-10, most=2)
    assert (x.numpy().tolist(), old.numpy().tolist()) == ([-9, -8, 3], [1, 2, 0, 0])
    with pytest.raises(ValueError, match="contiguous, writable"):
        bump(torch.tensor(numbers, strided=True), by=1, most=2)


def test_failures_keep_their_cause(torch, monkeypatch):
    x = torch.tensor(X)
    with pytest.raises(ValueError, match="on npu:1 and the host"):
        asc_ops.unique_by_key(x, X)
    monkeypatch.setattr(torch, "stream", 1)
    with pytest.raises(RuntimeError, match="ACL error 107003: the stream is not in the current context"):
        asc_ops.argsort(x)
    monkeypatch.setattr(torch, "is_full", True)
    with pytest.raises(MemoryError, match="torch has no memory"):
        asc_ops.argsort(x)
