"""The two kinds of array: NumPy's, for the simulator, and `torch_npu`'s, for a card."""

import functools
import importlib
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from ._native import Buffer, Device
from ._numbers import integer

Array: TypeAlias = Any
"""A `numpy.ndarray`, or a `torch.Tensor` on an NPU. Results are of the same kind as the inputs."""

Layout: TypeAlias = tuple[str, tuple[int, ...]]

_CACHE_LINE = 64


class Place(Protocol):
    """Where arrays are, and how they are handled there."""

    def device(self, sanitize: bool = False, hostile: int | None = None) -> Device: ...

    def dense(self, array: Array) -> Array:
        """The array itself if a kernel can read it as it is, and otherwise a copy."""

    def is_writable(self, array: Array) -> bool:
        """Whether a kernel can write it as it is."""

    def view(self, array: Array) -> tuple[Layout, int]:
        """The layout and the address of a dense array."""

    def new(self, dtype: str, shape: Sequence[int], fill: float | None = None) -> Array: ...

    def adopt(self, buffer: Buffer) -> Array: ...

    def to_int32(self, array: Array) -> Array: ...


class Host:
    threads: int | None = None

    def device(self, sanitize: bool = False, hostile: int | None = None) -> Device:
        return _simulator(self.threads, sanitize, hostile)

    def dense(self, array: Array) -> Array:
        if type(array) is not np.ndarray:
            array = self._converted(array)
        return array if self._is_dense(array) else array.astype(array.dtype.newbyteorder("="), order="C")

    def is_writable(self, array: Array) -> bool:
        return isinstance(array, np.ndarray) and self._is_dense(array) and array.flags.writeable

    def view(self, array: Array) -> tuple[Layout, int]:
        return (array.dtype.name, array.shape), array.ctypes.data

    def new(self, dtype: str, shape: Sequence[int], fill: float | None = None) -> Array:
        return np.empty(shape, self._dtype(dtype)) if fill is None else np.full(shape, fill, self._dtype(dtype))

    def adopt(self, buffer: Buffer) -> Array:
        return np.asarray(buffer).view(self._dtype(buffer.dtype)).reshape(buffer.shape)

    def to_int32(self, array: Array) -> Array:
        return array.astype(np.int32)

    def span_on_card(self, array: Array) -> tuple[int, int]:
        """Where a dense array's bytes might start and end on a card, whose allocations start at cache lines."""
        whole = array
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        address, first = array.ctypes.data, whole.ctypes.data
        # The product spreads allocations out, each to a line of its own. A view that was aligned by hand stays so.
        is_aligned_by_hand = address % _CACHE_LINE == 0 and first % _CACHE_LINE != 0
        start = address if is_aligned_by_hand else first * _CACHE_LINE + address - first
        return start, start + array.nbytes

    def _converted(self, given: Array) -> Array:
        """`np.asarray` alone would drop a mask, and take Paddle's bfloat16 for uint16."""
        if given is None or np.ma.is_masked(given):
            raise TypeError(f"an array is needed, not {'None' if given is None else 'one with masked elements'}")
        is_bfloat16 = str(getattr(given, "dtype", "")).endswith("bfloat16")
        return np.asarray(given).view(self._dtype("bfloat16")) if is_bfloat16 else np.asarray(given)

    @staticmethod
    def _is_dense(array: Array) -> bool:
        return bool(array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative)

    @staticmethod
    def _dtype(name: str) -> Any:
        return importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name


_simulator = functools.lru_cache(maxsize=64)(Device.simulator)
_HOST = Host()


class Npu:
    """One card of `torch_npu`, which the caller has imported."""

    # NCHW, ND, NCDHW, NC and NCL. The other formats store elements in an order of their own.
    _ROW_MAJOR_FORMATS = (0, 2, 30, 35, 47)
    _ND = 2

    def __init__(self, index: int) -> None:
        self._torch, self._torch_npu = sys.modules["torch"], sys.modules["torch_npu"]
        self._where = self._torch.device("npu", index)
        with self._torch.npu.device(index):
            self._device = Device.npu(index, self._stream, self._allocate)

    def _stream(self) -> int:
        # Reading it hands the runtime the operators that torch_npu has queued on the host. With a remembered handle, a
        # launch could overtake those that produce its inputs.
        return int(self._torch.npu.current_stream(self._where).npu_stream)

    def _allocate(self, size: int) -> tuple[int, object]:
        # Whole blocks, so that it can be viewed as any dtype.
        block = self.new("uint8", [size // 32 * 32 + 32])
        return block.data_ptr(), block

    def device(self, sanitize: bool = False, hostile: int | None = None) -> Device:
        return self._device

    def dense(self, array: Array) -> Array:
        array = array.detach()
        return (array if self._is_row_major(array) else self._torch_npu.npu_format_cast(array, self._ND)).contiguous()

    def is_writable(self, array: Array) -> bool:
        return bool(self._is_row_major(array) and array.is_contiguous() and not array.requires_grad)

    def view(self, array: Array) -> tuple[Layout, int]:
        return (str(array.dtype).removeprefix("torch."), tuple(array.shape)), array.data_ptr()

    def new(self, dtype: str, shape: Sequence[int], fill: float | None = None) -> Array:
        options = {"dtype": getattr(self._torch, dtype), "device": self._where}
        return self._torch.empty(shape, **options) if fill is None else self._torch.full(shape, fill, **options)

    def adopt(self, buffer: Buffer) -> Array:
        return buffer.owner.view(getattr(self._torch, buffer.dtype))[: math.prod(buffer.shape)].reshape(buffer.shape)

    def to_int32(self, array: Array) -> Array:
        return array.to(self._torch.int32)

    def _is_row_major(self, array: Array) -> bool:
        return self._torch_npu.get_npu_format(array) in self._ROW_MAJOR_FORMATS


_npu = functools.cache(Npu)


def place_of(arrays: Iterable[Array]) -> Place:
    """The one place that all of them are in."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    cards = {a.device.index if isinstance(a, tensor) and a.device.type == "npu" else None for a in arrays}
    if len(cards) > 1:
        names = sorted("the host" if card is None else f"npu:{card}" for card in cards)
        raise ValueError(f"the arrays must be in one place, but are on {' and '.join(names)}")
    card = next(iter(cards), None)
    return _HOST if card is None else _npu(card)


def set_num_threads(threads: int | None) -> None:
    """Lets the simulator use at most this many threads for a call, or all for `None`."""
    threads = None if threads is None else integer("threads", threads)
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, but is {threads}")
    _HOST.threads = threads
