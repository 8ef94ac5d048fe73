"""An exported CUDA kernel in the launch form, built as the judge built it, and launched through the driver."""

import ctypes
import functools
import json
import math
import tempfile
import threading
from collections.abc import Mapping, MutableMapping
from pathlib import Path

import torch
from torch import Tensor

from .. import engine
from ..engine import Json
from ..errors import MachineFault, NotChecked
from ..export import Export
from ..expression import read_expression
from ..interface import Interface, read_argument
from .memory import allocate, dtype_of
from .native import Launch, as_passed, c_type
from .variants import Scope, Variant

_MAX_DYNAMIC_SHARED_BYTES = 8


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _check(result: int) -> None:
    if result != 0:
        message = ctypes.c_char_p()
        _driver().cuGetErrorString(result, ctypes.byref(message))
        raise MachineFault(f"CUDA refuses an exported kernel: {(message.value or b'').decode()} ({result})")


@functools.cache
def _context(gpu: int) -> ctypes.c_void_p:
    """PyTorch's own. A thread of its backward pass may not have it yet."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _check(_driver().cuDeviceGet(ctypes.byref(device), gpu))
    _check(_driver().cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    return context


class _Function:
    def __init__(self, module: ctypes.c_void_p, record: Json) -> None:
        self.handle, self.parameter_types, self._shared_bytes = ctypes.c_void_p(), record["parameters"], 0
        _check(_driver().cuModuleGetFunction(ctypes.byref(self.handle), module, record["name"].encode()))

    def allow(self, shared_bytes: int) -> None:
        """Other shapes use it too, so the allowance never shrinks."""
        if shared_bytes > self._shared_bytes:
            _check(_driver().cuFuncSetAttribute(self.handle, _MAX_DYNAMIC_SHARED_BYTES, shared_bytes))
            self._shared_bytes = shared_bytes


class CubinKernel:
    def __init__(self, export: Export, interface: Interface) -> None:
        self._export, self._interface = export, interface
        self._functions: dict[tuple[Path, int], list[_Function | None]] = {}

    def launch_for(self, variant: Variant, scope: Scope, device: torch.device) -> Launch:
        """All that depends only on the sizes is worked out here, once."""
        gpu = device.index
        context, set_context = _context(gpu), _driver().cuCtxSetCurrent
        _check(set_context(context))
        stem = self._build(variant, scope)
        if (stem, gpu) not in self._functions:
            self._functions[stem, gpu] = _load(stem)
        steps = [
            _launch_step(step, function, scope, gpu) if function else _zero_step(step)
            for step, function in zip(variant.record["steps"], self._functions[stem, gpu], strict=True)
        ]
        scratch = [(a.name, a.shape_at(scope), dtype_of(a.type)) for a in map(read_argument, variant.record["scratch"])]

        def launch(tensors: MutableMapping[str, Tensor]) -> None:
            for name, shape, dtype in scratch:
                tensors[name] = allocate(shape, dtype, device)
            set_context(context)
            for step in steps:
                step(tensors)

        return launch

    def _build(self, variant: Variant, scope: Scope) -> Path:
        """A variant's sizes all have one build. Its files lie in the export's folder, and so travel in a bundle."""
        place = variant.record["place"]
        stem = self._export.folder / f"variant_{place}"
        if stem.with_suffix(".json").is_file():
            return stem
        shape = {axis.name: scope[axis.name] for axis in self._interface.axes} or None
        flags = {"variant": place, "shape": shape, "processors": scope["SM_COUNT"]}
        with tempfile.TemporaryDirectory(dir=stem.parent) as staging:
            draft = Path(staging, stem.name)
            built = engine.run("build-variant", stem.parent / "export.json", out=draft.with_suffix(".cubin"), **flags)
            draft.with_suffix(".json").write_text(json.dumps(built["functions"]))
            for ending in (".cubin", ".json"):
                draft.with_suffix(ending).replace(stem.with_suffix(ending))
        return stem


def _load(stem: Path) -> list[_Function | None]:
    module = ctypes.c_void_p()
    _check(_driver().cuModuleLoadData(ctypes.byref(module), stem.with_suffix(".cubin").read_bytes()))
    return [record and _Function(module, record) for record in json.loads(stem.with_suffix(".json").read_bytes())]


def _zero_step(step: Json) -> Launch:
    def zero(tensors: Mapping[str, Tensor]) -> None:
        tensors[step["operands"][0]].zero_()

    return zero


def _launch_step(step: Json, function: _Function, scope: Scope, gpu: int) -> Launch:
    sizes = [read_expression(size).evaluate(scope) for size in step["sizes"]]
    if math.prod(sizes[:6]) == 0:
        return lambda _: None
    function.allow(sizes[6])
    operands = step["operands"]
    values = [_value_of(operand, kind, scope) for operand, kind in zip(operands, function.parameter_types, strict=True)]
    addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    pointers = [(place, name) for place, name in enumerate(operands) if isinstance(name, str)]
    run, stream, lock = _driver().cuLaunchKernel, ctypes.c_void_p(), threading.Lock()

    def launch(tensors: Mapping[str, Tensor]) -> None:
        with lock:
            for place, name in pointers:
                values[place].value = tensors[name].data_ptr()
            stream.value = torch._C._cuda_getCurrentRawStream(gpu)
            _check(run(function.handle, *sizes, stream, addresses, None))

    return launch


def _value_of(operand: str | Json | None, type_name: str, scope: Scope) -> "ctypes._SimpleCData[object]":
    """A buffer's name, or None for a null pointer, gives a pointer that is still to be set."""
    if not isinstance(operand, dict):
        return c_type(type_name)()
    number = as_passed(read_expression(operand).evaluate(scope), type_name)
    value = c_type(type_name)(number)
    if isinstance(value.value, int) and value.value != number:
        raise NotChecked(f"{operand['text']} is {number}, which its parameter of type {type_name} cannot hold")
    return value
