"""An exported CUDA kernel in the launch form, built as the judge built it, and launched through the driver."""

import ctypes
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
from ..errors import NotChecked
from ..export import Export
from ..expression import read_expression
from ..interface import Interface, read_argument
from .driver import check, context_of, driver
from .memory import allocator, dtype_of
from .native import Launch, as_passed, c_type
from .tensor_map import encoder
from .variants import Scope, Variant

_MAX_DYNAMIC_SHARED_BYTES = 8


class _Function:
    def __init__(self, module: ctypes.c_void_p, record: Json) -> None:
        self.handle, self.parameter_types, self._shared_bytes = ctypes.c_void_p(), record["parameters"], 0
        check(driver().cuModuleGetFunction(ctypes.byref(self.handle), module, record["name"].encode()))

    def allow(self, shared_bytes: int) -> None:
        """Other shapes use it too, so the allowance never shrinks."""
        if shared_bytes > self._shared_bytes:
            check(driver().cuFuncSetAttribute(self.handle, _MAX_DYNAMIC_SHARED_BYTES, shared_bytes))
            self._shared_bytes = shared_bytes


class CubinKernel:
    def __init__(self, export: Export, interface: Interface) -> None:
        self._export, self._interface = export, interface
        self._functions: dict[tuple[Path, int], list[_Function | None]] = {}

    def launch_for(self, variant: Variant, scope: Scope, device: torch.device) -> Launch:
        """All that depends only on the sizes is worked out here, once."""
        gpu = device.index
        context, set_context = context_of(gpu), driver().cuCtxSetCurrent
        check(set_context(context))
        stem = self._build(variant, scope)
        if (stem, gpu) not in self._functions:
            self._functions[stem, gpu] = _load(stem)
        records, functions = variant.record["steps"], self._functions[stem, gpu]
        steps = [
            _launch_step(records[i], called, own, gpu) if (called := functions[i]) else _zero_step(records[i])
            for i, own in variant.steps_at(scope)
        ]
        scratch = [
            (a.name, allocator(a.shape_at(scope), dtype_of(a.type), device))
            for a in map(read_argument, variant.record["scratch"])
        ]

        def launch(tensors: MutableMapping[str, Tensor]) -> None:
            for name, make in scratch:
                tensors[name] = make()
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
    check(driver().cuModuleLoadData(ctypes.byref(module), stem.with_suffix(".cubin").read_bytes()))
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
    maps = [(place, one["map"], encoder(one, scope)) for place, one in enumerate(operands) if _is_map(one)]
    run, stream, lock = driver().cuLaunchKernel, ctypes.c_void_p(), threading.Lock()

    def launch(tensors: Mapping[str, Tensor]) -> None:
        with lock:
            for place, name in pointers:
                values[place].value = tensors[name].data_ptr()
            for place, name, encode in maps:
                addresses[place] = ctypes.addressof(encode(tensors[name].data_ptr()))
            stream.value = torch._C._cuda_getCurrentRawStream(gpu)
            check(run(function.handle, *sizes, stream, addresses, None))

    return launch


def _is_map(operand: str | Json | None) -> bool:
    return isinstance(operand, dict) and "map" in operand


def _value_of(operand: str | Json | None, type_name: str, scope: Scope) -> "ctypes._SimpleCData[object]":
    """A buffer's name, a map, or None for a null pointer, gives a pointer that is still to be set."""
    if not isinstance(operand, dict) or _is_map(operand):
        return c_type(type_name)()
    number = as_passed(read_expression(operand).evaluate(scope), type_name)
    value = c_type(type_name)(number)
    if isinstance(value.value, int) and value.value != number:
        raise NotChecked(f"{operand['text']} is {number}, which its parameter of type {type_name} cannot hold")
    return value
