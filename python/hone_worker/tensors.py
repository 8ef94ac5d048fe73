"""The judge's buffers as PyTorch's tensors or numpy's arrays, and the way back for those that a kernel returns."""

from __future__ import annotations

import ctypes
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from . import dlpack
from .faults import Fault
from .signature import Argument, Signature

_KINDS = {"f": "float", "i": "int", "u": "uint", "bf": "bfloat"}
_EIGHT_BIT_FLOATS = {"e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}


def type_name(dtype: str) -> str:
    """What PyTorch calls one of hone's types."""
    kind = dtype.rstrip("0123456789")
    return _EIGHT_BIT_FLOATS.get(dtype) or _KINDS.get(kind, kind) + dtype[len(kind) :]


class Library(ABC):
    @abstractmethod
    def wrap(self, argument: Argument, address: int) -> Any:
        """A tensor on that memory."""

    @abstractmethod
    def dense(self, value: Any, output: Argument) -> tuple[Any, int]:
        """The value in row-major order, and its address. It must be a plain tensor of the output's type and shape."""

    @abstractmethod
    def configure(self, signature: Signature) -> None:
        """Applies the settings that a call is to run under."""

    @abstractmethod
    def in_f64(self, work: Callable[[], Any]) -> Any:
        """Calls a reference that has been given f64 in place of its own types."""

    @abstractmethod
    def as_f64(self, value: Any) -> Any:
        """What such a reference returned, in f64 if it is a floating-point tensor."""


def library_for(signature: Signature) -> Library:
    return PyTorch(signature) if "torch" in sys.modules else Numpy()


class PyTorch(Library):
    def __init__(self, signature: Signature) -> None:
        self._torch = sys.modules["torch"]
        self._place = signature.device, signature.index

    def dtype(self, argument: Argument) -> Any:
        return getattr(self._torch, type_name(argument.dtype))

    def wrap(self, argument: Argument, address: int) -> Any:
        as_bits = argument.dtype in _EIGHT_BIT_FLOATS
        capsule = dlpack.capsule(address, "u8" if as_bits else argument.dtype, argument.shape or (), *self._place)
        tensor = self._torch.from_dlpack(capsule)
        return tensor.view(self.dtype(argument)) if as_bits else tensor

    def dense(self, value: Any, output: Argument) -> tuple[Any, int]:
        _require_plain(value, output, "torch.Tensor", self._torch.Tensor, self._torch.nn.Parameter)
        _require_like(value, output, self.dtype(output))
        if value.device.type != self._place[0] or value.layout != self._torch.strided:
            found = f"{value.layout} on {value.device}"
            raise Fault("wrong", f"it returns '{output.name}' as {found}, not as a dense tensor on {self._place[0]}")
        value = value.resolve_neg().contiguous()
        return value, value.data_ptr()

    def configure(self, signature: Signature) -> None:
        self._torch.backends.cudnn.allow_tf32 = signature.tf32
        if signature.stream:
            self._torch.cuda.set_stream(self._torch.cuda.ExternalStream(signature.stream))

    def in_f64(self, work: Callable[[], Any]) -> Any:
        from .widening import in_f64

        return in_f64(work)

    def as_f64(self, value: Any) -> Any:
        return value.double() if isinstance(value, self._torch.Tensor) and value.is_floating_point() else value


class Numpy(Library):
    """Types that numpy lacks arrive as their bits."""

    def __init__(self) -> None:
        import numpy

        self._numpy = numpy

    def dtype(self, argument: Argument) -> Any:
        bits = {"bf16": "uint16", "e4m3": "uint8", "e5m2": "uint8"}
        return self._numpy.dtype(bits.get(argument.dtype) or type_name(argument.dtype))

    def wrap(self, argument: Argument, address: int) -> Any:
        dtype, shape = self.dtype(argument), argument.shape or ()
        memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
        return self._numpy.frombuffer(memory, dtype).reshape(shape)

    def dense(self, value: Any, output: Argument) -> tuple[Any, int]:
        if isinstance(value, self._numpy.generic):
            value = self._numpy.asarray(value)
        _require_plain(value, output, "numpy.ndarray", self._numpy.ndarray)
        _require_like(value, output, self.dtype(output))
        value = self._numpy.ascontiguousarray(value)
        return value, value.ctypes.data

    def configure(self, signature: Signature) -> None:
        """numpy has no settings."""

    def in_f64(self, work: Callable[[], Any]) -> Any:
        """numpy promotes narrower operands by itself."""
        return work()

    def as_f64(self, value: Any) -> Any:
        is_array = isinstance(value, self._numpy.ndarray | self._numpy.generic)
        return value.astype("float64") if is_array and value.dtype.kind == "f" else value


def _require_plain(value: Any, output: Argument, wanted: str, *plain: type) -> None:
    # A subclass could put its work off until it is looked at.
    if type(value) not in plain:
        verdict = "violation" if isinstance(value, plain) else "wrong"
        raise Fault(verdict, f"it returns '{output.name}' as {type(value).__name__}, not as a plain {wanted}")


def _require_like(value: Any, output: Argument, dtype: Any) -> None:
    if value.dtype != dtype:
        raise Fault("wrong", f"it returns '{output.name}' as {value.dtype}, but the task has {output.dtype}")
    shape = tuple(value.shape)
    if shape != output.shape and (shape, output.shape) != ((), (1,)):
        wanted = list(output.shape or ())
        raise Fault("wrong", f"it returns '{output.name}' with the shape {list(shape)}, but the task has {wanted}")
