"""As much of `torch` and `torch_npu` as the package uses, on the stand-in for CANN's runtime.

Like torch_npu, it holds operators back on the host until the stream's handle is read.
"""

import contextlib
import ctypes
import dataclasses
import math
import types

import numpy as np

ND, FRACTAL_NZ = 2, 29


@dataclasses.dataclass(frozen=True)
class Dtype:
    name: str

    def __str__(self):
        return f"torch.{self.name}"


@dataclasses.dataclass
class Tensor:
    """If it is not contiguous or not in the ND format, its memory holds its elements backwards."""

    torch: "Torch"
    address: int
    dtype: Dtype
    shape: tuple
    device: types.SimpleNamespace
    strided: bool = False
    format: int = ND
    requires_grad: bool = False

    @property
    def ndim(self):
        return len(self.shape)

    @property
    def nbytes(self):
        return math.prod(self.shape) * np.dtype(self.dtype.name).itemsize

    def data_ptr(self):
        return self.address

    def detach(self):
        return dataclasses.replace(self, requires_grad=False)

    def is_contiguous(self):
        return not self.strided

    def contiguous(self):
        return self.torch.tensor(self.numpy()) if self.strided else self

    def view(self, dtype):
        length, rest = divmod(self.nbytes, np.dtype(dtype.name).itemsize)
        assert rest == 0 and self.ndim == 1
        return dataclasses.replace(self, dtype=dtype, shape=(length,))

    def reshape(self, shape):
        return dataclasses.replace(self, shape=np.empty(self.shape).reshape(shape).shape)

    def to(self, dtype):
        return self.torch.tensor(self.numpy().astype(dtype.name))

    def swapaxes(self, first, second):
        return self.torch.tensor(self.numpy().swapaxes(first, second), strided=True)

    def __getitem__(self, index):
        if self.ndim == 1 and isinstance(index, slice) and index.start is None:
            return dataclasses.replace(self, shape=(len(range(self.shape[0])[index]),))
        return self.torch.tensor(self.numpy()[index.numpy() if isinstance(index, Tensor) else index], strided=True)

    def __setitem__(self, index, tensor):
        elements = self.numpy()
        elements[index] = tensor.numpy()
        vars(self).update(vars(self.torch.tensor(elements)))

    def __mul__(self, number):
        return self.torch.tensor(self.numpy() * number)

    def __add__(self, other):
        return self.torch.tensor(self.numpy() + other.numpy())

    def __int__(self):
        return int(self.numpy())

    def numpy(self):
        self.torch.call("aclrtSynchronizeStream", self.torch.npu_stream)
        elements = np.empty(math.prod(self.shape), self.dtype.name)
        if self.nbytes:
            self.torch.call("aclrtMemcpy", elements.ctypes.data, self.nbytes, self.address, self.nbytes, 2)
        return (elements[::-1] if self.strided or self.format != ND else elements).reshape(self.shape)


class Torch:
    """Both modules, and also the current stream."""

    Tensor = Tensor

    def __init__(self, runtime, index):
        self._runtime, self._held_back, self._where = ctypes.CDLL(str(runtime)), [], self.device("npu", index)
        self.call("aclInit", 0)
        self.call("aclrtSetDevice", index)
        self.stream, self.is_full = self.make("aclrtCreateStream"), False
        self.npu = types.SimpleNamespace(current_stream=lambda _: self, device=lambda _: contextlib.nullcontext())
        for name in ["uint8", "int32", "int64", "bfloat16", "float32"]:
            setattr(self, name, Dtype(name))

    def call(self, name, *words):
        assert getattr(self._runtime, name)(*map(ctypes.c_size_t, words)) == 0

    def make(self, name, *words):
        made = ctypes.c_size_t()
        self.call(name, ctypes.addressof(made), *words)
        return made.value

    @property
    def npu_stream(self):
        while self._held_back:
            tensor, elements = self._held_back.pop()
            self.call("aclrtMemcpy", tensor.address, tensor.nbytes, elements.ctypes.data, tensor.nbytes, 1)
        return self.stream

    @staticmethod
    def device(type, index):
        return types.SimpleNamespace(type=type, index=index)

    def empty(self, shape, dtype, device):
        assert device == self._where
        if self.is_full:
            raise MemoryError("torch has no memory")
        tensor = Tensor(self, 0, dtype, tuple(shape), device)
        return dataclasses.replace(tensor, address=self.make("aclrtMalloc", tensor.nbytes, 0) if tensor.nbytes else 0)

    def full(self, shape, fill, dtype, device):
        return self.tensor(np.full(shape, fill, dtype.name))

    def tensor(self, array, **properties):
        tensor = dataclasses.replace(self.empty(array.shape, Dtype(array.dtype.name), self._where), **properties)
        if array.size:
            step = -1 if tensor.strided or tensor.format != ND else 1
            self._held_back.append((tensor, array.ravel()[::step].copy()))
        return tensor

    @staticmethod
    def get_npu_format(tensor):
        return tensor.format

    def npu_format_cast(self, tensor, format):
        return self.tensor(tensor.numpy(), format=format)
