"""A user's own kernels."""

import inspect
import os
from pathlib import Path
from typing import Any

from . import _native
from ._arrays import Host, place_of
from ._numbers import UINT64, integer

_OUTPUTS = ("Output", "PartialOutput")


class Kernel:
    """A `#[kernel]`, from `load_kernel`.

    Its inputs and scalars are passed in the order of its Rust parameters, or by name. A scalar that is a dimension of
    a given tensor may be left out. Outputs are allocated, unless they are passed by name, and a new partial output
    holds zeros. A call gives the tensor that the kernel writes, or a tuple if there are several.
    """

    def __init__(self, native: _native.Kernel, sanitize: bool, hostile: int | None) -> None:
        self._native, self._params, self._options = native, native.params, (sanitize, hostile)
        self._positional = [name for name, role, _ in self._params if role in ("Input", "InOut", "Scalar")]
        self._tensors = [name for name, role, _ in self._params if role not in ("Scalar", "Workspace")]
        self.__name__, self.__doc__ = native.name, inspect.cleandoc(native.doc)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}({', '.join(self._positional)})>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = self._by_name(args, kwargs)
        place = place_of(given[name] for name in self._tensors if name in given)
        tensors = {}
        for name, role, dtype in self._params:
            if name in self._tensors and name in given:
                if role != "Input" and not place.is_writable(given[name]):
                    raise ValueError(
                        f"`{name}` is written in place, so it must be a contiguous, writable, native array"
                    )
                tensors[name] = place.dense(given[name]) if role == "Input" else given[name]
                (actual, _), _ = place.view(tensors[name])
                if actual != dtype:
                    raise TypeError(f"`{name}` must be {dtype}, but is {actual}")
            elif role in ("Input", "InOut"):
                raise TypeError(f"`{self.__name__}` needs `{name}`")

        device = place.device(*self._options)
        try:
            scalars, shapes = self._native.bind(
                device,
                [given.get(name) for name, role, _ in self._params if role == "Scalar"],
                [tuple(tensors[name].shape) if name in tensors else None for name, _, _ in self._params],
            )
        except TypeError as error:
            taken = ", ".join(self._positional[: len(args)]) or "nothing"
            raise TypeError(f"{error}; by position it was given {taken}") from None
        if isinstance(place, Host) and self._native.has_line_rules:
            spans = [place.span_on_card(tensors[name]) if name in tensors else None for name, _, _ in self._params]
            self._native.check_lines(scalars, spans)
        for (name, role, dtype), shape in zip(self._params, shapes, strict=True):
            if role in _OUTPUTS and name not in tensors:
                tensors[name] = place.new(dtype, shape, 0 if role == "PartialOutput" else None)
        self._native.run(device, scalars, [place.view(tensors[name]) for name in self._tensors])
        written = tuple(tensors[name] for name, role, _ in self._params if role in (*_OUTPUTS, "InOut"))
        return written[0] if len(written) == 1 else written

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if len(args) > len(self._positional):
            raise TypeError(f"{self!r} is given {len(args)} arguments")
        given = dict(zip(self._positional, args, strict=False))
        for name in kwargs:
            if name in given:
                raise TypeError(f"`{name}` is given twice")
            if name not in self._positional and name not in self._tensors:
                raise TypeError(f"{self!r} takes no `{name}`")
        return given | kwargs


def load_kernel(path: str | os.PathLike[str], *, sanitize: bool = True, hostile: int | None = None) -> Kernel:
    """Loads a file that `asc-build build --emit kernel` wrote. It is code: load only what you would run.

    The options are the simulator's: whether the sanitizer runs, and a seed that varies what the hardware leaves open.
    """
    hostile = None if hostile is None else integer("hostile", hostile, UINT64)
    try:
        return Kernel(_native.Kernel(Path(path).read_bytes()), sanitize, hostile)
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)}: {error}") from None
