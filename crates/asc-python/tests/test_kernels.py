"""An author's own kernels, on the simulator."""

from decimal import Decimal
from pathlib import Path

import asc_ops
import numpy as np
import pytest
from numpy.testing import assert_array_equal

EIGHT = np.arange(8, dtype=np.float32)


@pytest.fixture(scope="module")
def kernels(built):
    return {path.stem: asc_ops.load_kernel(path, hostile=1) for path in built.glob("*.kernel")}


def test_dimensions_come_from_the_arrays(kernels):
    scores = np.random.default_rng(0).random((700, 30), np.float32).T
    assert_array_equal(kernels["top_scores"](scores, k=5), -np.sort(-scores)[:, :5], strict=True)
    best = np.empty((30, 2), np.float32)
    assert kernels["top_scores"](scores=scores, best=best) is best
    assert_array_equal(best, -np.sort(-scores)[:, :2])


def test_it_changes_an_array_in_place_and_zeroes_a_partial_output(kernels):
    x = np.arange(1, 6, dtype=np.int32)
    same, old = kernels["bump"](x, -10, most=np.int64(2))
    assert (same is x, x.tolist(), old.tolist()) == (True, [-9, -8, 3, 4, 5], [1, 2, 0, 0])
    assert repr(kernels["bump"]) == "<kernel bump(x, by, n, most)>"
    assert kernels["bump"].__doc__ == "Adds `by` to the first `most` elements."


def test_the_sanitizer_is_on_unless_it_is_turned_off(built, kernels):
    assert_array_equal(kernels["scale"](EIGHT, 0.5, True), EIGHT / 2)
    with pytest.raises(RuntimeError, match=r"`y\[0..8\]`"):
        kernels["scale"](EIGHT, 0.5, False)
    assert asc_ops.load_kernel(built / "scale.kernel", sanitize=False)(EIGHT, 0.5, False).shape == (8,)


@pytest.mark.parametrize("value", [65519, 0.1, np.float32(-3), -np.inf, np.nan])
def test_a_float_that_fits_is_rounded(kernels: dict[str, asc_ops.Kernel], value: float) -> None:
    assert_array_equal(kernels["echo"](value), np.full(8, value, np.float16), strict=True)


def test_a_view_is_refused_where_it_would_race_on_a_card(kernels: dict[str, asc_ops.Kernel]) -> None:
    whole, number_lines = np.zeros(100, np.int32), kernels["number_lines"]
    with pytest.raises(ValueError, match="`y` must start on a 64-byte boundary"):
        number_lines(y=whole[1:33])
    for start in (16, -whole.ctypes.data % 64 // 4):
        y, _ = number_lines(y=whole[start : start + 32], firsts=whole[81:83])
        assert y.tolist() == [0] * 16 + [1] * 16


def test_a_seed_must_fit(built: Path) -> None:
    with pytest.raises(OverflowError, match="hostile must be from 0 to"):
        asc_ops.load_kernel(built / "echo.kernel", hostile=-1)


INTS = np.zeros(8, np.int32)


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "exception", "words"),
    [
        ("bump", (INTS, 1), {"most": 5}, ValueError, "it requires `most <= 4`"),
        ("bump", (INTS, 1), {}, TypeError, "needs `most`"),
        ("bump", (), {"by": 1}, TypeError, "needs `x`"),
        ("bump", (INTS, 1, 8, 1, 1), {}, TypeError, "is given 5 arguments"),
        ("bump", (INTS, 1), {"by": 1}, TypeError, "`by` is given twice"),
        ("bump", (INTS, 1), {"least": 1}, TypeError, "takes no `least`"),
        ("bump", (INTS, 128), {"most": 1}, OverflowError, "from -128 to 127"),
        ("bump", (INTS, 1.5), {"most": 1}, TypeError, "`by` must be int8, not 1.5"),
        ("bump", (INTS, 1), {"most": -1}, OverflowError, "`most` must be a whole number from 0 to"),
        ("bump", (INTS, 2**200), {"most": 1}, OverflowError, "from -128 to 127"),
        ("bump", (INTS, np.uint64(2**64 - 1)), {"most": 1}, OverflowError, "from -128 to 127"),
        ("bump", (INTS, np.nan), {"most": 1}, TypeError, "`by` must be int8, not nan"),
        ("bump", (INTS, True), {"most": 1}, TypeError, "`by` must be int8, not True"),
        ("scale", (EIGHT, 1e39, True), {}, OverflowError, "`factor` must be a number from -3.4028235e38 to"),
        ("scale", (EIGHT, -(10**400), True), {}, OverflowError, "`factor` must be a number from"),
        ("scale", (EIGHT, Decimal("1e400"), True), {}, OverflowError, "`factor` must be a number from"),
        ("scale", (EIGHT, np.True_, True), {}, TypeError, "`factor` must be float32, not np.True_"),
        ("scale", (EIGHT, np.complex64(1j), True), {}, TypeError, "`factor` must be float32"),
        ("scale", (EIGHT, 1.0, 2), {}, TypeError, "`writes` must be bool, not 2"),
        ("echo", (65520,), {}, OverflowError, "`value` must be a number from -65504.0 to 65504.0"),
        ("bump", (EIGHT, 1), {"most": 1}, TypeError, "`x` must be int32, but is float32"),
        ("bump", (INTS[::2], 1), {"most": 1}, ValueError, "contiguous, writable"),
        ("bump", (np.frombuffer(bytes(32), np.int32), 1), {"most": 1}, ValueError, "contiguous, writable"),
        ("bump", (INTS, 1), {"most": 1, "old": INTS[4:]}, ValueError, "`x` is written, so it may not overlap `old`"),
        ("bump", (INTS, 1, 9, 1), {}, ValueError, r"`x` has shape \[8\], but with .* it must be \[9\]"),
        ("top_scores", (EIGHT,), {"k": 1}, ValueError, "must have 2 dimensions"),
        ("top_scores", (EIGHT.reshape(2, 4), 2), {}, TypeError, "needs `k`; by position it was given scores, rows"),
        ("top_scores", (EIGHT,), {"cols": 1, "k": 1}, ValueError, r"`scores` has shape \[8\]"),
    ],
)
def test_mistakes_raise_the_usual_exceptions(kernels, name, args, kwargs, exception, words):
    with pytest.raises(exception, match=words):
        kernels[name](*args, **kwargs)


def test_only_a_kernel_is_loaded(built, tmp_path):
    with pytest.raises(FileNotFoundError):
        asc_ops.load_kernel(tmp_path / "none.kernel")
    (tmp_path / "cut.kernel").write_bytes((built / "bump.kernel").read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut.kernel: it is not a kernel that `asc-build build --emit kernel`"):
        asc_ops.load_kernel(tmp_path / "cut.kernel")
